"""Scene Graph Contrastive learning: a belief has to pick its own step's scene graph out of those of other steps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.policy.interface import PolicyInput
from tsgm.policy.layers import mlp
from tsgm.policy.mixer import GraphAttention
from tsgm.tasks.labels import Labels
from tsgm.tasks.scene_graph import RELATIONS, SceneGraph
from tsgm.tasks.surroundings import KINDS, Surroundings
from tsgm.training.auxiliary.interface import Auxiliary, Sizes

LAYERS, SAMPLED = 3, 0.2
SIZE, TEMPERATURE, WEIGHT = 64, 0.1, 0.25
"""Ours: the paper gives none of these."""
METRES = 3.0
"""The unit of positions."""


class GraphEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.kind, self.node = nn.Embedding(len(KINDS), SIZE // 2), mlp(SIZE // 2 + 3, SIZE, SIZE)
        self.relations = nn.Linear(len(RELATIONS), 2 * LAYERS, bias=False)
        self.layers = nn.ModuleList(GraphAttention(SIZE) for _ in range(LAYERS))

    def forward(self, graph: SceneGraph) -> Tensor:
        """(B, SIZE). Messages pass both ways along an edge, and its relations weigh each way by itself."""
        nodes = self.node(torch.cat([self.kind(graph.kinds), graph.positions / METRES], 2))
        linked = graph.edges.amax(3) > 0
        linked = linked | linked.mT | torch.eye(linked.shape[1], dtype=torch.bool, device=linked.device)
        outward, inward = self.relations(graph.edges).permute(3, 0, 1, 2).chunk(2)
        for layer, bias in zip(self.layers, outward + inward.mT, strict=True):
            nodes = layer(nodes, linked, bias)
        return nodes.masked_fill(graph.kinds[..., None] == 0, -math.inf).amax(1)


class SceneGraphContrast(Auxiliary):
    needs_surroundings = True

    def __init__(self, sizes: Sizes, history: bool = True, positions: bool = True) -> None:
        super().__init__()
        self.history, self.positions, self.encoder = history, positions, GraphEncoder()
        self.of_belief = mlp(sizes.belief, 2 * SIZE, SIZE)
        self.of_graph = nn.Sequential(nn.LayerNorm(SIZE), mlp(SIZE, 2 * SIZE, SIZE))

    def note(self, inputs: PolicyInput, labels: Labels) -> Batch:
        return labels.surroundings

    def forward(self, beliefs: Tensor, notes: Surroundings) -> Tensor:
        beliefs = beliefs.flatten(0, 1)
        rows = torch.randperm(len(beliefs), device=beliefs.device)[: math.ceil(SAMPLED * len(beliefs))]
        graph = SceneGraph.of(notes.select(rows), self.history)
        twins, graph.positions = _twins(graph), graph.positions * self.positions
        believed, true = self.of_belief(beliefs[rows]), self.of_graph(self.encoder(graph))
        logits = functional.normalize(believed) @ functional.normalize(true).T / TEMPERATURE
        own = torch.arange(len(rows), device=rows.device)
        return WEIGHT * functional.cross_entropy(logits.masked_fill(twins, -math.inf), own)


def _twins(graph: SceneGraph) -> Tensor:
    """(B, B): which other graphs are the same as each, as after a step into a wall. They are no negatives."""
    counts = functional.one_hot(graph.kinds, len(KINDS)).sum(1), graph.edges.sum((1, 2))
    marks = torch.cat([*counts, graph.positions.sum(1), graph.positions.abs().sum(1)], 1)
    return (torch.cdist(marks, marks, math.inf) < 1e-3).fill_diagonal_(False)
