"""Anatomical priors: other structures, given to a network as extra channels."""
