"""How well two contours agree."""
