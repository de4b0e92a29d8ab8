"""A network's weights on disk, in two formats that run no code when loaded."""

import logging
import warnings
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from esophagus_suite.errors import InputError
from esophagus_suite.models.card import Card
from esophagus_suite.models.network import ResidualUNet
from esophagus_suite.models.stage import Stage


def load_network(folder: Path, name: str, card: Card) -> ResidualUNet:
    network = ResidualUNet(card.stages[name], card.prior_encoding)
    path = folder / f"{name}.safetensors"
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} is missing or damaged") from error
    return network.eval()


def save_network(network: ResidualUNet, folder: Path, name: str, card: Card) -> None:
    weights = {key: tensor.contiguous() for key, tensor in network.state_dict().items()}
    (folder / f"{name}.safetensors").write_bytes(save(weights))
    _export_onnx(load_network(folder, name, card), card.stages[name], folder / f"{name}.onnx")


def _export_onnx(network: ResidualUNet, stage: Stage, path: Path) -> None:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    example = torch.zeros(1, network.inputs, *(stage.size_multiple * (3, 4, 5)).tolist())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["channels"],
            output_names=["logits"],
            dynamic_shapes=(dict.fromkeys((2, 3, 4), torch.export.Dim.AUTO),),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces name the trainer's folders
    program.save(path, external_data=False)
