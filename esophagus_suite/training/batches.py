"""Drawing training batches. Each depends on its step alone, so a resumed run sees the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from esophagus_suite.training.examples import Example, Kind
from esophagus_suite.training.painting import paint
from esophagus_suite.training.recipes import Fitting
from esophagus_suite.training.transfer import to_device
from esophagus_suite.training.warping import cut_patches, plan_cut

# Fixed shares keep a few full contours from drowning among many lesser labels.
_SHARES = {Kind.FULL: 0.38, Kind.MODEL_LABELLED: 0.46, Kind.PARTIAL: 0.1, Kind.ABSENT: 0.06}
_PAST_THE_ENDS_MM = 18
_TISSUE_HU = -500
_PRIORS_KEPT = (0, 0.6, 1)  # a third of the patches each have none, some and all of them


@dataclass(frozen=True)
class Batches:
    """Item `step` is that step's channels, labels and weights, made on `device`."""

    examples: Sequence[Example]
    fitting: Fitting
    seed: int | tuple[int, ...] = 0
    device: str = "cpu"

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        fitting, rng = self.fitting, np.random.default_rng([*np.atleast_1d(self.seed), step])
        drawn = rng.choice(len(self.examples), fitting.batch, p=self._chances)
        examples = [self.examples[index] for index in drawn.tolist()]
        cuts = [plan_cut(each, self._centre(each, rng), fitting, rng) for each in examples]
        hounsfield, label, weight, *priors = cut_patches(cuts, fitting.patch_zyx, self.device)
        if fitting.vary_anatomy:
            hounsfield = paint(hounsfield, label, fitting, rng)
        channels = torch.stack(fitting.stage.windowed(hounsfield), dim=1)
        if priors:
            encoded = self._encoded(examples, priors[0], hounsfield, rng)
            channels = torch.cat([channels, encoded], dim=1)
        return channels, label[:, None], weight[:, None]

    @cached_property
    def _chances(self) -> NDArray[np.float64]:
        kinds = [example.kind for example in self.examples]
        # A whole abdomen holds more that could be mistaken for the organ than a slab of a head.
        weights = np.array(
            [_tissue_cc(each) if each.kind == Kind.ABSENT else 1 for each in self.examples], float
        )
        for kind in set(kinds):
            alike = np.array(kinds) == kind
            weights[alike] *= _SHARES[kind] / weights[alike].sum()
        return weights / weights.sum()

    def _centre(self, example: Example, rng: np.random.Generator) -> NDArray[np.float64]:
        if not (example.organ_slices.size and rng.random() < self.fitting.near_organ_share):
            return _anywhere_in_tissue(example, rng)
        reach = _PAST_THE_ENDS_MM / example.spacing_zyx_mm[0]
        lowest = max(example.organ_slices[0] - reach, example.known_slices[0])
        highest = min(example.organ_slices[-1] + reach, example.known_slices[-1])
        height = rng.uniform(lowest, highest)
        patch_mm = np.multiply(self.fitting.patch_zyx, self.fitting.stage.spacing_zyx_mm)
        shift = rng.uniform(-0.27, 0.27, 2) * (patch_mm / example.spacing_zyx_mm)[1:]
        return np.array([height, *(example.centreline[round(height)] + shift)])

    def _encoded(
        self,
        examples: Sequence[Example],
        value_maps: Tensor,
        hounsfield: Tensor,
        rng: np.random.Generator,
    ) -> Tensor:
        encoding = self.fitting.encoding
        tables = np.tile(np.arange(256, dtype=np.float32), (len(examples), 1))
        if encoding.optional:
            tables *= rng.random(tables.shape) < rng.choice(_PRIORS_KEPT, (len(examples), 1))
        kept = to_device(tables, self.device).gather(1, value_maps.flatten(1).long())
        layers = torch.stack(encoding.layers(kept.view_as(value_maps), hounsfield), dim=1)
        if encoding.is_z_scored:
            sample = np.s_[::3, ::3, ::3]  # enough for a mean and a spread
            for patch, example, table in zip(layers, examples, tables, strict=True):
                wholes = encoding.layers(table[example.priors[sample]], example.hounsfield[sample])
                patch[:] = torch.stack(list(map(encoding.scaled, patch, wholes)))
        return layers


def _tissue_cc(example: Example) -> float:
    return float(1 + (example.hounsfield > _TISSUE_HU).sum() * example.spacing_zyx_mm.prod() / 1000)


def _anywhere_in_tissue(example: Example, rng: np.random.Generator) -> NDArray[np.float64]:
    height = rng.choice(example.known_slices)
    rows, columns = rng.integers(example.label.shape[1:], size=(8, 2)).T
    first = (example.hounsfield[height, rows, columns] > _TISSUE_HU).argmax()
    return np.array([height, rows[first], columns[first]], float)
