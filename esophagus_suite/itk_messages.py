"""ITK's readers print their complaints themselves, before ours and with the file's values."""

import locale
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import SimpleITK as sitk

_STANDARD_ERROR = 2
_IN_TURN = threading.RLock()  # or a second thread would save, and restore, the silence

if sys.platform == "win32":  # or ITK takes the UTF-8 of a path such as C:\Müller for ANSI
    with suppress(locale.Error):
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")


@contextmanager
def silenced() -> Iterator[None]:
    with _IN_TURN, ExitStack() as undo:
        warned = sitk.ProcessObject.GetGlobalWarningDisplay()
        undo.callback(sitk.ProcessObject.SetGlobalWarningDisplay, warned)
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        # MetaIO and GDCM ignore that switch. A program without a console has no such stream.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            original = os.dup(_STANDARD_ERROR)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, _STANDARD_ERROR)
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
