"""Named sets of training settings."""

from dataclasses import dataclass, field, replace

from esophagus_suite.models.card import Card, is_target
from esophagus_suite.models.stage import LOCALISER, SEGMENTER, Stage, Zyx
from esophagus_suite.priors.encoding import Encoding


@dataclass(frozen=True)
class Fitting:
    """How one network is fitted."""

    stage: Stage
    patch_zyx: Zyx
    batch: int
    steps: int
    learning_rate: float
    near_organ_share: float
    vary_anatomy: bool  # bend, widen and repaint patches, besides moving them
    tubular: bool = True  # the changes made for an esophagus apply
    encoding: Encoding = field(default_factory=Encoding)


@dataclass(frozen=True)
class Recipe:
    name: str
    fittings: dict[str, Fitting]
    use_partial_contours: bool
    validation_share: float = 0.2

    @property
    def stages(self) -> dict[str, Stage]:
        return {name: fitting.stage for name, fitting in self.fittings.items()}

    def scaled(self, steps: int | None, batch: int | None) -> "Recipe":
        """The same with these for the segmenter, and the localiser's in proportion."""
        own = self.fittings[SEGMENTER]
        fittings = {
            name: replace(
                each,
                steps=max(1, round(each.steps * (steps or own.steps) / own.steps)),
                batch=max(2, round(each.batch * (batch or own.batch) / own.batch)),
            )
            for name, each in self.fittings.items()
        }
        return replace(self, fittings=fittings)


_TWO_WINDOWS = ((-200.0, 260.0), (-1000.0, 700.0))
_PAPER_WINDOW = ((-340.0, 460.0),)
_THICK_SLICE_STRIDES = ((1, 2, 2), (1, 2, 2), (2, 2, 2))
_DEEP_STRIDES = ((1, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2))

# Features come in multiples of 32: torch's bfloat16 batch norm is several times slower below that.
DEFAULT = Recipe(
    name="default",
    fittings={
        LOCALISER: Fitting(
            Stage((6.0, 4.0, 4.0), _TWO_WINDOWS, (32, 32, 64), _THICK_SLICE_STRIDES),
            patch_zyx=(12, 32, 32),
            batch=8,
            steps=6000,
            learning_rate=0.003,
            near_organ_share=0.55,
            vary_anatomy=True,
        ),
        SEGMENTER: Fitting(
            Stage((3.0, 1.25, 1.25), _TWO_WINDOWS, (32, 64, 128), _THICK_SLICE_STRIDES),
            patch_zyx=(12, 64, 64),
            batch=4,
            steps=10000,
            learning_rate=0.003,
            near_organ_share=0.9,
            vary_anatomy=True,
        ),
    },
    use_partial_contours=True,
)

# Large volumes, such as nodal targets. The localiser's patch is as long as a head and neck.
TARGET = Recipe(
    name="target",
    fittings={
        LOCALISER: Fitting(
            Stage((8.0, 6.0, 6.0), _TWO_WINDOWS, (32, 32, 64), _DEEP_STRIDES[:3]),
            patch_zyx=(32, 48, 48),
            batch=4,
            steps=2000,
            learning_rate=0.003,
            near_organ_share=0.5,
            vary_anatomy=True,
        ),
        SEGMENTER: Fitting(
            Stage((4.0, 3.0, 3.0), _TWO_WINDOWS, (32, 32, 64, 96), _DEEP_STRIDES),
            patch_zyx=(40, 64, 64),
            batch=2,
            steps=6000,
            learning_rate=0.003,
            near_organ_share=0.9,
            vary_anatomy=True,
        ),
    },
    use_partial_contours=True,
)

# Yan et al. give the segmenter's box and window, the batch, the rate and the split. The networks'
# widths, the localiser's grid and the number of steps are ours.
PAPER = Recipe(
    name="paper",
    fittings={
        name: Fitting(
            Stage((mm, mm, mm), _PAPER_WINDOW, (32, 64, 128), ((2, 2, 2),) * 3),
            patch_zyx=(side, side, side),
            batch=4,
            steps=10000,
            learning_rate=0.01,
            near_organ_share=near_organ_share,
            vary_anatomy=False,
        )
        for name, mm, side, near_organ_share in (
            (LOCALISER, 4.0, 64, 0.55),
            (SEGMENTER, 1.0, 128, 1.0),
        )
    },
    use_partial_contours=False,
)

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, TARGET, PAPER)}


def usual_recipe(structures: tuple[str, ...], initial: Card | None = None) -> Recipe:
    if initial:
        return next((each for each in RECIPES.values() if each.stages == initial.stages), DEFAULT)
    return TARGET if all(map(is_target, structures)) else DEFAULT
