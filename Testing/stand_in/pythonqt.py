"""PySide6 behind PythonQt's rules.

A property hides its getter, a Qt object takes no new attributes, and a connection names a
signal that exists and passes all of its arguments.
"""

import inspect
import types

from PySide6 import QtCore, QtGui, QtWidgets


def unwrap(value):
    return value.real if isinstance(value, Object) else value


def wrap(value):
    return Object.around(value) if isinstance(value, QtCore.QObject) else value


def forwarding(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


class Statics(type):
    def __getattr__(cls, name):
        value = getattr(cls.qt_class, name)
        if isinstance(value, type):
            raise AttributeError(f"{name}: PythonQt's enums are flat")
        return forwarding(value) if callable(value) else value


class Object(metaclass=Statics):
    qt_class = QtCore.QObject
    signals = ()  # of the CTK and MRML widgets that are written in Python here

    def __init__(self, *arguments):
        self._adopt(self.qt_class(*map(unwrap, arguments)))

    @classmethod
    def around(cls, real):
        wrapper = object.__new__(cls)
        wrapper._adopt(real)
        return wrapper

    def _adopt(self, real):
        vars(self).update(real=real, _receivers={signal: [] for signal in self.signals})

    def _is_property(self, name):
        return self.real.metaObject().indexOfProperty(name) >= 0

    def __getattr__(self, name):
        if self._is_property(name):
            return self.real.property(name)
        if name == "exec":
            raise AttributeError("PythonQt spells it exec_")
        return forwarding(getattr(self.real, "exec" if name == "exec_" else name))

    def __setattr__(self, name, value):
        if name.startswith("_") or isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif not (self._is_property(name) and self.real.setProperty(name, unwrap(value))):
            raise AttributeError(f"{type(self).__name__} has no property {name} for {value!r}")

    def connect(self, signature, receiver):
        name, _, listed = signature.removesuffix(")").partition("(")
        count = len(listed.split(",")) if listed else 0
        inspect.signature(receiver).bind(*[None] * count)
        if signature in self.signals:
            self._receivers[signature].append(receiver)
        elif self.real.metaObject().indexOfSignal(signature) < 0:
            raise AttributeError(f"{type(self).__name__} has no signal {signature}")
        else:
            getattr(self.real, name).connect(lambda *arguments: receiver(*arguments[:count]))
        return True

    def _emit(self, signature, *arguments):
        for receiver in self._receivers[signature]:
            receiver(*arguments)


def make_qt_module():
    def lookup(name):
        for source in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and (found := getattr(source, name, None)):
                is_object = isinstance(found, type) and issubclass(found, QtCore.QObject)
                return Statics(name, (Object,), {"qt_class": found}) if is_object else found
        raise AttributeError(name)

    module = types.ModuleType("qt")
    module.__getattr__ = lookup
    return module
