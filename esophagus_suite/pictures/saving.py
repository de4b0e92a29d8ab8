"""A figure as a file, or as part of a page."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from esophagus_suite.files.output import atomically

_DPI = 110


def save_picture(figure: Figure, path: Path) -> None:
    with atomically(path) as draft:
        figure.savefig(draft, dpi=_DPI)


def embedded(figure: Figure) -> str:
    """A figure as the `src` of an image."""
    png = BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, bbox_inches="tight", pad_inches=0.05)
    return "data:image/png;base64," + b64encode(png.getvalue()).decode("ascii")
