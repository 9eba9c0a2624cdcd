"""How VGM reads its graph, as a part of the `compact` policy. It has places alone, and knows where none of them is."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tsgm.core.batch import Batch
from tsgm.memory.floor import Floor
from tsgm.perception.encoders import EncoderConfig
from tsgm.policy.interface import PolicyInput
from tsgm.policy.layers import JoinedMLP, QueryDecoder, mlp, sinusoids
from tsgm.policy.lead import Lead
from tsgm.policy.planner import Ways

LAYERS = 3


@dataclass
class VgmNotes(Batch):
    embeddings: Tensor
    """(B, N, place_size)."""
    ages: Tensor
    """(B, N) steps since the last visit."""
    edges: Tensor
    """(B, N, N) bool."""
    used: Tensor
    view: Tensor
    """(B, place_size)."""
    goal: Tensor


class GraphConvolutions(nn.Module):
    """Kipf and Welling's, on padded (B, N, size) nodes, with a ReLU between layers."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(LAYERS))
        self.biases = nn.Parameter(torch.zeros(LAYERS * size))
        for layer in self.layers:
            nn.init.kaiming_uniform_(layer.get_parameter("weight"), nonlinearity="relu")

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        linked = edges | torch.eye(edges.shape[1], dtype=torch.bool, device=edges.device)
        scales = linked.sum(2).rsqrt()
        shares = linked * scales[:, :, None] * scales[:, None]
        for index, (layer, bias) in enumerate(zip(self.layers, self.biases.chunk(LAYERS), strict=True)):
            nodes = shares @ layer(nodes.relu() if index else nodes) + bias
        return nodes


class VgmReader(nn.Module):
    def __init__(self, encoders: EncoderConfig, size: int) -> None:
        super().__init__()
        self.size = size
        self.look = nn.Sequential(nn.Linear(encoders.place_size, size, bias=False), nn.LayerNorm(size))
        self.with_goal = JoinedMLP(size, size, size, size)
        self.convolutions = GraphConvolutions(size)
        self.from_sectors = nn.Sequential(nn.Linear(size, size), nn.LayerNorm(size))
        self.for_view, self.for_goal = QueryDecoder(size), QueryDecoder(size)
        self.revisit, self.nearness = mlp(size, size, 1), mlp(2 * size, size, 1)
        self.output = JoinedMLP(size, 2 * size, size, size)

    def forward(self, sectors: Tensor, notes: VgmNotes) -> tuple[Tensor, dict[str, Tensor]]:
        """The view and the goal each ask the nodes one question, and every sector is given both answers."""
        times, goal = sinusoids(notes.ages, self.size), self.look(notes.goal)
        nodes = self.convolutions(self.with_goal(self.look(notes.embeddings) + times, goal), notes.edges) + times
        view = self.look(notes.view) + self.from_sectors(sectors.mean(1))
        of_view = self.for_view(view[:, None], nodes, notes.used)[:, 0]
        both = torch.cat([of_view, self.for_goal(goal[:, None], nodes, notes.used)[:, 0]], 1)
        predictions = {
            "revisit": self.revisit(of_view)[:, 0].float(),
            "nearness": self.nearness(both)[:, 0].float().sigmoid(),
        }
        return sectors + self.output(sectors, both), predictions

    def take_notes(self, inputs: PolicyInput, lead: Lead, floor: Floor, field: Ways) -> VgmNotes:
        places, used = inputs.recall.places, inputs.recall.places.used
        edges, ages = places.edges & used[:, None] & used[:, :, None], inputs.recall.step[:, None] - places.last_seen
        return VgmNotes(places.embeddings, ages, edges, used, inputs.view.place, lead.place)
