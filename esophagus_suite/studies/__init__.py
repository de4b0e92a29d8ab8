"""The papers' comparisons of models that differ in one thing."""
