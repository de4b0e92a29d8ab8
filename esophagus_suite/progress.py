"""How long work reports where it is."""

from collections.abc import Callable

type Progress = Callable[[str, float], None]
"""Takes the current task and its finished fraction. Raise from it to cancel the work."""


def silent(task: str, fraction: float) -> None:
    """Report nothing."""


def renamed(progress: Progress, task: str) -> Progress:
    """Report a part of a larger job under the name that the job gives it."""
    return lambda _, fraction: progress(task, fraction)
