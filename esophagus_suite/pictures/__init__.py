"""Figures, for files and for reports."""
