"""Segmenting on the GPU where that works, and on the CPU where it does not."""

from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.errors import InputError
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import Segmentation, segment
from esophagus_suite.progress import Progress, silent


def segment_with_fallback(
    ct: sitk.Image, model: str | Path, device: str, progress: Progress = silent
) -> Segmentation:
    """Like `segment`; if the GPU is full or unusable, the contour's notes say that the CPU ran."""
    notes: tuple[str, ...] = ()
    try:
        if choose_device(device) == "cuda":
            return segment(ct, load_model(model, "cuda"), progress)
    except (InputError, ImportError, RuntimeError) as error:  # torch's errors are RuntimeErrors
        cause = str(error).partition("\n")[0].partition(". ")[0]
        notes = (f"The GPU could not be used ({cause}), so the CPU did the work.",)
    result = segment(ct, load_model(model, "cpu"), progress)
    return replace(result, contour=replace(result.contour, notes=notes))
