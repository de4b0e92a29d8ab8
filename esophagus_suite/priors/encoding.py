"""Brioso et al.'s ways of showing priors to a network. Training and inference share this."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

BASE = "base"
_BRIGHTEST = 255
_CHANNEL_COUNTS = {BASE: 0, "mi-z": 1, "eq-z": 1, "crop-z": 2, "mi": 1, "mi-ts": 1}
ENCODINGS = tuple(_CHANNEL_COUNTS)


@dataclass(frozen=True)
class Encoding:
    """A value map holds each structure's value from `values` inside it, and 0 elsewhere."""

    name: str = BASE
    values: dict[str, int] = field(default_factory=dict)
    optional: bool = False  # the model was trained to do without any of the structures

    def __post_init__(self) -> None:
        if self.name not in ENCODINGS:
            raise ValueError(f"the encoding must be one of {', '.join(ENCODINGS)}")
        if bool(self.values) != (self.name != BASE):
            raise ValueError("every encoding but base needs structures, and base takes none")
        values = set(self.values.values())
        if len(values) < len(self.values) or not values <= set(range(1, _BRIGHTEST + 1)):
            raise ValueError(f"each structure needs its own value from 1 to {_BRIGHTEST}")

    @property
    def channel_count(self) -> int:
        return _CHANNEL_COUNTS[self.name]

    def channels(
        self, value_map: NDArray[np.uint8], hounsfield: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """The extra channels of a whole volume, stacked along a new first axis."""
        layers = self.layers(value_map.astype(np.float32), hounsfield)
        scaled = list(map(self.scaled, layers, layers))
        return np.array(scaled, np.float32).reshape(-1, *hounsfield.shape)

    # In these two, a patch may be a torch tensor.

    def layers(self, value_map: Any, hounsfield: Any) -> list[Any]:
        """The channels before any normalisation."""
        if self.name == "eq-z":
            return [value_map.clip(0, 1) * _BRIGHTEST]
        if self.name == "crop-z":
            inside = value_map.clip(0, 1)
            return [hounsfield * inside + outside * (1 - inside) for outside in (0, _BRIGHTEST)]
        return [value_map] * self.channel_count

    @property
    def is_z_scored(self) -> bool:
        return self.name.endswith("-z")

    @property
    def usual_size(self) -> float:
        """Of a value in a channel."""
        return 1 if self.is_z_scored else _BRIGHTEST

    def scaled(self, layer: Any, whole: NDArray[np.float32]) -> Any:
        """A layer, or a patch of one, z-scored over the `whole` volume if the encoding says so."""
        if not self.is_z_scored:
            return layer
        return (layer - float(whole.mean())) / max(float(whole.std()), 1e-3)
