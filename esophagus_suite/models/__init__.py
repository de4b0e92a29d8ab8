"""Trained models: what is stored, and how it turns a CT into a contour."""
