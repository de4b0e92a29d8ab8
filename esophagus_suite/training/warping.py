"""Cutting a moved, bent and widened patch out of an example, in one interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from esophagus_suite.models.stage import Zyx
from esophagus_suite.training.examples import WHOLE_VOXEL, Example
from esophagus_suite.training.recipes import Fitting
from esophagus_suite.training.transfer import to_device

_MIRRORED_SHARE = 0.3
# The expert scans have thin organs; this range of widths covers those of other expert contours.
_WIDENING = (0.88, 1.5)
_WIDTH_SPREAD, _NUDGE_MM, _BEND_MM = 0.12, 2.0, 4.0
_SHEAR_SPREAD = 0.22  # the organ may lie beside the trachea as well as behind it
_LATTICE_STEP_ZYX = (1.5, 4, 4)  # voxels; the warp is smooth, so it is worked out only this often


@dataclass(frozen=True)
class Cut:
    """All that the device needs to make one patch."""

    layers: NDArray[np.int16]  # the part of the example that the patch touches
    lattice: NDArray[np.float32]  # x, y and z of some of the patch's voxels, from -1 to 1 in that


def plan_cut(
    example: Example, centre: NDArray[np.float64], fitting: Fitting, rng: np.random.Generator
) -> Cut:
    """A random cut around the (z, y, x) index `centre`."""
    indices = _lattice(example, centre, fitting, rng)
    shape, corners = np.array(example.label.shape), indices.reshape(3, -1)
    start = np.floor(corners.min(axis=1)).clip(0, shape - 1).astype(int)
    stop = (np.ceil(corners.max(axis=1)) + 1).clip(start + 1, shape).astype(int)
    box = tuple(map(slice, start.tolist(), stop.tolist()))
    unit = ((indices.T - start + 0.5) * (2 / (stop - start)) - 1).T[::-1]
    layers = example.hounsfield, example.label, example.known, example.priors
    return Cut(np.stack([each[box] for each in layers if each.size]), unit.astype(np.float32))


def cut_patches(cuts: Sequence[Cut], patch_zyx: Zyx, device: str) -> list[Tensor]:
    """The patches' Hounsfield units, labels, weights and any priors' values."""
    lattices = to_device(np.stack([cut.lattice for cut in cuts]), device)
    sources = [to_device(cut.layers[None], device) for cut in cuts]
    places = functional.interpolate(lattices, patch_zyx, mode="trilinear", align_corners=True)
    places = places.movedim(1, -1)

    def sampled(layers: slice, mode: str) -> tuple[Tensor, ...]:
        patches = [
            functional.grid_sample(source[:, layers].float(), place[None], mode, "border", False)
            for source, place in zip(sources, places, strict=True)
        ]
        return torch.cat(patches).unbind(1)

    hounsfield, label, known = sampled(slice(3), "bilinear")
    weight = (known > 0.9) & (places.abs() <= 1).all(-1)
    priors = sampled(slice(3, None), "nearest") if len(cuts[0].layers) > 3 else ()
    return [hounsfield, label / WHOLE_VOXEL, weight.float(), *priors]


def _lattice(
    example: Example, centre: NDArray[np.float64], fitting: Fitting, rng: np.random.Generator
) -> NDArray[np.float64]:
    """The example's z, y and x index at each of a coarse lattice of the patch's voxels."""
    axes = [
        np.linspace(-0.5, 0.5, int(length / step) + 2) * (length - 1) * mm
        for length, step, mm in zip(
            fitting.patch_zyx, _LATTICE_STEP_ZYX, fitting.stage.spacing_zyx_mm, strict=True
        )
    ]
    offsets_mm = np.tensordot(_random_affine(rng), np.meshgrid(*axes, indexing="ij"), axes=1)
    if fitting.vary_anatomy and fitting.tubular:
        offsets_mm[2] += offsets_mm[1] * rng.normal(0, _SHEAR_SPREAD)
    if fitting.vary_anatomy:
        bend = _smooth_noise(rng, (3, 3, 4, 4), offsets_mm.shape[1:])
        offsets_mm += bend * rng.uniform(0, _BEND_MM)
    spacing = _per_axis(example.spacing_zyx_mm)
    indices = offsets_mm / spacing + _per_axis(centre)
    if fitting.vary_anatomy and fitting.tubular and example.organ_slices.size:
        indices[1:] += _reshape_organ(example, indices, rng) / spacing[1:]
    return indices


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
    example: Example, indices: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float64]:
    """In-plane moves, in mm, that widen or narrow the organ and nudge it among its neighbours."""
    heights = np.arange(len(example.centreline))
    centres = np.array([np.interp(indices[0], heights, each) for each in example.centreline.T])
    radial_mm = (indices[1:] - centres) * _per_axis(example.spacing_zyx_mm[1:])
    nearness = np.exp(np.square(radial_mm).sum(axis=0) / -(rng.uniform(14, 22) ** 2))
    along = _smooth_noise(rng, (4, 3, 1, 1), (indices.shape[1], 1, 1))
    widening = np.exp(rng.uniform(*np.log(_WIDENING)) + along[:2] * _WIDTH_SPREAD)
    return nearness * (radial_mm * (1 / widening - 1) + along[2:] * _NUDGE_MM)


def _smooth_noise(
    rng: np.random.Generator, knots: tuple[int, ...], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Random fields of about unit size; `knots` is their number, then their knots along z, y, x."""
    coarse = torch.from_numpy(rng.standard_normal(knots, np.float32))[None]
    return functional.interpolate(coarse, shape, mode="trilinear", align_corners=True)[0].numpy()


def _per_axis(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values.reshape(-1, 1, 1, 1)
