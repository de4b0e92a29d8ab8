"""Cutting a moved, bent and widened patch out of an example, in one interpolation."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from esophagus_suite.training.examples import WHOLE_VOXEL, Example
from esophagus_suite.training.recipes import Fitting

_MIRRORED_SHARE = 0.3
# The expert scans have thin organs; this range of widths covers those of other expert contours.
_WIDENING = (0.88, 1.5)


def smooth_noise(rng: np.random.Generator, shape: torch.Size, knots: tuple[int, ...]) -> Tensor:
    """Random fields of about unit size; `knots` is their number, then their knots along z, y, x."""
    coarse = torch.from_numpy(rng.standard_normal(knots, np.float32))
    return functional.interpolate(coarse[None], shape, mode="trilinear", align_corners=True)[0]


def cut_patch(
    example: Example, centre: NDArray[np.float64], fitting: Fitting, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Hounsfield units, label and weight around the (z, y, x) index `centre`."""
    spacing = torch.tensor(fitting.stage.spacing_zyx_mm)
    axes = [torch.arange(length) - (length - 1) / 2 for length in fitting.patch_zyx]
    offsets_mm = torch.stack(torch.meshgrid(axes, indexing="ij"), dim=-1) * spacing
    offsets_mm = offsets_mm @ torch.from_numpy(_random_affine(rng).T).float()
    if fitting.vary_anatomy:
        bend = smooth_noise(rng, offsets_mm.shape[:3], (3, 3, 4, 4)).movedim(0, -1)
        offsets_mm += bend * rng.uniform(0, 4)
    indices = offsets_mm / spacing + torch.from_numpy(centre).float()
    if fitting.vary_anatomy and example.organ_slices.size:
        indices[..., 1:] += _reshape_organ(example, indices, spacing[1:], rng) / spacing[1:]
    return _sample(example, indices)


def _random_affine(rng: np.random.Generator) -> NDArray[np.float64]:
    matrix = np.diag(np.exp(rng.uniform(-0.16, 0.16) + rng.uniform(-0.1, 0.1, 3)))
    if rng.random() < _MIRRORED_SHARE:
        matrix[2, 2] *= -1
    for first, second, spread_degrees in ((1, 2, 12), (0, 1, 7), (0, 2, 5)):
        angle = np.radians(rng.normal(0, spread_degrees))
        turn = np.eye(3)
        turn[first, first] = turn[second, second] = np.cos(angle)
        turn[first, second], turn[second, first] = -np.sin(angle), np.sin(angle)
        matrix = turn @ matrix
    return matrix


def _reshape_organ(
    example: Example, indices: Tensor, pixel_mm: Tensor, rng: np.random.Generator
) -> Tensor:
    """In-plane moves, in mm, that widen or narrow the organ and nudge it among its neighbours."""
    centreline = torch.from_numpy(example.centreline).float()
    heights = indices[..., 0].clamp(0, len(centreline) - 1)
    centres = torch.lerp(
        centreline[heights.floor().long()],
        centreline[heights.ceil().long()],
        heights.frac()[..., None],
    )
    radial_mm = (indices[..., 1:] - centres) * pixel_mm
    nearness = torch.exp(radial_mm.square().sum(-1, keepdim=True) / -(rng.uniform(14, 22) ** 2))
    widening = np.exp(rng.uniform(*np.log(_WIDENING)) + rng.normal(0, 0.12, 2))
    pull, nudge_mm = torch.tensor(np.stack([1 / widening - 1, rng.normal(0, 2, 2)])).float()
    return nearness * (radial_mm * pull + nudge_mm)


def _sample(example: Example, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    shape = torch.tensor(example.label.shape)
    start = indices.flatten(0, 2).amin(0).floor().long().clamp(torch.zeros_like(shape), shape - 1)
    stop = (indices.flatten(0, 2).amax(0).ceil().long() + 1).clamp(start + 1, shape)
    box = tuple(map(slice, start.tolist(), stop.tolist()))
    layers: list[NDArray[np.generic]] = [
        example.hounsfield[box],
        example.label[box],
        example.known[box],
    ]
    source = torch.from_numpy(np.stack(layers, dtype=np.float32))
    unit = ((indices - start + 0.5) * (2 / (stop - start)) - 1).flip(-1)
    hounsfield, label, known = functional.grid_sample(
        source[None], unit[None], padding_mode="border", align_corners=False
    )[0]
    inside = (unit.abs() <= 1).all(-1)
    return hounsfield, label / WHOLE_VOXEL, ((known > 0.9) & inside).float()
