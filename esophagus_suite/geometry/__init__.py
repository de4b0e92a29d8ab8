"""Grids, masks and outlines. Points are LPS millimetres; arrays are indexed (z, y, x)."""
