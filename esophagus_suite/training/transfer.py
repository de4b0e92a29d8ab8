"""Sending arrays to the training device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def to_device(values: NDArray[np.generic], device: str | torch.device) -> Tensor:
    """Pinned first, or the host would wait until the GPU had done all that is queued."""
    on_host = torch.from_numpy(values)
    return on_host if str(device) == "cpu" else on_host.pin_memory().to(device, non_blocking=True)
