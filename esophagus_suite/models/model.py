"""A model that is loaded and ready to run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from esophagus_suite.models.backends import Backend, choose_device, onnx_backend, torch_backend
from esophagus_suite.models.card import Card, model_folder, read_card


@dataclass(frozen=True)
class Model:
    name: str
    card: Card
    backends: dict[str, Backend]
    device: str
    runtime: str

    def probabilities(
        self,
        stage_name: str,
        hounsfield: NDArray[np.float32],
        value_map: NDArray[np.uint8] | None = None,
        *,
        as_teacher: bool = False,
    ) -> NDArray[np.float32]:
        """Run one network on a volume on its grid; as a teacher, on its mirror image too."""
        stage, run = self.card.stages[stage_name], self.backends[stage_name]
        padding = [(0, extra) for extra in -np.array(hounsfield.shape) % stage.size_multiple]
        if value_map is None:
            value_map = np.zeros(hounsfield.shape, np.uint8)
        priors = self.card.prior_encoding.channels(value_map, hounsfield)
        layers = np.stack([*stage.windowed(hounsfield), *priors], dtype=np.float32)
        channels = np.pad(layers, [(0, 0), *padding], mode="edge")
        result = expit(run(channels))
        if as_teacher:
            result = (result + expit(run(channels[..., ::-1].copy())[..., ::-1])) / 2
        return np.asarray(result[tuple(map(slice, hounsfield.shape))], np.float32)


def load_model(
    model: str | Path = "esophagus", device: str = "auto", threads: int | None = None
) -> Model:
    """Load a bundled model by name, or a model folder, for `auto`, `cpu` or `cuda`."""
    folder = model_folder(model)
    card, device = read_card(folder), choose_device(device)
    on_cpu = device == "cpu"
    backends = {
        name: onnx_backend(folder, name, card, threads)
        if on_cpu
        else torch_backend(folder, name, card, device)
        for name in card.stages
    }
    return Model(
        folder.resolve().name, card, backends, device, "onnxruntime" if on_cpu else "torch"
    )
