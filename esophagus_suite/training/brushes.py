"""Random numbers, fields and blurs for a stack of patches, each patch getting its own."""

import torch
from torch import Tensor
from torch.nn import functional


class Brushes:
    """Made for `label`, whose axes are patch, z, y and x."""

    def __init__(
        self, label: Tensor, spacing_zyx_mm: tuple[float, ...], source: torch.Generator
    ) -> None:
        self.label, self.spacing, self._source = label, spacing_zyx_mm, source

    def uniform(self, low: float, high: float) -> Tensor:
        return self._blank(1, 1, 1).uniform_(low, high, generator=self._source)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def field(self, *knots_zyx: int) -> Tensor:
        """Smooth, and of about unit size."""
        coarse = self._blank(1, *knots_zyx).normal_(generator=self._source)
        shape = self.label.shape[1:]
        return functional.interpolate(coarse, shape, mode="trilinear", align_corners=True)[:, 0]

    def grain(self, down_mm: float | Tensor, across_mm: float | Tensor) -> Tensor:
        white = self._blank(*self.label.shape[1:]).normal_(generator=self._source)
        grain = self.kernel(1, down_mm) @ white @ self.kernel(2, across_mm).mT
        return grain / grain.std(dim=(1, 2, 3), keepdim=True)

    def blur(self, values: Tensor, sigma_mm: float | Tensor) -> Tensor:
        """In-plane. On patches this small, two matrix products beat a convolution."""
        return self.kernel(1, sigma_mm) @ values @ self.kernel(2, sigma_mm).mT

    def kernel(self, axis_zyx: int, sigma_mm: float | Tensor) -> Tensor:
        """A Gaussian blur along one axis, as a matrix."""
        places = self.places_mm(axis_zyx)
        weights = torch.softmax(-0.5 * ((places[:, None] - places) / sigma_mm).square(), dim=-1)
        return weights.where(weights > 1e-6, 0)  # denormal numbers slow a CPU down

    def places_mm(self, axis_zyx: int) -> Tensor:
        length = self.label.shape[1 + axis_zyx]
        return torch.arange(length, device=self.label.device) * self.spacing[axis_zyx]

    def _blank(self, *shape: int) -> Tensor:
        return self.label.new_empty(len(self.label), *shape)


def band(values: Tensor, low: float | Tensor, high: float | Tensor, edge: float) -> Tensor:
    """1 between `low` and `high`, fading to 0 over `edge` on each side of them."""
    return (torch.minimum(values - low, high - values) / (2 * edge) + 0.5).clamp(0, 1)
