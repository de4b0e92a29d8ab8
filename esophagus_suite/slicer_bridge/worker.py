"""The process that segments for Slicer. It imports no Slicer, and speaks through a folder."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.fallback import segment_with_fallback
from esophagus_suite.models.pipeline import Segmentation

CT, PROGRESS, RESULT = "ct.nrrd", "progress.txt", "result.json"
_MASK = "mask.nrrd"
_ERRORS = {kind.__name__: kind for kind in (InputError, OrganNotFoundError)}


def main(folder_name: str, model: str, device: str) -> None:
    folder = Path(folder_name)
    with (folder / PROGRESS).open("a", encoding="ascii", buffering=1) as log:
        try:
            ct = read_ct(folder / CT).image
            result = segment_with_fallback(ct, model, device, lambda _, done: print(done, file=log))
        except (InputError, OrganNotFoundError) as error:
            kind = InputError if isinstance(error, InputError) else OrganNotFoundError
            answer: dict[str, object] = {"error": kind.__name__, "message": str(error)}
        else:
            sitk.WriteImage(result.contour.mask, folder / _MASK)
            answer = _fields_of(result, "contour") | {"contour": _fields_of(result.contour, "mask")}
    (folder / RESULT).write_text(json.dumps(answer, default=np.ndarray.tolist), encoding="ascii")


def _fields_of(value: Contour | Segmentation, left_out: str) -> dict[str, object]:
    return {each.name: getattr(value, each.name) for each in fields(value) if each.name != left_out}


def read_result(folder: Path) -> Segmentation:
    """What `main` found, or the error that it met."""
    answer = json.loads((folder / RESULT).read_bytes())
    if "error" in answer:
        raise _ERRORS[answer["error"]](answer["message"])
    about: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in answer["contour"].items()
    }
    arrays = {key: np.array(value) for key, value in answer.items() if isinstance(value, list)}
    return Segmentation(
        **answer | arrays | {"contour": Contour(sitk.ReadImage(folder / _MASK), **about)}
    )
