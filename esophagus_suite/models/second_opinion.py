"""Checking an esophagus against its CT, and against a model's contour of it."""

import SimpleITK as sitk

from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.models.model import Model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.quality.assessment import Assessment, assess


def assess_against(model: Model, contour: Contour, ct: sitk.Image) -> Assessment:
    if not model.card.tubular:
        raise InputError(f"the model {model.name} draws {model.card.structure}, not an esophagus")
    try:
        return assess(contour, ct, segment(ct, model).contour.mask)
    except OrganNotFoundError:
        note = "The model finds no esophagus in this CT, so the contour was not checked against it."
        return assess(contour.noting(note), ct)
