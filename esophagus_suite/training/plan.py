"""What to train, and the work folder that lets the same plan resume."""

import math
from dataclasses import astuple, dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from esophagus_suite import anatomy
from esophagus_suite.cohort.curation import Curation
from esophagus_suite.errors import InputError
from esophagus_suite.files.output import atomically, check_new_folder
from esophagus_suite.models.card import read_card
from esophagus_suite.priors.encoding import Encoding
from esophagus_suite.training.recipes import DEFAULT, Fitting, Recipe

_FINGERPRINT = "plan.sha256"
_GENTLER = 0.3  # the full rate would undo what a model has learnt from other data


@dataclass(frozen=True)
class Plan:
    """The options of `esophagus-suite train`."""

    cohorts: tuple[Path, ...]
    structures: tuple[str, ...] = (anatomy.ESOPHAGUS,)
    recipe: Recipe = DEFAULT
    unlabelled: tuple[Path, ...] = ()
    without_organ: tuple[Path, ...] = ()
    validation: tuple[Path, ...] = ()
    initial: Path | None = None
    most_minutes: float = math.inf
    seed: int = 0
    credit: str = ""
    licence: str = ""
    encoding: Encoding = field(default_factory=Encoding)
    prior_labels: str | None = None  # TotalSegmentator's version, for maps that do not tell it
    absent_priors: tuple[str, ...] = ()  # may be lacking in any case
    curation: Curation = field(default_factory=Curation)
    name: str = ""  # of the model's contours
    description: str = ""

    @property
    def is_esophagus(self) -> bool:
        return all(map(anatomy.mentions_esophagus, self.structures))

    @property
    def structure(self) -> str:
        return self.name or (anatomy.ESOPHAGUS if self.is_esophagus else "+".join(self.structures))

    @property
    def fittings(self) -> dict[str, Fitting]:
        # A teacher that has seen only contours is the one model that is meant to be outgrown.
        fine_tuning = self.initial and (not self.unlabelled or read_card(self.initial).self_trained)
        return {
            name: replace(
                fitting,
                learning_rate=fitting.learning_rate * (_GENTLER if fine_tuning else 1),
                tubular=self.is_esophagus,
                encoding=self.encoding,
            )
            for name, fitting in self.recipe.fittings.items()
        }

    def __post_init__(self) -> None:
        if self.unlabelled and not self.is_esophagus:
            raise InputError("--unlabelled works only for the esophagus")
        if self.initial:
            card = read_card(self.initial)
            if card.stages != self.recipe.stages:
                raise InputError(
                    f"{self.initial} does not have the networks of the {self.recipe.name} recipe"
                )
            if card.prior_encoding != self.encoding:
                raise InputError(f"{self.initial} takes other priors than those asked for")

    @property
    def folders(self) -> list[Path]:
        given = [
            *self.cohorts,
            *self.unlabelled,
            *self.without_organ,
            *self.validation,
            self.initial,
        ]
        return [folder for folder in given if folder]

    def fingerprint(self) -> str:
        """Changes with any option and any input file."""
        files = sorted(
            path
            for folder in self.folders
            for path in (folder, *folder.rglob("*"))
            if path.is_file()
        )
        stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return sha256(repr((self, astuple(self.curation), stamps)).encode()).hexdigest()


def open_work_folder(plan: Plan, output: Path) -> Path:
    """The folder beside `output` for arrays and checkpoints: new, or left by this same plan."""
    check_new_folder(output)
    output = output.resolve()
    if any(output.is_relative_to(folder.resolve()) for folder in plan.folders):
        raise InputError(f"{output} lies inside an input folder; write the model elsewhere")
    work, fingerprint = output.with_name(f"{output.name}.training"), plan.fingerprint()
    if not (work / _FINGERPRINT).exists():
        check_new_folder(work)
        with atomically(work / _FINGERPRINT) as draft:
            draft.write_text(fingerprint, encoding="ascii")
    elif (work / _FINGERPRINT).read_text(encoding="ascii") != fingerprint:
        raise InputError(
            f"{work} holds an unfinished run with other options or files; "
            "repeat that command, or delete the folder"
        )
    return work
