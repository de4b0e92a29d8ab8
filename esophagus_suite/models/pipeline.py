"""From a CT to a contour: localise, segment, clean up, and return to the CT's grid."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite import PRODUCT, __version__, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.flags import Flag
from esophagus_suite.geometry.grid import (
    AIR_HU,
    Grid,
    along_patient_axes,
    average_onto,
    is_empty,
    mask_on,
    overlap,
    resample,
    upright,
)
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.models.calibre import tube_of_usual_calibre
from esophagus_suite.models.card import Card, is_target
from esophagus_suite.models.doubts import doubts, ends_within
from esophagus_suite.models.margins import check_margin, contracted
from esophagus_suite.models.model import Model
from esophagus_suite.models.orientation import check_orientation, check_trachea_is_on_top
from esophagus_suite.models.plausibility import tempered_confidence
from esophagus_suite.models.stage import LOCALISER, SEGMENTER
from esophagus_suite.models.tracking import DOUBTFUL, track, tube_in
from esophagus_suite.models.views import CONTEXT_MM, amid_tissue, box_around, whole_patient
from esophagus_suite.priors.priors import Priors
from esophagus_suite.progress import Progress, silent

_MARGIN_MM = (32.0, 32.0, 36.0)
_COURSE = (0.1, 0.15, 1.0)  # how far the organ may stray for each millimetre of height
_WORTH_A_LOOK = 0.15
_FRAGMENT_SHARE = 0.05  # of the largest piece
_SURE, _LEAST_SURE_MM = 0.8, 12.0  # a scan without the organ still yields a few faint slices
_SHORT_MM = 60.0


@dataclass(frozen=True)
class Segmentation:
    """A draft contour, and how far to trust each part of it."""

    contour: Contour
    model: str
    device: str
    runtime: str
    seconds: float
    # For an esophagus: a point on each of the network's slices, and the confidence there from
    # 0 to 1, taken before any clean-up.
    centreline_mm: NDArray[np.float64] = field(repr=False)
    confidence: NDArray[np.float64] = field(repr=False)
    # For any other structure: the Dice of the two networks, which part ways on unfamiliar scans.
    agreement: float | None = None
    ends: tuple[int, ...] = ()  # those of the centreline that are not the scan's edge

    @property
    def flags(self) -> list[Flag]:
        return doubts(self.centreline_mm, self.confidence, self.ends)


def segment(
    ct: sitk.Image,
    model: Model,
    progress: Progress = silent,
    *,
    priors: Priors | None = None,
    margin_mm: float | None = None,
    as_teacher: bool = False,
) -> Segmentation:
    """Contour the model's structure on the CT's grid, or raise `OrganNotFoundError`.

    A model of PTVs gives a CTV if `margin_mm` is the set-up margin to take off.
    """
    check_request(model.card, priors, margin_mm)
    try:
        result = _segment(ct, model, priors or Priors(), progress, as_teacher)
    except OrganNotFoundError:
        if model.card.tubular:
            check_orientation(ct, model)
        raise
    if model.card.tubular:
        check_trachea_is_on_top(ct, result.centreline_mm)
        slice_mm = model.card.stages[SEGMENTER].spacing_zyx_mm[0]
        if not anatomy.is_full_length((result.confidence >= DOUBTFUL).sum() * slice_mm):
            check_orientation(ct, model)
    return result if margin_mm is None else _as_ctv(result, margin_mm)


def check_request(card: Card, priors: Priors | None, margin_mm: float | None) -> None:
    if margin_mm is not None:
        check_margin(card, margin_mm)
    settled = (*priors.found, *priors.absent) if priors else ()
    lacking = [name for name in card.prior_encoding.values if name not in settled]
    if lacking and not card.prior_encoding.optional:
        raise InputError(
            f"this model needs priors that are missing: {', '.join(lacking)}; "
            "attach them, or declare an organ that the patient lacks absent"
        )


def _as_ctv(result: Segmentation, margin_mm: float) -> Segmentation:
    mask = contracted(result.contour.mask, margin_mm)
    if is_empty(mask):
        raise OrganNotFoundError(f"nothing is left once {margin_mm:g} mm are taken off")
    made_by = f"{result.contour.made_by}, contracted by {margin_mm:g} mm"
    ctv = replace(result.contour, mask=mask, name="CTV^AI", roi_type="CTV", made_by=made_by)
    return replace(result, contour=ctv)


def _segment(
    ct: sitk.Image, model: Model, priors: Priors, progress: Progress, as_teacher: bool
) -> Segmentation:
    started, stage = time.perf_counter(), model.card.stages[SEGMENTER]
    progress("Segmenting", 0)
    stored, ct = Grid.of(ct), along_patient_axes(ct)  # so that the axis order changes nothing
    grid, guide = _localise(ct, model, priors)
    progress("Segmenting", 0.35)
    hounsfield = average_onto(ct, grid, AIR_HU)
    value_map = priors.value_map(grid, model.card.prior_encoding.values)
    probabilities = model.probabilities(SEGMENTER, hounsfield, value_map, as_teacher=as_teacher)
    progress("Segmenting", 0.85)

    name, centreline_mm, confidence = model.card.structure, np.empty((0, 3)), np.empty(0)
    foreseen, agreement = average_onto(guide, grid), None
    if model.card.tubular:
        tube = (tube_of_usual_calibre if as_teacher else tube_in)(probabilities, foreseen, stage)
        membership, centreline_mm = tube.membership, grid.to_points(tube.path[:, ::-1])
        sure_mm = (tube.confidence >= _SURE).sum() * grid.spacing[2]
        if sure_mm < _LEAST_SURE_MM or _is_adrift(centreline_mm, Grid.of(guide)):
            raise _not_found(model)
        confidence = tempered_confidence(tube)
        if not anatomy.is_full_length(len(confidence) * grid.spacing[2]):
            name = anatomy.as_partial(name)
    else:
        membership = _without_fragments(probabilities)
        if not (drawn := membership > 0.5).any():
            raise _not_found(model)
        agreement = dice(drawn, foreseen > 0.5)
        if agreement < model.card.least_agreement:
            raise OrganNotFoundError(f"the model is too unsure of {name} in this scan to draw it")
    mask = _onto_ct(grid.image(membership), stored, tubular=model.card.tubular)
    if is_empty(mask):
        raise _not_found(model)
    progress("Segmenting", 1)

    made_by = f"{PRODUCT} {__version__}, model {model.name}, {model.device}, unreviewed"
    contour = Contour(
        mask,
        name,
        automatic=True,
        made_by=made_by,
        coded_as_esophagus=model.card.tubular,
        roi_type="CONTROL" if model.card.is_target and not is_target(name) else "",
    )
    seconds = time.perf_counter() - started
    return Segmentation(
        contour,
        model.name,
        model.device,
        model.runtime,
        seconds,
        centreline_mm,
        confidence,
        agreement,
        ends_within(mask) if model.card.tubular else (),
    )


def _is_adrift(centreline_mm: NDArray[np.float64], patient: Grid) -> bool:
    """A short piece of esophagus runs off the scan. One amid the patient is bowel or a vessel."""
    lowest, highest = centreline_mm[[0, -1], 2]
    bottom, top = patient.corners()[[0, -1], 2]
    return bool(highest - lowest < _SHORT_MM and min(lowest - bottom, top - highest) > _SHORT_MM)


def _not_found(model: Model) -> OrganNotFoundError:
    return OrganNotFoundError(f"the model finds no {model.card.structure} in this scan")


def _localise(ct: sitk.Image, model: Model, priors: Priors) -> tuple[Grid, sitk.Image]:
    """The segmenter's box, and the localiser's probabilities on the shrunken scan."""
    stage = model.card.stages[LOCALISER]
    grid, hounsfield = whole_patient(ct, stage)
    encoding = model.card.prior_encoding
    probabilities = model.probabilities(
        LOCALISER, hounsfield, priors.value_map(grid, encoding.values)
    )
    if model.card.tubular:
        probabilities *= amid_tissue(hounsfield, stage)
        indices = track(probabilities, stage, _WORTH_A_LOOK)
    else:
        indices = np.argwhere(_without_fragments(probabilities) > 0.5)
    if not len(indices):
        raise _not_found(model)
    points, margin_mm = grid.to_points(indices[:, ::-1]), np.array(CONTEXT_MM)
    if model.card.tubular and not encoding.is_z_scored:  # z-scores need the box of training
        margin_mm = np.array(_MARGIN_MM)
        # The localiser may have seen only a part: leave room for the rest at either end.
        unseen_mm = max(anatomy.LONGEST_MM - np.ptp(points[:, 2]) - margin_mm[2], 0)
        margin_mm += unseen_mm * np.array(_COURSE)
    return box_around(points, margin_mm, ct, model.card.stages[SEGMENTER]), grid.image(
        probabilities
    )


def _without_fragments(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    pieces, _ = ndimage.label(probabilities > 0.5)
    sizes = np.bincount(pieces.ravel())
    keep = sizes >= _FRAGMENT_SHARE * sizes[1:].max(initial=0)
    keep[0] = True
    return np.asarray(probabilities * keep[pieces])


def _onto_ct(membership: sitk.Image, grid: Grid, *, tubular: bool) -> sitk.Image:
    # The scan may go on for most of a slice past the network's last one.
    membership = sitk.ZeroFluxNeumannPad(membership, (0, 0, 0), (0, 0, 1))
    start, stop = overlap(grid, Grid.of(membership), margin=1)
    part, voxels = upright(resample(membership, grid.part(start, stop)) > 0.5)
    if tubular:  # a slice between two of the network's can come out in pieces
        for plane in voxels:
            if plane.any():
                pieces, _ = ndimage.label(plane)
                plane[:] = ndimage.binary_fill_holes(pieces == np.bincount(pieces[plane]).argmax())
    return grid.image(mask_on(part.image(voxels), grid))
