"""Repainting patches to look like the patients and scanners that a small cohort lacks.

Each change takes and gives Hounsfield units, and never alters the label.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from esophagus_suite.training.brushes import Brushes, band
from esophagus_suite.training.recipes import Fitting
from esophagus_suite.training.transfer import to_device

type Change = Callable[[Tensor, Brushes], Tensor]


def paint(hounsfield: Tensor, label: Tensor, fitting: Fitting, rng: np.random.Generator) -> Tensor:
    hounsfield = hounsfield.clone()
    shares = (_AROUND_A_TUBE if fitting.tubular else _AROUND_ANY) | _SCANNERS
    made = np.array([rng.random(len(label)) < share for share in shares.values()])
    patches = torch.split(to_device(np.nonzero(made)[1], label.device), made.sum(axis=1).tolist())
    source = torch.Generator(label.device).manual_seed(int(rng.integers(2**62)))
    for change, chosen in zip(shares, patches, strict=True):
        if len(chosen):
            brushes = Brushes(label[chosen], fitting.stage.spacing_zyx_mm, source)
            hounsfield[chosen] = change(hounsfield[chosen], brushes)
    return hounsfield


def _less_fat(hounsfield: Tensor, b: Brushes) -> Tensor:
    fat = band(b.blur(hounsfield, 1), -170, -10, edge=15)
    return hounsfield + fat * (20 - hounsfield) * b.uniform(0.3, 0.85)


def _more_fat(hounsfield: Tensor, b: Brushes) -> Tensor:
    """Also takes away neighbours, so that none is relied on."""
    region = torch.sigmoid(15 * (b.field(3, 6, 6) - b.uniform(0.2, 0.9)))
    soft_tissue = band(b.blur(hounsfield, 1), -90, 110, edge=30)
    fat = b.uniform(-120, -60) + b.grain(1, 1) * 10
    return torch.lerp(hounsfield, fat, region * soft_tissue * (1 - b.label))


def _bright_vessels(hounsfield: Tensor, b: Brushes) -> Tensor:
    blood = band(b.blur(hounsfield, 1.5), 20, 90, edge=6)
    clear_of_organ = (1 - 4 * b.blur(b.label, 1.5)).clamp(0, 1)
    region = torch.sigmoid(4 * b.field(2, 4, 4) + 2)
    return hounsfield + blood * clear_of_organ * region * b.uniform(60, 280)


def _plain_vessels(hounsfield: Tensor, b: Brushes) -> Tensor:
    """A scan with contrast as if it had none."""
    level = b.blur(hounsfield, 1)
    return hounsfield - band(level, 55, 330, edge=12) * (level - 45) * b.uniform(0.6, 1)


def _enhanced_wall(hounsfield: Tensor, b: Brushes) -> Tensor:
    soft_tissue = band(b.blur(hounsfield, 1), -20, 2000, edge=30)
    gain = b.uniform(0, 35) + b.uniform(-10, 30) * b.blur(b.label, 2)
    return hounsfield + soft_tissue * gain


def _lung_beside(hounsfield: Tensor, b: Brushes) -> Tensor:
    """On a deep breath the lungs close in on the organ from one side or both."""
    rows = b.kernel(1, b.uniform(5, 12)) @ b.label.sum(dim=3, keepdim=True)
    rows = (rows / rows.amax(dim=2, keepdim=True).clamp(min=0.5)).roll(1, 2)
    region = torch.sigmoid(20 * (rows + 0.25 * b.field(2, 4, 4) - 0.65))
    passed = b.label.sum(dim=2, keepdim=True).cumsum(dim=3)
    left = (passed / passed[..., -1:].clamp(min=0.1)).round()
    side = left.where(b.chance(0.3), 1 - left).where(b.chance(0.6), 1)
    clear = (1 - b.uniform(0, 1.6) * b.blur(b.label, 2)).clamp(0, 1)
    replaced = region * side * clear * (1 - b.label) * band(hounsfield, -2000, 150, edge=30)
    return hounsfield + replaced * (b.uniform(-920, -780) - hounsfield)


def _mass_or_fluid(hounsfield: Tensor, b: Brushes) -> Tensor:
    region = torch.sigmoid(25 * (b.field(3, 5, 5) - b.uniform(0.2, 0.8)))
    tissue = b.uniform(0, 50) + b.grain(1, 1) * 10
    replaced = band(hounsfield, -2000, -150.0 * b.chance(0.6), edge=15)  # mostly lung alone
    return torch.lerp(hounsfield, tissue, region * replaced * (1 - b.label))


def _filled_lumen(hounsfield: Tensor, b: Brushes) -> Tensor:
    depth = b.blur(b.label, 3) + 0.1 * b.field(4, 10, 10)
    lumen = torch.sigmoid(30 * (depth - b.uniform(0.66, 0.92))) * b.blur(b.label, 1).square()
    fluid_or_contrast = b.uniform(-10, 30).where(b.chance(0.5), b.uniform(150, 700))
    return hounsfield + lumen * (fluid_or_contrast.where(b.chance(0.3), -950) - hounsfield)


def _empty_lumen(hounsfield: Tensor, b: Brushes) -> Tensor:
    gas = band(hounsfield, -2000, -30, edge=15) * b.blur(b.label, 1).square()
    return torch.lerp(hounsfield, b.uniform(10, 40) + b.grain(1, 1) * 10, gas)


def _feeding_tube(hounsfield: Tensor, b: Brushes) -> Tensor:
    depth = b.blur(b.label, 5)
    core = depth / depth.amax(dim=(2, 3), keepdim=True).clamp(min=0.2)
    tube = torch.sigmoid(80 * (core - 0.94)) * b.label
    return hounsfield + tube * (b.uniform(200, 1200) - hounsfield)


def _equipment(hounsfield: Tensor, b: Brushes) -> Tensor:
    """A mask on the skin, and a couch and its supports in the air around it."""
    body = (hounsfield > -400).float()
    closeness = b.blur(body, b.uniform(3, 6))
    mask = band(closeness, 0.15, 0.45, edge=0.05) * (b.field(3, 4, 4) > -0.5)
    behind = (body.amax(dim=(1, 3), keepdim=True) * b.places_mm(1)[:, None]).amax(2, keepdim=True)
    depth_mm = b.places_mm(1)[:, None] - behind - b.uniform(-5, 30) + 4 * b.field(1, 1, 3)
    couch = (band(depth_mm, 0, b.uniform(2, 40), edge=1.5) + 0.15 * (depth_mm > 0)).clamp(max=1)
    supports = band(b.field(1, 7, 7), 0.8, b.uniform(0.9, 1.4), edge=0.05)
    parts = mask * b.uniform(0, 1100), couch * b.uniform(0, 1200), supports * b.uniform(-900, 1400)
    return torch.lerp(hounsfield, hounsfield.maximum(torch.stack(parts).amax(0) - 1000), 1 - body)


def _other_kernel(hounsfield: Tensor, b: Brushes) -> Tensor:
    softer = b.blur(hounsfield, b.uniform(0.55, 1.05) * b.spacing[1])
    # Mostly sharper, since cutting the patch has already softened it.
    return torch.lerp(hounsfield, softer, b.uniform(-1.5, 1))


def _moving(hounsfield: Tensor, b: Brushes) -> Tensor:
    """A scan averaged over the breathing cycle."""
    return b.blur(hounsfield, b.uniform(0.8, 1.8))


def _thicker_slices(hounsfield: Tensor, b: Brushes) -> Tensor:
    return (b.kernel(0, b.uniform(1, 2.6))[:, 0] @ hounsfield.flatten(2)).view_as(hounsfield)


def _noise(hounsfield: Tensor, b: Brushes) -> Tensor:
    size_mm = b.uniform(0.3, 1)
    return hounsfield + b.grain(size_mm, size_mm) * b.uniform(3, 30)


def _streaks(hounsfield: Tensor, b: Brushes) -> Tensor:
    """As between the shoulders, with the shading that comes with them."""
    streaks = b.grain(b.uniform(0.4, 1.2), b.uniform(4, 30)) * b.uniform(0, 25)
    return hounsfield + streaks + b.field(3, 4, 4) * b.uniform(0, 20)


def _other_calibration(hounsfield: Tensor, b: Brushes) -> Tensor:
    return hounsfield * b.uniform(0.9, 1.12) + b.uniform(-20, 20)


# Each change, in order, and the share of the patches that it is made to.
_AROUND_A_TUBE: dict[Change, float] = {
    _plain_vessels: 0.2,
    _more_fat: 0.15,
    _less_fat: 0.25,
    _bright_vessels: 0.25,
    _enhanced_wall: 0.25,
    _lung_beside: 0.2,
    _mass_or_fluid: 0.2,
    _empty_lumen: 0.15,
    _filled_lumen: 0.35,
    _feeding_tube: 0.04,
    _moving: 0.15,
}
_AROUND_ANY: dict[Change, float] = {_less_fat: 0.1, _equipment: 0.5}
_SCANNERS: dict[Change, float] = {
    _other_kernel: 0.45,
    _thicker_slices: 0.25,
    _noise: 0.6,
    _streaks: 0.25,
    _other_calibration: 1.0,
}
