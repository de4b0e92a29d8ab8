"""Running one function over a cohort's cases, on this machine's cores or on a Dask cluster."""

import json
import os
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest, sha256
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from esophagus_suite import __version__
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.output import atomically, check_new_folder
from esophagus_suite.files.survey import BATCH_RECORDS
from esophagus_suite.progress import Progress, silent

if TYPE_CHECKING:
    from esophagus_suite.models.model import Model

type Result = dict[str, Any]
type Work = Callable[[Case], Result]
type _Answer = tuple[Result, str]

CASES = "cases.csv"
WRITTEN = "written"
"""A result's key for the files that its work wrote in the batch's folder. They must stay intact."""

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
# loky restarts a worker that has grown by 300 MB, as one does that loads a model.
_GROWTH_ALLOWED = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
_IDLE_S = 30  # after which the workers of a batch that was killed end by themselves
_DIED = "its worker process died repeatedly; if memory ran out, try fewer --workers"


@dataclass(frozen=True)
class Workers:
    """Where a batch runs: `count` processes here (default: one a core), or a Dask scheduler."""

    count: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Outcome:
    case: Case
    result: Result  # empty if the case failed
    error: str = ""
    resumed: bool = False


def run_batch(
    work: Work,
    cases: Sequence[Case],
    output: Path,
    settings: Mapping[str, object],
    workers: Workers | None = None,
    progress: Progress = silent,
    task: str = "Cases",
) -> list[Outcome]:
    """Each case's outcome, in order. `work` must pickle, and return what JSON can hold.

    Results are kept in the folder `output`, and reused while the case's files, `settings` and the
    product's version are the same. Failed cases are tried again.
    """
    workers = workers or Workers()
    records = output / BATCH_RECORDS
    records.mkdir(parents=True, exist_ok=True)
    ledger = [
        _Record(
            output.resolve(),
            records / f"{_digest([task, str(case.folder), case.name])}.json",
            _digest([__version__, settings, output.resolve(), stamp(case.files())]),
        )
        for case in cases
    ]
    outcomes = {
        index: Outcome(case, result, resumed=True)
        for index, case in enumerate(cases)
        if (result := ledger[index].claim()) is not None
    }
    waiting = {index: case for index, case in enumerate(cases) if index not in outcomes}
    if waiting:
        progress(task, len(outcomes) / len(cases))
        run = _on_cluster if workers.scheduler else _on_cores
        with closing(run(work, waiting, workers)) as answers:
            for index, (result, error) in answers:
                if not error:
                    ledger[index].keep(result)
                outcomes[index] = Outcome(cases[index], result, error)
                progress(task, len(outcomes) / len(cases))
    return [outcomes[index] for index in range(len(cases))]


def check_output_folder(output: Path, cohort: Path, table: Path | None = None) -> None:
    """A batch writes into a new or empty folder, or its own: never over a user's table."""
    if cohort.resolve().is_relative_to(output.resolve()) or (
        table and table.resolve() == (output / CASES).resolve()
    ):
        raise InputError(f"{output} holds the input; choose another folder for the results")
    if not (output / BATCH_RECORDS).is_dir():
        check_new_folder(output)


def stamp(files: Sequence[Path]) -> str:
    """Changes when any of the files does. Put a model's in a batch's settings."""

    def state(path: Path) -> tuple[object, ...]:
        try:
            status = path.stat()
        except OSError:
            return (str(path),)
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return _digest([state(path) for path in files])


def model_stamp(model: str | Path) -> str:
    from esophagus_suite.models.card import model_folder

    return stamp(sorted(model_folder(model).resolve().iterdir()))


def worker_model(model: str | Path, device: str) -> "Model":
    """A model for `work` to use: loaded once in each worker, on that worker's share of threads."""
    return _loaded(model, device, model_stamp(model))


@lru_cache(maxsize=2)
def _loaded(model: str | Path, device: str, version: str) -> "Model":
    from esophagus_suite.models.model import load_model

    return load_model(model, device, threads=int(os.environ.get(_THREAD_LIMITS[0], 1)))


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _content(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


@dataclass(frozen=True)
class _Record:
    """What a batch keeps of a finished case."""

    output: Path
    path: Path
    inputs: str

    def keep(self, result: Result) -> None:
        paths = [Path(name).resolve() for name in result.get(WRITTEN, [])]
        outputs = {path.relative_to(self.output).as_posix(): _content(path) for path in paths}
        with atomically(self.path) as draft:
            record = {"inputs": self.inputs, "outputs": outputs, "result": result}
            draft.write_text(json.dumps(record), encoding="ascii")

    def claim(self) -> Result | None:
        """The result if it still holds. If not, its files go, but an edited one is set aside."""
        try:
            record = json.loads(self.path.read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave a record empty
            return None
        intact = {
            name: _content(self.output / name) == digest
            for name, digest in record["outputs"].items()
        }
        if record["inputs"] == self.inputs and all(intact.values()):
            return record["result"]
        for name, unedited in intact.items():
            if unedited:
                (self.output / name).unlink(missing_ok=True)
            elif (self.output / name).exists():
                places = (self.output / f"edited-{number}" / name for number in count(1))
                aside = next(place for place in places if not place.exists())
                aside.parent.mkdir(parents=True, exist_ok=True)
                (self.output / name).rename(aside)
        self.path.unlink()
        return None


def _attempt(work: Work, case: Case) -> _Answer:
    try:
        # Through JSON, so that a fresh result is the same as a resumed one.
        return json.loads(json.dumps(work(case))), ""
    except (InputError, OrganNotFoundError, OSError) as error:
        return {}, " ".join(str(error).splitlines())
    except Exception as error:  # even a defect that one case meets must not end the others
        return {}, " ".join(f"unexpected {type(error).__name__}: {error}".splitlines())


def _on_cores(
    work: Work, cases: Mapping[int, Case], workers: Workers
) -> Generator[tuple[int, _Answer]]:
    """Each worker is a pool of its own, so that its death touches no other worker's case."""
    import loky

    cores = loky.cpu_count()
    size = min(workers.count or cores, len(cases))
    env = dict.fromkeys(_THREAD_LIMITS, str(max(cores // size, 1))) | _GROWTH_ALLOWED
    waiting, retried = deque(cases), set[int]()
    idle: list[loky.ProcessPoolExecutor] = []
    running: dict[Future[_Answer], tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < size:
                pool = idle.pop() if idle else loky.ProcessPoolExecutor(1, timeout=_IDLE_S, env=env)
                with suppress(BrokenExecutor):  # it died between two cases
                    running[pool.submit(_attempt, work, cases[waiting[0]])] = waiting[0], pool
                    waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    idle.append(pool)
                    yield index, future.result()
                elif index in retried:
                    yield index, ({}, _DIED)
                else:
                    retried.add(index)
                    waiting.append(index)
    finally:
        for pool in idle:
            pool.shutdown()
        for _, pool in running.values():
            pool.shutdown(kill_workers=True)


def _on_cluster(
    work: Work, cases: Mapping[int, Case], workers: Workers
) -> Generator[tuple[int, _Answer]]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: pip install '.[cluster]' in the checkout"
        ) from None
    try:
        client = Client(workers.scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {workers.scheduler}") from error
    with client:
        futures = {
            client.submit(_attempt, work, case, pure=False): index for index, case in cases.items()
        }
        for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
            try:
                answer = future.result()
            except KilledWorker:
                answer = {}, _DIED
            except Exception as error:
                raise InputError(f"the Dask cluster failed: {error!r}") from error
            yield futures.pop(future), answer
