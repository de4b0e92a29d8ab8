"""Segmenting on the GPU where that works, and on the CPU where it does not."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.errors import InputError
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import model_folder, read_card
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import Segmentation, check_request, segment
from esophagus_suite.priors.priors import Priors
from esophagus_suite.progress import Progress, silent

# No GPU, a torch and a MONAI that do not load together, and CUDA's own errors.
_GPU_FAILURES = (InputError, ImportError, AttributeError, OSError, RuntimeError)


def segment_with_fallback(
    ct: sitk.Image,
    model: str | Path,
    device: str,
    progress: Progress = silent,
    *,
    priors: Priors | None = None,
    margin_mm: float | None = None,
) -> Segmentation:
    """Like `segment`; if the GPU is full or unusable, the contour's notes say that the CPU ran."""
    check_request(read_card(model_folder(model)), priors, margin_mm)
    run = partial(segment, ct, progress=progress, priors=priors, margin_mm=margin_mm)
    notes: tuple[str, ...] = ()
    try:
        if choose_device(device) == "cuda":
            return run(load_model(model, "cuda"))
    except _GPU_FAILURES as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        notes = (f"The GPU could not be used ({cause}), so the CPU did the work.",)
    result = run(load_model(model, "cpu"))
    return replace(result, contour=replace(result.contour, notes=notes))
