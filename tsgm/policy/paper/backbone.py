"""The trainable network that sees the view and the goal."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.resnet import BasicBlock

from tsgm.policy.layers import mlp, sinusoids
from tsgm.policy.paper.digest import Sight, unpack_image
from tsgm.policy.paper.sizes import OBJECT_SIZE

STRIDE = 4
"""Pixels per cell of the map that detections are read from."""
GRID = 7
"""Points along each side of a box."""
CPU_CHUNK = 8
"""Panoramas whose early feature maps fit in a CPU's cache together."""


class Backbone(nn.Module):
    """A half-width GroupNorm ResNet-18 on RGB-D."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(4, 32, 7, 2, 3, bias=False), _group_norm(32)
        self.early, self.middle = _stage(32, 32), _stage(32, 64)
        compress = nn.Conv2d(256, 32, 3, padding=1, bias=False), nn.GroupNorm(1, 32), nn.ReLU()
        stages = _stage(64, 128), _stage(128, 256)
        self.late = nn.Sequential(*stages, *compress, nn.AdaptiveAvgPool2d((2, 8)), nn.Flatten())
        self.region = mlp(32 * GRID**2, 64, OBJECT_SIZE)
        self.with_category = mlp(2 * OBJECT_SIZE, OBJECT_SIZE, OBJECT_SIZE)

    def forward(self, sight: Sight) -> tuple[Tensor, Tensor]:
        """The panorama (B, SIZE) and each detection (B, K, OBJECT_SIZE)."""
        size = CPU_CHUNK if sight.image.is_cpu else len(sight.image)
        early = map(self._look, sight.image.split(size), sight.boxes.split(size))
        maps, looks = map(torch.cat, zip(*early, strict=True))
        return self.late(maps), self.with_category(torch.cat([looks, sinusoids(sight.categories, OBJECT_SIZE)], 2))

    def _look(self, image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        # The stem's convolution and pooling are fastest with channels last, and GroupNorm with channels first.
        stem = self.stem_norm(self.stem(unpack_image(image)).contiguous())
        pooled = functional.max_pool2d(stem.contiguous(memory_format=torch.channels_last), 3, 2, 1)
        features = self.early(pooled.contiguous().relu())  # After pooling there is a quarter as much to rectify.
        return self.middle(features), self.region(sample_boxes(features, boxes / STRIDE).flatten(2))


def sample_boxes(features: Tensor, boxes: Tensor) -> Tensor:
    """RoIAlign on a ring: a (B, C, h, w) map and (B, K, 4) boxes in cells -> (B, K, GRID, GRID, C).

    Bilinear sampling on a grid is one matrix product along each axis.
    """
    count, channels, rows, columns = features.shape
    shares = (torch.arange(GRID, device=boxes.device)[:, None] + 0.5) / GRID
    x, y = (torch.lerp(boxes[:, :, None, :2], boxes[:, :, None, 2:], shares) - 0.5).split(1, 3)
    down = y.clamp(0, rows - 1) - torch.arange(rows, device=boxes.device)
    across = (x - torch.arange(columns, device=boxes.device) + 1) % columns - 1
    down, across = ((1 - offsets.abs()).relu() for offsets in (down, across))
    lines = across.flatten(1, 2) @ features.flatten(1, 2).mT
    return (down @ lines.view(count, -1, GRID * channels, rows).mT).unflatten(3, (GRID, channels))


def _group_norm(channels: int) -> nn.Module:
    return nn.GroupNorm(16, channels)


def _stage(inputs: int, outputs: int) -> nn.Sequential:
    stride = outputs // inputs
    skip = (
        nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), _group_norm(outputs)) if stride > 1 else None
    )
    first = BasicBlock(inputs, outputs, stride, skip, norm_layer=_group_norm)
    return nn.Sequential(first, BasicBlock(outputs, outputs, norm_layer=_group_norm))
