"""Fitting one network to prepared arrays. Needs only numpy, torch and MONAI."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from esophagus_suite.files.output import atomically
from esophagus_suite.models.network import ResidualUNet
from esophagus_suite.progress import Progress, silent
from esophagus_suite.training import team
from esophagus_suite.training.batches import Batches
from esophagus_suite.training.examples import Example
from esophagus_suite.training.recipes import Fitting

_CHECKPOINT_EVERY_S = 30
_POINTS_ON_CURVE = 100
_WARM_UP = 0.03


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    device: str = "cpu"
    curve: list[dict[str, float]] = field(default_factory=list)


def fit(
    example_files: Sequence[Path],
    checkpoint: Path,
    fitting: Fitting,
    *,
    device: str = "cpu",
    seed: int = 0,
    initial: dict[str, Tensor] | None = None,
    most_seconds: float = math.inf,
    progress: Progress = silent,
) -> tuple[ResidualUNet, History]:
    """Fit a network, going on from `checkpoint` if it exists.

    The learning rate follows whichever is further spent, the steps or `most_seconds`, so a run
    that is short of time still ends on a settled network.
    """
    torch.manual_seed(seed)
    network = ResidualUNet(fitting.stage, fitting.encoding)
    if initial is not None:
        network.load_state_dict(initial)
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    history = History()
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(saved["network"])
        history = History(**saved["history"])
        if "optimiser" not in saved:
            return network.cpu().eval(), history
        optimiser.load_state_dict(saved["optimiser"])
    history.device = device
    torch.backends.cudnn.benchmark = True  # every batch has one shape

    examples = [Example.load(path) for path in example_files]
    batches = Batches(examples, fitting, (seed, team.rank()), device)
    learner = team.averaging(network)

    def spent() -> float:
        return max(history.steps / fitting.steps, history.seconds / most_seconds)

    started, saved_at, recent = time.monotonic() - history.seconds, history.seconds, []
    while spent() < 1:
        optimiser.param_groups[0]["lr"] = fitting.learning_rate * _schedule(spent())
        recent.append(_step(learner, optimiser, *batches[history.steps]))
        history.steps += 1
        history.seconds = team.from_first(time.monotonic() - started)  # so that all stop together
        if spent() * _POINTS_ON_CURVE >= len(history.curve) + 1:
            loss, dice = torch.stack(recent).mean(0).tolist()
            history.curve.append({"step": history.steps, "loss": loss, "patch_dice": dice})
            recent.clear()
        if team.rank() == 0 and (spent() >= 1 or history.seconds - saved_at >= _CHECKPOINT_EVERY_S):
            _save(checkpoint, network, optimiser if spent() < 1 else None, history)
            saved_at = history.seconds
        progress("Fitting", min(spent(), 1))
    torch.backends.cudnn.benchmark = False
    return network.cpu().eval(), history


def _schedule(spent: float) -> float:
    return min(0.05 + spent / _WARM_UP, 1, (1 - spent) / 0.7)


def _step(
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    channels: Tensor,
    labels: Tensor,
    weights: Tensor,
) -> Tensor:
    """One update; gives its loss and soft Dice."""
    device = channels.device.type
    with torch.autocast(device, torch.bfloat16, enabled=_has_bfloat16(device)):
        logits = network(channels.contiguous(memory_format=torch.channels_last_3d))
    loss, dice = masked_loss(logits.float(), labels, weights)
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
    optimiser.step()
    return torch.stack([loss, dice]).detach()


def masked_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Cross-entropy plus Dice loss, and the soft Dice, where the label is known."""
    entropy = functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
    predicted, wanted = torch.sigmoid(logits) * weights, labels * weights
    dice = (2 * (predicted * wanted).sum() + 1) / (predicted.sum() + wanted.sum() + 1)
    # The organ is a few voxels in a hundred; unscaled, Dice alone would decide.
    return 5 * entropy / weights.sum().clamp(min=1) + 1 - dice, dice


@cache
def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def _save(
    path: Path, network: ResidualUNet, optimiser: torch.optim.Optimizer | None, history: History
) -> None:
    """A finished run needs no optimiser, which is two thirds of the file."""
    state = {"network": network.state_dict(), "history": asdict(history)}
    if optimiser:
        state["optimiser"] = optimiser.state_dict()
    with atomically(path) as draft:
        torch.save(state, draft)
