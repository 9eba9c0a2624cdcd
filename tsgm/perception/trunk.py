"""The convolutional trunk, started from weights that have seen real photographs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 8
"""Pixels per cell of the fine feature map."""
COARSEST = 32
"""Panoramas are resized to a multiple of this many columns, and wrapped by half of it at each end."""


class Trunk(nn.Module):
    """A timm network cut after stage `depth`, which sees across the panorama's seam."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, depth: int, pretrained: bool) -> None:
        import timm  # Late, since it takes as long to import as torch does.

        super().__init__()
        network: Any = timm.create_model(name, pretrained=pretrained)
        self.stages = sorted({2, depth})
        self.fine_channels, self.coarse_channels = (network.feature_info[stage]["num_chs"] for stage in (2, depth))
        network.prune_intermediate_layers(self.stages, prune_head=True)
        self.network = network.to(memory_format=torch.channels_last)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, 255 * torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1))

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """(B, rows, columns, 3) uint8 -> the stride-8 map and the deepest one, each once round the circle."""
        width = -(-rgb.shape[2] // COARSEST) * COARSEST
        image = functional.interpolate(rgb.float().permute(0, 3, 1, 2), (rgb.shape[1], width), mode="bilinear")
        image = wrap((image - self.mean) / self.deviation, COARSEST // 2).contiguous(memory_format=torch.channels_last)
        maps = self.network.forward_intermediates(image, self.stages, stop_early=True, intermediates_only=True)
        return _unwrap(maps[0], width), _unwrap(maps[-1], width)


def wrap(image: Tensor, columns: int) -> Tensor:
    """Continue a (B, C, rows, columns) panorama past both ends."""
    return torch.cat([image[..., -columns:], image, image[..., :columns]], 3)


def _unwrap(features: Tensor, width: int) -> Tensor:
    kept = features.shape[3] * width // (width + COARSEST)
    first = (features.shape[3] - kept) // 2
    return features[..., first : first + kept]


class RingConv2d(nn.Conv2d):
    """A convolution that pads columns round the circle and rows with zeros."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=(1, 0), groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(wrap(input, 1))
