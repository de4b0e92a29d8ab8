"""What commands show: results on standard output, progress on standard error."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from esophagus_suite import __version__
from esophagus_suite.flags import Flag
from esophagus_suite.progress import Progress, silent


@contextmanager
def progress_bars(*, quiet_in_logs: bool = False) -> Iterator[Progress]:
    """One bar after another, each with its time left."""
    if quiet_in_logs and not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    bars: dict[str, Any] = {}

    def show(task: str, fraction: float) -> None:
        if task not in bars:
            close()
            bars[task] = tqdm(
                desc=task,
                total=1,
                initial=fraction,
                bar_format="{l_bar}{bar}| {elapsed}, {remaining} left",
                miniters=0,
                mininterval=0.2 if sys.stderr.isatty() else 30,
            )
        bars[task].update(fraction - bars[task].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    try:
        yield show
    finally:
        close()


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps({"version": __version__, **fields}, indent=2, allow_nan=False))


def print_table(rows: Mapping[str, object], notes: Sequence[str] = ()) -> None:
    width = max(map(len, rows)) + 2
    for label, value in rows.items():
        print(f"{label:<{width}}{value}")
    for note in notes:
        print(f"Note: {note}")


def print_flags(flags: Sequence[Flag], title: str = "Flags") -> None:
    if flags:
        print(f"{title}:")
    for flag in flags:
        print(f"  {flag.level:<5}  {flag.kind:<12}  z {flag.place} mm: {flag.message}")
