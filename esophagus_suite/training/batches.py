"""Drawing training batches. Each depends on its step alone, so a resumed run sees the same."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from esophagus_suite.training.examples import Example, Kind
from esophagus_suite.training.painting import Painter
from esophagus_suite.training.recipes import Fitting
from esophagus_suite.training.warping import cut_patch

# Fixed shares keep a few full contours from drowning among many lesser labels.
_SHARES = {Kind.FULL: 0.38, Kind.MODEL_LABELLED: 0.46, Kind.PARTIAL: 0.1, Kind.ABSENT: 0.06}
_PAST_THE_ENDS_MM = 18
_TISSUE_HU = -500

type Batch = tuple[Tensor, Tensor, Tensor]


class Batches(Dataset[Batch]):
    """Item `step` is that step's channels, labels and weights."""

    def __init__(self, examples: Sequence[Example], fitting: Fitting, seed: int) -> None:
        self._examples, self._fitting, self._seed = examples, fitting, seed
        kinds = [example.kind for example in examples]
        weights = np.array([_SHARES[kind] / kinds.count(kind) for kind in kinds])
        self._chances = weights / weights.sum()

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        patches = [self._patch(rng) for _ in range(self._fitting.batch)]
        channels, labels, weights = map(torch.stack, zip(*patches, strict=True))
        return channels, labels, weights

    def _patch(self, rng: np.random.Generator) -> Batch:
        example = self._examples[rng.choice(len(self._examples), p=self._chances)]
        stage = self._fitting.stage
        if example.organ_slices.size and rng.random() < self._fitting.near_organ_share:
            centre = self._near_organ(example, rng)
        else:
            centre = _anywhere_in_tissue(example, rng)
        hounsfield, label, weight = cut_patch(example, centre, self._fitting, rng)
        if self._fitting.vary_anatomy:
            hounsfield = Painter(label, stage.spacing_zyx_mm, rng).paint(hounsfield)
        return torch.from_numpy(stage.channels(hounsfield.numpy())), label[None], weight[None]

    def _near_organ(self, example: Example, rng: np.random.Generator) -> NDArray[np.float64]:
        reach = _PAST_THE_ENDS_MM / self._fitting.stage.spacing_zyx_mm[0]
        lowest = max(example.organ_slices[0] - reach, example.known_slices[0])
        highest = min(example.organ_slices[-1] + reach, example.known_slices[-1])
        height = rng.uniform(lowest, highest)
        shift = rng.uniform(-0.27, 0.27, 2) * self._fitting.patch_zyx[1:]
        return np.array([height, *(example.centreline[round(height)] + shift)])


def _anywhere_in_tissue(example: Example, rng: np.random.Generator) -> NDArray[np.float64]:
    height = rng.choice(example.known_slices)
    rows, columns = rng.integers(example.label.shape[1:], size=(8, 2)).T
    first = (example.hounsfield[height, rows, columns] > _TISSUE_HU).argmax()
    return np.array([height, rows[first], columns[first]], float)
