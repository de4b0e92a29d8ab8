"""Running a network. A back end is one function from channels to logits."""

import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from esophagus_suite.errors import InputError
from esophagus_suite.models.card import Card

type Backend = Callable[[NDArray[np.float32]], NDArray[np.float32]]


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "monai", "safetensors")))


def check_can_train() -> None:
    if not (has_torch() and find_spec("onnxscript")):
        raise InputError("training needs torch and MONAI: pip install '.[train]' in the checkout")


def choose_device(wanted: str) -> str:
    """`cpu` or `cuda`, for `auto` too."""
    if wanted not in ("auto", "cpu", "cuda"):
        raise InputError(f"unknown device {wanted!r}; choose auto, cpu or cuda")
    # Importing torch takes seconds, so `auto` only asks it where a driver is installed.
    if wanted == "cpu" or (wanted == "auto" and not (shutil.which("nvidia-smi") and has_torch())):
        return "cpu"
    if not has_torch():
        raise InputError("running on a GPU needs torch and MONAI, which are not installed")
    try:
        import torch

        usable = torch.cuda.is_available()
    except (ImportError, OSError):  # its CUDA libraries did not load
        usable = False
    if usable:
        return "cuda"
    if wanted == "cuda":
        raise InputError("torch finds no usable CUDA GPU")
    return "cpu"


def onnx_backend(folder: Path, name: str, card: Card, threads: int | None = None) -> Backend:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    # Idle threads would otherwise spin while the next step resamples.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    path = folder / f"{name}.onnx"
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{path} is missing or damaged") from error
    inputs = len(card.stages[name].windows_hu) + card.prior_encoding.channel_count
    if session.get_inputs()[0].shape[1] != inputs:
        raise InputError(f"{path} is not the network that its model describes")
    return lambda channels: session.run(None, {"channels": channels[None]})[0][0, 0]


def torch_backend(folder: Path, name: str, card: Card, device: str) -> Backend:
    import torch

    from esophagus_suite.models.weights import load_network

    network = load_network(folder, name, card).to(device)

    def run(channels: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.inference_mode():
            logits = network(torch.from_numpy(channels[None]).to(device))
        return np.asarray(logits[0, 0].cpu().numpy())

    return run
