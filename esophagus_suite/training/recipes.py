"""Named sets of training settings."""

from dataclasses import dataclass, replace

from esophagus_suite.models.stage import LOCALISER, SEGMENTER, Stage, Zyx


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


@dataclass(frozen=True)
class Recipe:
    name: str
    fittings: dict[str, Fitting]
    use_partial_contours: bool
    validation_share: float = 0.2

    def with_steps(self, steps: int) -> "Recipe":
        """The same with `steps` for the segmenter, and the localiser's in proportion."""
        scale = steps / self.fittings[SEGMENTER].steps
        fittings = {
            name: replace(fitting, steps=max(1, round(fitting.steps * scale)))
            for name, fitting in self.fittings.items()
        }
        return replace(self, fittings=fittings)


_TWO_WINDOWS = ((-200.0, 260.0), (-1000.0, 700.0))
_PAPER_WINDOW = ((-340.0, 460.0),)
_THICK_SLICE_STRIDES = ((1, 2, 2), (1, 2, 2), (2, 2, 2))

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

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}
