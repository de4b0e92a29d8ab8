from optional import collector_needing

from esophagus_suite.models.backends import has_torch

pytest_pycollect_makemodule = collector_needing(
    has_torch(), "training and the GPU path need torch: make dev"
)
