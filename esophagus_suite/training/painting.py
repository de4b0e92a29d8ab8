"""Repainting a patch to look like the patients and scanners that a small cohort lacks."""

import numpy as np
import torch
from torch import Tensor

from esophagus_suite.training.warping import smooth_noise


class Painter:
    """Changes Hounsfield units and never the label."""

    def __init__(
        self, label: Tensor, spacing_zyx_mm: tuple[float, ...], rng: np.random.Generator
    ) -> None:
        self._label, self._spacing, self._rng = label, spacing_zyx_mm, rng
        self._outside = 1 - label

    def paint(self, hounsfield: Tensor) -> Tensor:
        for share, change in (
            (0.25, self._less_fat),
            (0.25, self._bright_vessels),
            (0.25, self._enhanced_wall),
            (0.2, self._lung_beside),
            (0.2, self._mass_or_fluid),
            (0.35, self._filled_lumen),
            (0.04, self._feeding_tube),
            (0.45, self._other_kernel),
            (0.2, self._thicker_slices),
            (0.6, self._noise),
        ):
            if self._rng.random() < share:
                hounsfield = change(hounsfield)
        return hounsfield * self._rng.uniform(0.9, 1.12) + self._rng.normal(0, 12)

    def _less_fat(self, hounsfield: Tensor) -> Tensor:
        fat = _band(self._blur(hounsfield, 1), -170, -10, edge=15)
        return hounsfield + fat * (20 - hounsfield) * self._rng.uniform(0.3, 0.85)

    def _bright_vessels(self, hounsfield: Tensor) -> Tensor:
        blood = _band(self._blur(hounsfield, 1.5), 20, 90, edge=6)
        clear_of_organ = (1 - 4 * self._blur(self._label, 1.5)).clamp(0, 1)
        region = torch.sigmoid(4 * self._field(2, 4) + 2)
        return hounsfield + blood * clear_of_organ * region * self._rng.uniform(60, 280)

    def _enhanced_wall(self, hounsfield: Tensor) -> Tensor:
        soft_tissue = _band(self._blur(hounsfield, 1), -20, 2000, edge=30)
        everywhere, organ = self._rng.uniform(0, 35), self._rng.uniform(-10, 30)
        return hounsfield + soft_tissue * (everywhere + organ * self._blur(self._label, 2))

    def _lung_beside(self, hounsfield: Tensor) -> Tensor:
        """On a deep breath the lungs close in on the organ from one side or both."""
        rows = _gaussian(self._label.shape[1], self._rng.uniform(5, 12) / self._spacing[1])
        band = rows @ self._label.sum(dim=2, keepdim=True)
        band = (band / band.amax(dim=1, keepdim=True).clamp(min=0.5)).roll(
            int(self._rng.integers(3)), 1
        )
        region = torch.sigmoid(20 * (band + 0.25 * self._field(2, 4) - 0.65))
        if self._rng.random() < 0.6:
            passed = self._label.sum(dim=1, keepdim=True).cumsum(dim=2)
            side = (passed / passed[..., -1:].clamp(min=0.1)).round()
            region = region * (side if self._rng.random() < 0.3 else 1 - side)
        clear = (1 - self._rng.uniform(0, 1.6) * self._blur(self._label, 2)).clamp(0, 1)
        replaced = region * clear * self._outside * _band(hounsfield, -2000, 150, edge=30)
        return hounsfield + replaced * (self._rng.uniform(-920, -780) - hounsfield)

    def _mass_or_fluid(self, hounsfield: Tensor) -> Tensor:
        region = torch.sigmoid(25 * (self._field(3, 5) - self._rng.uniform(0.2, 0.8)))
        tissue = self._rng.uniform(0, 50) + self._grain(1) * 10
        lung_only = self._rng.random() < 0.6
        replaced = _band(hounsfield, -2000, -150 if lung_only else 0, edge=15)
        return torch.lerp(hounsfield, tissue, region * replaced * self._outside)

    def _filled_lumen(self, hounsfield: Tensor) -> Tensor:
        depth = self._blur(self._label, 3) + 0.1 * self._field(4, 10)
        wall = self._rng.uniform(0.66, 0.92)
        lumen = torch.sigmoid(30 * (depth - wall)) * self._blur(self._label, 1).square()
        gas, fluid, contrast = -950.0, self._rng.uniform(-10, 30), self._rng.uniform(150, 700)
        filling = self._rng.choice([gas, fluid, contrast], p=[0.7, 0.15, 0.15])
        return hounsfield + lumen * (float(filling) - hounsfield)

    def _feeding_tube(self, hounsfield: Tensor) -> Tensor:
        depth = self._blur(self._label, 5)
        core = depth / depth.amax(dim=(1, 2), keepdim=True).clamp(min=0.2)
        tube = torch.sigmoid(80 * (core - 0.94)) * self._label
        return hounsfield + tube * (self._rng.uniform(200, 1200) - hounsfield)

    def _other_kernel(self, hounsfield: Tensor) -> Tensor:
        softer = self._blur(hounsfield, self._rng.uniform(0.7, 1.3))
        # Mostly sharper, since cutting the patch has already softened it.
        return torch.lerp(hounsfield, softer, self._rng.uniform(-1.5, 1))

    def _thicker_slices(self, hounsfield: Tensor) -> Tensor:
        kernel = _gaussian(len(hounsfield), self._rng.uniform(1, 2.2) / self._spacing[0])
        return torch.tensordot(kernel, hounsfield, dims=1)

    def _noise(self, hounsfield: Tensor) -> Tensor:
        return hounsfield + self._grain(self._rng.uniform(0.3, 1)) * self._rng.uniform(3, 30)

    def _grain(self, size_mm: float) -> Tensor:
        white = torch.from_numpy(self._rng.standard_normal(tuple(self._label.shape), np.float32))
        grain = self._blur(white, size_mm)
        return grain / grain.std()

    def _field(self, knots_along: int, knots_across: int) -> Tensor:
        knots = (1, knots_along, knots_across, knots_across)
        return smooth_noise(self._rng, self._label.shape, knots)[0]

    def _blur(self, values: Tensor, sigma_mm: float) -> Tensor:
        """In-plane. On patches this small, two matrix products beat a convolution."""
        down = _gaussian(values.shape[1], sigma_mm / self._spacing[1])
        across = _gaussian(values.shape[2], sigma_mm / self._spacing[2])
        return down @ values @ across.T


def _gaussian(length: int, sigma: float) -> Tensor:
    steps = torch.arange(length) / sigma
    weights = torch.softmax(-0.5 * (steps[:, None] - steps).square(), dim=1)
    return weights.where(weights > 1e-6, 0)  # denormal numbers slow a CPU down


def _band(values: Tensor, low: float, high: float, edge: float) -> Tensor:
    """1 between `low` and `high`, fading to 0 over `edge` on each side of them."""
    return (torch.minimum(values - low, high - values) / (2 * edge) + 0.5).clamp(0, 1)
