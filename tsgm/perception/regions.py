"""What IDNet needs from a detector, and the built-in detector as it gives that for ordinary photos."""

from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch, take
from tsgm.perception.detector import Detections, Detector


@dataclass
class Regions(Batch):
    """R cells or regions of interest a photo, before any is suppressed."""

    boxes: Tensor
    """(B, R, categories, 4) xyxy pixels. There is no column for the background."""
    probabilities: Tensor
    """(B, R, categories)."""
    hints: Tensor
    """(B, R, H) the vector from which those two were read."""
    fine: Tensor
    """(B, C, rows / 4, columns / 4) the backbone's map."""

    def candidates(self, count: int, min_score: float, per_region: int | None = None) -> tuple[Detections, Tensor]:
        """The `count` likeliest pairs of a region and one of its `per_region` best categories, and their regions."""
        categories = self.probabilities.shape[2]
        per_region = min(per_region or categories, categories)
        scores, choices = (tensor.flatten(1) for tensor in self.probabilities.topk(per_region))
        scores, pairs = scores.topk(min(count, scores.shape[1]))
        regions, choices = pairs // per_region, take(choices, pairs)
        boxes = take(self.boxes.detach().flatten(1, 2), regions * categories + choices)
        return Detections(boxes, choices, scores * (scores >= min_score)), regions


class CellRegions(nn.Module):
    """The agent's detection head, on a timm ResNet's maps of stride 8 and 16."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, trunk: str, channels: int, shape: tuple[int, int], categories: int, pretrained: bool) -> None:
        super().__init__()
        network: Any = timm.create_model(trunk, pretrained, features_only=True, out_indices=(1, 2, 3))
        self.trunk = network
        self.fine_channels, middle, coarse = network.feature_info.channels()
        self.hint_size = channels
        if pretrained:  # As in Faster R-CNN. It saves a third of the time.
            for name in ("conv1", "bn1", "layer1"):
                network[name].requires_grad_(False)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, 255 * torch.tensor(network.pretrained_cfg[key]))
        self.from_middle, self.from_coarse = nn.Conv2d(middle, channels, 1), nn.Conv2d(coarse, channels, 1)
        self.merge = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())
        for _ in range(2):
            self.merge.extend([nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()])
        self.detector = Detector(channels, shape, categories, is_panorama=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, rgb: Tensor) -> Regions:
        """(B, rows, columns, 3) uint8."""
        return self.read(rgb)[0]

    def read(self, rgb: Tensor) -> tuple[Regions, Tensor, Tensor]:
        """With what the losses need too: the logits (B, cells, categories) and the cells' centres (cells, 2)."""
        fine, middle, coarse = self.trunk(((rgb - self.mean) / self.deviation).permute(0, 3, 1, 2))
        context = functional.interpolate(self.from_coarse(coarse), middle.shape[2:])
        features = self.merge(self.from_middle(middle) + context).float()
        with torch.autocast(rgb.device.type, enabled=False):  # Boxes need every bit of float32.
            logits, boxes = self.detector(features)
        regions = Regions(boxes[:, :, None].expand(*logits.shape, 4), logits.sigmoid(), features.flatten(2).mT, fine)
        return regions, logits, self.detector.cell_centres(features)
