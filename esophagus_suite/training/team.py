"""Training under torchrun: the first process does all the work, and the others help it fit."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed, nn

from esophagus_suite.errors import InputError

_LONGEST_WAIT = timedelta(days=2)  # the others idle while a cohort is prepared


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Does nothing outside torchrun."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
    # After any other error the rest may be amid a step, and torchrun has to end them.
    try:
        yield
    except InputError:
        _disband()
        raise
    _disband()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_first(value: Any = None) -> Any:
    """The first process's `value`, in every process."""
    box = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]


def help_first() -> None:
    """Run each job that the first process shares with `from_first`, until it has no more."""
    job: Callable[[], object] | None
    while job := from_first():
        job()


def averaging(network: nn.Module) -> nn.Module:
    """The network, with its gradients averaged over the processes."""
    return nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network


def _disband() -> None:
    if rank() == 0:
        from_first(None)
    distributed.destroy_process_group()
