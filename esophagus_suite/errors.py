"""Failures that a user can act on. Each message is one line that names the cause."""


class InputError(Exception):
    """A file, folder or option cannot be used."""


class UnknownStructureError(InputError):
    """A contour file does not hold the structure that was asked for."""


class OrganNotFoundError(Exception):
    """The scan was read, but the model does not see its structure there."""
