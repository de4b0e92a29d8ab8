"""model.json: everything about a model except its weights."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from esophagus_suite import anatomy
from esophagus_suite.errors import InputError
from esophagus_suite.models.stage import STAGES, Stage
from esophagus_suite.priors.encoding import Encoding

CARD = "model.json"
FORMAT_VERSION = 2  # format 1 lacks only fields that have defaults
VALIDATION_DICE, INITIAL_DICE = "validation_dice", "initial_validation_dice"
BUNDLED = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class Card:
    structure: str
    tubular: bool  # one region on every slice, as tracking assumes
    stages: dict[str, Stage]
    prior_encoding: Encoding = field(default_factory=Encoding)
    training: dict[str, Any] = field(default_factory=dict)
    accuracy: dict[str, Any] = field(default_factory=dict)
    licence: str = ""
    labels: tuple[str, ...] = ()  # the structures whose union it learnt; by default `structure`
    description: str = ""
    least_agreement: float = 0.0  # of its two networks; below this Dice it draws nothing

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels or self.structure.split("+")))
        texts = self.structure, self.licence, self.description, *self.labels
        kinds = {
            str: texts,
            bool: (self.tubular, self.prior_encoding.optional),
            dict: (self.training, self.accuracy),
        }
        if not all(isinstance(each, kind) for kind, values in kinds.items() for each in values):
            raise TypeError("a field holds the wrong kind of value")
        if not 0 <= self.least_agreement <= 1:
            raise ValueError("least_agreement must be from 0 to 1")

    @property
    def self_trained(self) -> bool:
        return any("model_labelled" in each["cases"] for each in self.training.get("rounds", []))

    @property
    def is_target(self) -> bool:
        return all(map(is_target, self.labels))

    @property
    def includes_margin(self) -> bool:
        """Whether it learnt from PTVs, which must be contracted to give a CTV."""
        return all(anatomy.roi_type(label) == "PTV" for label in self.labels)

    def write(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION} | asdict(self)
        (folder / CARD).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def is_target(name: str) -> bool:
    return anatomy.roi_type(name) in ("CTV", "PTV")


def bundled_models() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{CARD}"))


def model_folder(model: str | Path) -> Path:
    """The folder of a bundled model's name, or of a path."""
    bundled = bundled_models()
    folder = BUNDLED / model if model in bundled else Path(model)
    if not (folder / CARD).is_file():
        raise InputError(
            f"{model} is not a model: give a folder that holds {CARD}, or one of: "
            + ", ".join(bundled)
        )
    return folder


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise InputError(f"{path} has format {version}, which needs a newer EsophagusSuite")
        stages = {name: _stage(**fields["stages"][name]) for name in STAGES}
        encoding = Encoding(**fields["prior_encoding"])
        card = Card(**fields | {"stages": stages, "prior_encoding": encoding})
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is not a valid model description ({error!r})") from error
    return card


def _stage(
    spacing_zyx_mm: list[float],
    windows_hu: list[list[float]],
    features: list[int],
    strides_zyx: list[list[int]],
) -> Stage:
    z_mm, y_mm, x_mm = map(float, spacing_zyx_mm)
    stage = Stage(
        (z_mm, y_mm, x_mm),
        tuple((float(low), float(high)) for low, high in windows_hu),
        tuple(map(int, features)),
        tuple((int(z), int(y), int(x)) for z, y, x in strides_zyx),
    )
    if not all(0.2 <= mm <= 20 for mm in stage.spacing_zyx_mm):
        raise ValueError("spacing must be 0.2 to 20 mm")
    if not stage.windows_hu or not all(-1e4 < low < high < 1e5 for low, high in stage.windows_hu):
        raise ValueError("each window must run from low to high")
    strides = {step for stride in stage.strides_zyx for step in stride}
    if not 0 < len(stage.features) == len(stage.strides_zyx) <= 8 or not strides <= {1, 2}:
        raise ValueError("each of 1 to 8 levels needs its features, and strides of 1 or 2")
    return stage
