"""How good one contour is, and how to mend it."""
