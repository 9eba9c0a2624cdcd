"""RSVG's place encoder. It says what kind of place a view shows, where `Percept.place` says which place."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES
from tsgm.perception.encoders import EncoderConfig, Percept
from tsgm.perception.panorama import FAR, length

SIZE, WIDTH = 32, 128
RANGES = (1.5, 3.0, FAR)
"""Metres within which each category's share of the view is measured."""
QUANTILES = 6
"""Of the distances to the walls, which tell a corridor from a room."""


@dataclass
class Glances(Batch):
    """The little of a `Percept` that the encoder reads."""

    place: Tensor
    objects: Tensor
    categories: Tensor
    scores: Tensor
    layout: Tensor
    """(B, len(RANGES) * categories + QUANTILES)."""

    @classmethod
    def of(cls, view: Percept) -> "Glances":
        depth = view.thumbnail[:, 3].flatten(1)
        is_within = depth[:, None] < depth.new_tensor(RANGES)[:, None]
        pixels = is_within.float() @ view.semantics.flatten(1, 2)
        walls = length(view.scan.walls).sort().values
        spread = walls[:, torch.linspace(0.05, 0.95, QUANTILES).mul(walls.shape[1]).long()]
        layout = torch.cat([pixels[..., :-1].flatten(1).log1p() / 2, (spread + 0.2).log()], 1)
        return cls(view.place, view.objects, view.detections.categories, view.detections.scores, layout)


class PlaceEncoder(nn.Module):
    centres: Tensor
    """(kinds, SIZE) of the clusters."""

    def __init__(self, encoders: EncoderConfig, kinds: int) -> None:
        super().__init__()
        self.from_place = nn.Sequential(nn.Dropout(0.5), nn.Linear(encoders.place_size, WIDTH))
        self.from_object = nn.Sequential(nn.Dropout(0.5), nn.Linear(encoders.object_size, WIDTH))
        self.from_category = nn.Embedding(len(CATEGORIES), WIDTH)
        self.from_layout = nn.Linear(len(RANGES) * len(CATEGORIES) + QUANTILES, WIDTH)
        self.conclude = nn.Sequential(
            nn.ReLU(), nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, SIZE)
        )
        self.register_buffer("centres", torch.zeros(kinds, SIZE))

    def forward(self, glances: Glances) -> Tensor:
        """(B, SIZE), of length 1."""
        objects = (self.from_object(glances.objects) + self.from_category(glances.categories)).relu()
        pooled = (objects * glances.scores[..., None]).mean(1)
        joined = self.from_place(glances.place) + pooled + self.from_layout(glances.layout)
        return functional.normalize(self.conclude(joined), dim=1)

    def kinds(self, glances: Glances) -> Tensor:
        """(B,) the nearest cluster by cosine."""
        return (self(glances) @ self.centres.T).argmax(1)
