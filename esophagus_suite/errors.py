"""Failures that a user can act on. Each message is one line that names the cause."""


class InputError(Exception):
    """A file, folder or option cannot be used."""


class UnknownStructureError(InputError):
    """A contour file does not hold the structure that was asked for."""


class AmbiguousSeriesError(InputError):
    """A folder holds several CT series. `choices` describes each by its UID."""

    def __init__(self, message: str, choices: dict[str, str]) -> None:
        super().__init__(message)
        self.choices = choices


class OrganNotFoundError(Exception):
    """The scan was read, but the model does not see its structure there."""


class WorkerError(Exception):
    """A worker process ended without an answer."""
