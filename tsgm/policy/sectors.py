"""Features that keep their direction: (B, SECTORS, size), once round the panorama from left to right."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.kernels import kernel, launch
from tsgm.perception.encoders import EncoderConfig, Percept
from tsgm.perception.panorama import FAR, SECTORS, THUMBNAIL, Panorama, length
from tsgm.perception.trunk import RingConv2d

BANDS = (-0.9, -0.5, -0.1, 0.35, 0.9, 1.6)
"""Metres above the cameras. The colour at a given height stays the same from near and from far."""


class RingBlock(nn.Module):
    """A residual circular convolution over each sector and the two that lie `spread` to either side."""

    def __init__(self, size: int, spread: int = 1) -> None:
        super().__init__()
        self.spread = spread
        self.norm = nn.LayerNorm(size)
        self.convolve = nn.Linear(3 * size, size)

    def forward(self, sectors: Tensor) -> Tensor:
        own = self.norm(sectors)
        window = torch.cat([own.roll(self.spread, 1), own, own.roll(-self.spread, 1)], 2)
        return sectors + functional.relu(self.convolve(window))


class SectorEncoder(nn.Module):
    """Describes each sector of a view or of the goal. Unlike the graph's encoders, it trains with the policy."""

    def __init__(self, encoders: EncoderConfig, size: int) -> None:
        super().__init__()
        self.panorama = Panorama(encoders.rig)
        self.pixels = nn.Sequential(RingConv2d(4, 16, 4, 2), nn.ReLU(), RingConv2d(16, 24, 4, 2), nn.ReLU())
        self.join = nn.Linear(4 * (24 + encoders.channels) + 4 * len(BANDS) + 4, size)
        self.context = nn.Sequential(RingBlock(size), nn.LayerNorm(size))

    def forward(self, percept: Percept) -> Tensor:
        image = percept.thumbnail.clamp(max=FAR).contiguous(memory_format=torch.channels_last)
        colours = image.new_zeros(len(image), SECTORS, len(BANDS), 4)
        launch(_colour_by_height, len(image) * SECTORS, percept.thumbnail, self.panorama.thumbnail_slopes, colours)
        image[:, 3].add_(0.1).log_()
        frozen = functional.adaptive_avg_pool2d(
            percept.features.contiguous(memory_format=torch.channels_last), (4, SECTORS)
        )
        learned = torch.cat([self.pixels(image), frozen], 1).permute(0, 3, 2, 1).flatten(2)
        return self.context(self.join(torch.cat([learned, colours.flatten(2), self._walls(percept)], 2)))

    def _walls(self, percept: Percept) -> Tensor:
        """(B, SECTORS, 4): how far the wall is, how it slants, and how far the nearest obstacle is."""
        columns, scan = self.panorama.sector_columns, percept.scan
        slant = scan.normals[:, columns] * self.panorama.directions[columns].conj()
        ranges = torch.stack([length(scan.walls[:, columns]), scan.obstacles[:, columns]], 2)
        return torch.cat([(ranges + 0.1).log(), torch.view_as_real(slant)], 2)


@kernel
def _colour_by_height(
    worker: int, workers: int, thumbnails: np.ndarray, slopes: np.ndarray, colours: np.ndarray
) -> None:
    """Fill (B, SECTORS, bands, 4) zeros with each band's mean colour, and how much of it is in view."""
    width = THUMBNAIL[1] // SECTORS
    for item in range(worker, len(colours) * SECTORS, workers):
        frame, sector = divmod(item, SECTORS)
        image = thumbnails[frame]
        for band in range(len(BANDS)):
            red = green = blue = amount = 0.0
            for row in range(THUMBNAIL[0]):
                for column in range(sector * width, (sector + 1) * width):
                    weight = 1 - abs(image[3, row, column] * slopes[row] - BANDS[band]) * (1 / 0.35)
                    if weight > 0:
                        red, green = red + weight * image[0, row, column], green + weight * image[1, row, column]
                        blue, amount = blue + weight * image[2, row, column], amount + weight
            for channel, total in enumerate((red, green, blue)):
                colours[frame, sector, band, channel] = total / (amount + 0.2)
            colours[frame, sector, band, 3] = amount / (amount + 1)


class SectorMatcher(nn.Module):
    """Compares every sector of the view with every sector of the goal, and turns the goal to face the same way."""

    shifted: Tensor
    turned_back: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.describe = nn.Linear(size, size // 2)
        self.log_sharpness = nn.Parameter(torch.tensor([2.3, 3.0]))
        self.register_buffer("shifted", (torch.arange(SECTORS)[:, None] + torch.arange(SECTORS)) % SECTORS, False)
        self.register_buffer("turned_back", self.shifted.argsort(1), False)

    def forward(self, view: Tensor, goal: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the cosines and their logits (B, view, goal), logits over rotations, and the aligned goal.

        Rotation r means that the goal faces r sectors to the left of the view.
        """
        cosines = functional.normalize(self.describe(view), dim=2) @ functional.normalize(self.describe(goal), dim=2).mT
        pair_sharpness, rotation_sharpness = self.log_sharpness.exp()
        rotation = rotation_sharpness * cosines.gather(2, self.shifted.expand_as(cosines)).mean(1)
        weights = rotation.softmax(1).index_select(1, self.turned_back.flatten()).view_as(cosines)
        return cosines, pair_sharpness * cosines, rotation, torch.bmm(weights, goal)
