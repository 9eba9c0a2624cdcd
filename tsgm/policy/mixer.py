"""The cross-graph mixer: places and objects pass messages within their own graph, then to each other."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.policy.layers import mlp

Update = Literal["none", "visual", "object", "cross"]
ROUNDS = 2


@dataclass
class Links(Batch):
    """The three affinities of N places and M objects, all bool."""

    between_places: Tensor
    """(B, N, N): A + I, where A is the edges."""
    attached: Tensor
    """(B, M, N): C, which puts each object at its place."""
    between_objects: Tensor
    """(B, M, M): C (A + I) C' > 0."""

    @classmethod
    def of(cls, edges: Tensor, object_places: Tensor, object_used: Tensor) -> "Links":
        slots = torch.arange(edges.shape[1], device=edges.device)
        between_places = edges | (slots[:, None] == slots)
        attached = (object_places[:, :, None] == slots) & object_used[:, :, None]
        owner = attached.float()
        return cls(between_places, attached, owner @ between_places.float() @ owner.mT > 0)


class GraphAttention(nn.Module):
    """One single-head graph-attention layer on padded (B, N, size) nodes, with a skip path."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.message = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size))
        self.score = nn.Linear(size, 2, bias=False)

    def forward(self, nodes: Tensor, adjacency: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` (B, N, N) is what the edges themselves add to the scores."""
        messages = self.message(nodes)
        as_receiver, as_sender = self.score(messages).unbind(2)
        scores = as_receiver[:, :, None] + as_sender[:, None]
        logits = functional.leaky_relu(scores if bias is None else scores + bias, 0.1)
        return nodes + functional.relu(torch.bmm(torch.where(adjacency, logits, -1e4).softmax(2), messages))


class Mixer(nn.Module):
    """`update` picks the paper's ablation: no update, within one of the graphs, or within and across both."""

    def __init__(self, place_size: int, object_size: int, update: Update) -> None:
        super().__init__()
        self.among_places = _layers(place_size) if update in ("visual", "cross") else None
        self.among_objects = _layers(object_size) if update in ("object", "cross") else None
        self.to_places = mlp(object_size, object_size, place_size) if update == "cross" else None
        self.to_objects = mlp(place_size, object_size, object_size) if update == "cross" else None

    def forward(self, places: Tensor, objects: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        """(B, N, place_size) and (B, M, object_size), in and out."""
        owner = links.attached.to(places.dtype)
        mean_of_objects = owner.mT / owner.sum(1)[:, :, None].clamp(min=1)
        for index in range(ROUNDS):
            if self.among_places:
                places = self.among_places[index](places, links.between_places)
            if self.among_objects:
                objects = self.among_objects[index](objects, links.between_objects)
            if self.to_places and self.to_objects:
                from_objects = self.to_places(torch.bmm(mean_of_objects, objects))
                places, objects = places + from_objects, objects + self.to_objects(torch.bmm(owner, places))
        return places, objects


def _layers(size: int) -> nn.ModuleList:
    return nn.ModuleList(GraphAttention(size) for _ in range(ROUNDS))
