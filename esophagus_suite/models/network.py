"""The 3D residual U-Net."""

import torch
from monai.networks.blocks.dynunet_block import UnetResBlock
from torch import nn

from esophagus_suite.models.stage import Stage, Zyx
from esophagus_suite.priors.encoding import Encoding


def _block(inputs: int, outputs: int, stride: Zyx = (1, 1, 1), depth: int = 3) -> nn.Module:
    relu = ("relu", {"inplace": True})
    return UnetResBlock(3, inputs, outputs, (depth, 3, 3), stride, "batch", relu)


class ResidualUNet(nn.Module):
    """Maps windowed CT to one logit a voxel.

    The first block already halves the pixels and the last layer restores them: features at full
    resolution would take more than half of a CPU's time.
    """

    def __init__(self, stage: Stage, encoding: Encoding) -> None:
        super().__init__()
        top, *lower = stage.strides_zyx
        levels = list(zip(stage.features, stage.features[1:], lower, strict=False))
        # Values up to 255 would drown the CT, and so would the optimiser's jitter on their weights.
        gains = [1.0] * len(stage.windows_hu) + [1 / encoding.usual_size] * encoding.channel_count
        self.inputs = len(gains)
        self.gains = nn.Buffer(torch.tensor(gains).view(1, -1, 1, 1, 1), persistent=False)
        first = _block(self.inputs, stage.features[0], top, depth=2 * top[0] - 1)
        self.down = nn.ModuleList([first, *(_block(*level) for level in levels)])
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose3d(coarse, fine, stride, stride, bias=False)
            for fine, coarse, stride in reversed(levels)
        )
        self.up = nn.ModuleList(_block(fine, fine) for fine, _, _ in reversed(levels))
        z, y, x = top
        self.head = nn.ConvTranspose3d(
            stage.features[0], 1, (3 * z - 2, 3 * y - 2, 3 * x - 2), top, (z - 1, y - 1, x - 1)
        )
        self.head.bias = nn.Parameter(torch.tensor([-4.0]))  # nearly every voxel is background

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        values, skips = values * self.gains, []
        for block in self.down:
            values = block(values)
            skips.append(values)
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[-2::-1], strict=True):
            values = block(enlarge(values) + skip)
        logits: torch.Tensor = self.head(values)
        return logits
