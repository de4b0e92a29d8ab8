"""Esophagus auto-segmentation and contour checks for radiotherapy. Research software."""

__version__ = "0.2.0"
PRODUCT = "EsophagusSuite"
