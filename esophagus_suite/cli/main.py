"""The entry point: run one command and turn its failures into a line and an exit status."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from io import TextIOWrapper

from esophagus_suite.cli.parser import PROGRAM, build_parser
from esophagus_suite.errors import InputError, OrganNotFoundError


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack a name's letters
    try:
        options = build_parser().parse_args(arguments)
        # Each command imports its own libraries, so none pays for another's.
        with _sparing_the_collector() if arguments is None else nullcontext():
            command = import_module(f"esophagus_suite.cli.{options.command}")
        return int(command.run(options))
    except OrganNotFoundError as error:
        return _fail(error, 1)
    except (InputError, OSError) as error:
        return _fail(error, 2)
    except MemoryError:
        return _fail("this input needs more memory than the computer has free", 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """Searching modules for garbage is slow, at exit too. Only for a process that is all ours."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _fail(cause: object, status: int) -> int:
    print(f"{PROGRAM}:", *str(cause).splitlines(), file=sys.stderr)
    return status
