"""The graph builder: TSGM's rule for one step, and the part of the graph that the policy then reads."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tsgm.core.batch import Batch, take
from tsgm.core.errors import require_positive
from tsgm.memory.coverage import record_coverage
from tsgm.memory.objects import Objects
from tsgm.memory.places import NEW, Places
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.encoders import Encoders, Percept
from tsgm.perception.panorama import length


@dataclass(frozen=True)
class GraphConfig:
    """The defaults are the `compact` preset. With null for the three numbers, the rule is the paper's."""

    match_radius: float | None = 1.5
    """Metres, as reckoned, beyond which a similar place is only a look-alike."""
    recalled_places: int | None = 40
    """How many of the nearest places the policy reads in a step. The graph itself keeps them all."""
    recalled_objects: int | None = 24
    """How many of those places' objects it reads, latest first."""
    object_veto: bool = True
    """Whether the agent has left a place once none of its objects is seen. False gives VGM's rule."""

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass
class Recall(Batch):
    """A copy of the nodes in use at one step, which later steps do not change. Unused slots may hold anything."""

    places: Places
    objects: Objects
    step: Tensor
    """(B,)."""


@dataclass
class Graph(Batch):
    """One episode's memory in each row."""

    places: Places
    objects: Objects
    step: Tensor
    """(B,) how many views it has taken in."""

    @classmethod
    def empty(cls, rows: int, encoders: Encoders) -> "Graph":
        config, device = encoders.config, encoders.panorama.stretch.device
        places, objects = Places.empty(rows, config.place_size, device), Objects.empty(rows, config.object_size, device)
        return cls(places, objects, torch.zeros_like(places.count))

    def update(self, view: Percept, reckoning: Reckoning, encoders: Encoders, config: GraphConfig) -> None:
        """Take in one view a row, in place."""
        places, objects, position = self.places, self.objects, reckoning.pose.position
        cosines = objects.cosines(view.detections, view.objects)
        matches = torch.threshold(cosines, encoders.config.object_threshold, 0)

        leave = objects.contradict(places.current, view.detections, matches) & config.object_veto
        radius = config.match_radius or math.inf
        nodes = places.localise(view.place, position, leave, encoders.config.place_threshold, radius)
        # Noise and flicker change the view of a robot that stands still, but show it nothing new.
        stands = reckoning.is_still & (places.count > 0)
        nodes = torch.where(stands, places.current, nodes)
        detections = replace(view.detections, scores=view.detections.scores * ~stands[:, None])
        places.visit(nodes, view.place, position, self.step)
        record_coverage(encoders.panorama, places, nodes == NEW, reckoning)
        objects.observe(detections, view.objects, matches, places, self.step)
        self.step = self.step + 1

    def recall(self, position: Tensor, config: GraphConfig) -> Recall:
        """The places nearest to `position` (B,), the current one first, and their objects."""
        distances = length(self.places.positions - position[:, None]).masked_fill(~self.places.used, math.inf)
        distances.scatter_(1, self.places.current[:, None], -1)
        nearest = distances.topk(_slots(self.places.count, config.recalled_places), largest=False).indices
        places = self.places.map(lambda tensor: take(tensor, nearest) if tensor.dim() > 1 else tensor)
        places.edges = places.edges.gather(2, nearest[:, None].expand(-1, nearest.shape[1], -1))
        places.count, places.current = places.count.clamp(max=nearest.shape[1]), torch.zeros_like(places.current)

        slots = torch.arange(nearest.shape[1], device=nearest.device).expand_as(nearest)
        new_places = (
            torch.full_like(self.places.last_seen, -1).scatter_(1, nearest, slots).gather(1, self.objects.places)
        )
        is_recalled = (new_places >= 0) & (self.objects.scores > 0)
        recency = torch.where(is_recalled, self.objects.last_seen + self.objects.scores, -1)
        latest = recency.topk(_slots(is_recalled.sum(1), config.recalled_objects)).indices
        objects = self.objects.map(lambda tensor: take(tensor, latest))
        objects.places = take(new_places, latest).clamp(min=0)
        objects.scores = objects.scores * take(is_recalled, latest)
        return Recall(places, objects, self.step)


def _slots(counts: Tensor, limit: int | None) -> int:
    most = max(1, int(counts.max()))
    return min(most, limit or most)
