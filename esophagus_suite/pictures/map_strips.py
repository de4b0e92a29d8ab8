"""A case's roughness maps as a PNG of a kilobyte or two, for a list of thousands."""

from io import BytesIO

import numpy as np
from PIL import Image

from esophagus_suite.flags import Level
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.quality.roughness import MAP_COLOURS, MAP_RANGE

_SHADES = 14
_INSIDE, _FAULT = _SHADES, _SHADES + 1
_MARKS_MM = 4
_PALETTE = np.vstack(
    [
        np.transpose(
            [
                np.interp(np.linspace(0, 1, _SHADES), np.linspace(0, 1, len(channel)), channel)
                for channel in np.transpose(MAP_COLOURS)
            ]
        ),
        (0.2, 0.2, 0.26),
        (0.2, 0.9, 1.0),
    ]
)


def map_strip(assessment: Assessment) -> bytes:
    """The coronal map over the sagittal, a pixel a millimetre, head to the left, faults marked."""
    maps, bands = assessment.maps, []
    x_mm, y_mm, z_mm = maps.grid.spacing
    drawn = np.flatnonzero(maps.coronal.silhouette.any(axis=1))
    heights = np.arange(drawn[-1] + 1.5, drawn[0] - 1.5, -1 / z_mm)[1:]
    for view, pixel_mm in ((maps.coronal, x_mm), (maps.sagittal, y_mm)):
        shades = np.rint(np.interp(view.curvature, MAP_RANGE, (0, _SHADES - 1)))
        shades[view.silhouette & (shades == 0)] = _INSIDE
        across = np.arange(0, shades.shape[1] - 1, 1 / pixel_mm)
        bands.append(shades[np.ix_(np.rint(heights).astype(int), np.rint(across).astype(int))].T)
    marks, patient_z = np.zeros((_MARKS_MM, len(heights))), maps.grid.origin[2] + heights * z_mm
    for flag in assessment.flags:
        if flag.level == Level.FAULT:
            low, high = flag.z_range_mm
            marks[:, (patient_z >= low - z_mm / 2) & (patient_z <= high + z_mm / 2)] = _FAULT
    picture = Image.fromarray(np.vstack([*bands, marks]).astype(np.uint8))
    picture.putpalette(np.rint(_PALETTE * 255).astype(np.uint8).tobytes())
    png = BytesIO()
    picture.save(png, "png")
    return png.getvalue()
