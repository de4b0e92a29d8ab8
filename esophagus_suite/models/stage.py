"""What a network is shown and how it is built. Training and inference share this."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Zyx = tuple[int, int, int]

LOCALISER, SEGMENTER = STAGES = ("localiser", "segmenter")


@dataclass(frozen=True)
class Stage:
    """One of a model's two networks. Each window is an input channel; each level has a stride."""

    spacing_zyx_mm: tuple[float, float, float]
    windows_hu: tuple[tuple[float, float], ...]
    features: tuple[int, ...]
    strides_zyx: tuple[Zyx, ...]

    @property
    def spacing_xyz_mm(self) -> tuple[float, float, float]:
        return self.spacing_zyx_mm[::-1]

    @property
    def size_multiple(self) -> NDArray[np.int_]:
        """What each side of an input must be a multiple of."""
        return np.asarray(np.prod(self.strides_zyx, axis=0))

    def windowed(self, hounsfield: Any) -> list[Any]:
        """Each window of a numpy array or a torch tensor, scaled to -1...1."""
        scaled = ((hounsfield - low) * (2 / (high - low)) - 1 for low, high in self.windows_hu)
        return [each.clip(-1, 1) for each in scaled]
