"""The segmenter: what each pixel of the thumbnail shows, judged from its shape as much as from its colour."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.categories import CATEGORIES
from tsgm.core.kernels import kernel, launch
from tsgm.perception.panorama import THUMBNAIL, Panorama
from tsgm.perception.trunk import wrap

BACKGROUND = len(CATEGORIES)
"""The class of whatever is in no category."""
SHAPE = 4 * THUMBNAIL[0], 2 * THUMBNAIL[1]
"""To which a panorama is resized."""
SEAM = 8
"""Columns by which it is continued past each end."""
CUES, WIDTHS = 8, (16, 40, 64, 96)


class Segmenter(nn.Module):
    """A small U-Net on colour and on cues from depth, joined at stride 8 by the frozen trunk's features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = WIDTHS
        self.to_quarter = nn.Sequential(_layer(CUES, half, 4, 2), _layer(half, quarter, 4, 2), _Residual(quarter))
        self.to_eighth, self.from_trunk = _layer(quarter, eighth, 3, 2), nn.Conv2d(channels, eighth, 1)
        self.at_eighth = _Residual(eighth)
        self.to_sixteenth = nn.Sequential(_layer(eighth, sixteenth, 3, 2), _Residual(sixteenth), _Residual(sixteenth))
        self.rises = nn.ModuleList([nn.Conv2d(sixteenth, eighth, 1), nn.Conv2d(eighth, quarter, 1)])
        self.merges = nn.ModuleList([_Residual(eighth), _Residual(quarter)])
        self.classify = nn.Conv2d(quarter, 2 * (BACKGROUND + 1), 1)
        with torch.no_grad():
            cast(Tensor, self.classify.bias).view(2, -1)[:, BACKGROUND] = 4
        self.to(memory_format=torch.channels_last)

    def forward(self, cues: Tensor, features: Tensor) -> Tensor:
        """Logits (B, *THUMBNAIL, categories + 1), from what `cues_of` gives and the trunk's features."""
        quarter = self.to_quarter(cues.permute(0, 3, 1, 2))
        features = wrap(functional.interpolate(features, (SHAPE[0] // 8, SHAPE[1] // 8)), SEAM // 8)
        eighth = self.at_eighth(self.to_eighth(quarter) + self.from_trunk(features))
        found = self.to_sixteenth(eighth)
        for rise, merge, finer in zip(self.rises, self.merges, (eighth, quarter), strict=True):
            found = merge(finer + functional.interpolate(rise(found), scale_factor=2))
        # Each cell answers for two columns of the thumbnail.
        logits = self.classify(found).permute(0, 2, 3, 1)[:, :, SEAM // 4 : -SEAM // 4]
        return logits.reshape(-1, *THUMBNAIL, BACKGROUND + 1)


def cues_of(panorama: Panorama, rgb: Tensor, depth: Tensor) -> Tensor:
    """(B, rows, columns, CUES) at SHAPE, with its seam. Range, height and slant do not depend on paint or light."""
    cues = depth.new_empty(len(depth), SHAPE[0], SHAPE[1] + 2 * SEAM, CUES)
    launch(_read_cues, len(cues) * SHAPE[0], rgb, depth, panorama.floor(depth), panorama.stretch, panorama.slopes, cues)
    return cues


@kernel
def _read_cues(
    worker: int,
    workers: int,
    rgb: np.ndarray,
    depth: np.ndarray,
    floors: np.ndarray,
    stretch: np.ndarray,
    slopes: np.ndarray,
    cues: np.ndarray,
) -> None:
    frames, rows, columns = depth.shape
    for item in range(worker, frames * SHAPE[0], workers):
        frame, line = divmod(item, SHAPE[0])
        row = line * rows // SHAPE[0]
        upper = min(row, rows - 2)
        for place in range(cues.shape[2]):
            column = (place - SEAM) % SHAPE[1] * columns // SHAPE[1]
            cue, reading = cues[frame, line, place], depth[frame, row, column]
            above, below = depth[frame, upper, column], depth[frame, upper + 1, column]
            outward, upward = (above - below) * stretch[column], above * slopes[upper] - below * slopes[upper + 1]
            reach, is_measured = reading * stretch[column], reading > 0
            aside = 10 * (reach - depth[frame, row, column - 1] * stretch[column - 1])
            for channel in range(3):
                cue[channel] = rgb[frame, row, column, channel] / 64 - 2
            cue[3] = is_measured * (4 - 14 / (reach + 2))
            cue[4] = is_measured * (3 * min(max(reading * slopes[row] - floors[frame], -0.2), 2.5) - 2)
            cue[5] = is_measured * 2 * outward / (abs(outward) + abs(upward) + 1e-4)
            cue[6] = is_measured * 2 * aside / (reach + 0.1 + abs(aside))
            cue[7] = not is_measured


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.change = _layer(channels, channels, 3)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.change(features)


def reduced(image: Tensor) -> Tensor:
    """(B, rows, columns) -> (B, *THUMBNAIL): the pixels that the thumbnail's depth, and so each label, stands for."""
    return functional.interpolate(image[:, None].float(), THUMBNAIL, mode="nearest-exact")[:, 0].to(image.dtype)
