"""What the Slicer modules share. Nothing else in the library imports Slicer."""
