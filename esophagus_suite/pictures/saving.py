"""A figure as a file, or as part of a page."""

from base64 import b64encode
from io import BytesIO

from matplotlib.figure import Figure


def embedded(picture: Figure | bytes) -> str:
    """A figure, or a PNG file's bytes, as the `src` of an image."""
    if isinstance(picture, Figure):
        png = BytesIO()
        picture.savefig(png, format="png", dpi=110, bbox_inches="tight", pad_inches=0.05)
        picture = png.getvalue()
    return "data:image/png;base64," + b64encode(picture).decode("ascii")
