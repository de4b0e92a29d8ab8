"""Writing results without ever leaving half a file or losing one of the user's."""

import errno
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from esophagus_suite.errors import InputError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield where to write a file or folder that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile's: on Windows a file keeps that folder's owner-only rights when it is moved out.
    scratch = path.with_name(f".writing-{secrets.token_hex(6)}")
    scratch.mkdir()
    try:
        draft = scratch / path.name
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rmdir()  # fails unless it is empty; Windows cannot rename over a folder
        try:
            draft.replace(path)
        except PermissionError as error:  # as on Windows, while a spreadsheet has it open
            raise PermissionError(f"cannot replace {path}; is it open in a program?") from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # not the draft's name
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_output_file(path: Path, inputs: Iterable[Path | None]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and any(
        source and source.exists() and path.samefile(source) for source in inputs
    ):
        raise InputError(f"{path} is an input; choose another output")


def check_new_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; choose a new or empty folder")
