"""Recognising a scan again without keeping anything that names its patient."""

from hashlib import sha256

import numpy as np
import SimpleITK as sitk

from esophagus_suite.geometry.grid import along_patient_axes


def scan_digest(ct: sitk.Image) -> str:
    """The same for one scan in any format and axis order, and after any anonymiser."""
    upright = along_patient_axes(ct)
    sample = sitk.GetArrayViewFromImage(upright)[::3, ::3, ::3]
    return sha256(np.rint(sample).astype("<i2").tobytes()).hexdigest()[:16]
