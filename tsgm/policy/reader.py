"""How the `compact` policy reads the graph."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tsgm.core.batch import Batch, take
from tsgm.core.categories import CATEGORIES
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import norm
from tsgm.memory.coverage import HORIZON, reach_of, sighting_distance
from tsgm.memory.floor import Floor
from tsgm.perception.encoders import EncoderConfig
from tsgm.perception.panorama import SECTORS, Panorama
from tsgm.policy.decoder import SectorDecoder
from tsgm.policy.frontier import LURES, lures
from tsgm.policy.interface import PolicyInput
from tsgm.policy.layers import mlp
from tsgm.policy.lead import Lead
from tsgm.policy.mixer import Links, Mixer, Update
from tsgm.policy.planner import Ways, ways_to_places

NODE_SIZE, LOOK_SIZE, PLACE_FACTS = 32, 8, 9
PROBES = (1.2, 2.5, HORIZON)
"""Metres along each sector at which the graph is asked whether the agent has been near."""
RECENT = 12
"""Steps for which a place is part of the present walk and not yet a sign of coming back."""


@dataclass
class Notes(Batch):
    """The recalled nodes, described relative to the agent and the goal."""

    places: Tensor
    """(B, N, LOOK_SIZE + PLACE_FACTS)."""
    place_ways: Tensor
    """(B, N) complex: which way the route to each sets out."""
    place_used: Tensor
    objects: Tensor
    """(B, M, 4)."""
    object_ways: Tensor
    object_used: Tensor
    categories: Tensor
    links: Links
    probes: Tensor
    """(B, SECTORS, ...): from how near each probe has been seen, at all and before the present walk; reach; lures."""


class GraphReader(nn.Module):
    def __init__(self, panorama: Panorama, encoders: EncoderConfig, size: int, update: Update) -> None:
        super().__init__()
        self.panorama = panorama
        self.place_look = nn.Linear(encoders.place_size, LOOK_SIZE, bias=False)
        self.place = mlp(LOOK_SIZE + PLACE_FACTS, NODE_SIZE, NODE_SIZE)
        self.category = nn.Embedding(len(CATEGORIES), 8)
        self.object = mlp(8 + 4, NODE_SIZE, NODE_SIZE)
        self.mixer = Mixer(NODE_SIZE, NODE_SIZE, update)
        self.decoder = SectorDecoder(size, NODE_SIZE)
        self.from_probes = mlp(2 * len(PROBES) + 1 + 2 * LURES, size // 2, size)

    def forward(self, sectors: Tensor, notes: Notes) -> tuple[Tensor, dict[str, Tensor]]:
        """Mix the nodes, and let the sectors attend to them. It makes no predictions of its own."""
        objects = self.object(torch.cat([self.category(notes.categories), notes.objects], 2))
        nodes = torch.cat(self.mixer(self.place(notes.places), objects, notes.links), 1)
        ways, used = (
            torch.cat([notes.place_ways, notes.object_ways], 1),
            torch.cat([notes.place_used, notes.object_used], 1),
        )
        sectors = sectors + self.from_probes(notes.probes)
        return sectors + self.decoder(sectors, self.panorama.sector_directions, nodes, ways, used), {}

    def take_notes(self, inputs: PolicyInput, lead: Lead, floor: Floor, field: Ways) -> Notes:
        places, objects, reckoning = inputs.recall.places, inputs.recall.objects, inputs.reckoning
        offsets = reckoning.pose.inverse().apply(places.positions)
        to_places = ways_to_places(places, floor, field)
        lengths, ways = to_places.lengths, self.panorama.sector_directions[to_places.sectors]
        age = (inputs.recall.step[:, None] - objects.last_seen).log1p() / 2 - 1.5
        about_objects = torch.stack(
            [take(lengths, objects.places).log1p() - 1.5, age, objects.scores, 2 * lead.objects], 2
        )
        return Notes(
            self._describe_places(inputs, lead, lengths, offsets),
            ways,
            places.used,
            about_objects,
            take(ways, objects.places),
            objects.scores > 0,
            objects.categories,
            Links.of(places.edges, objects.places, objects.scores > 0),
            torch.cat([self._probe(inputs), lures(self.panorama, places, to_places, floor, field)], 2),
        )

    def _describe_places(self, inputs: PolicyInput, lead: Lead, lengths: Tensor, offsets: Tensor) -> Tensor:
        places, facts = inputs.recall.places, lengths.new_zeros(*lengths.shape, PLACE_FACTS)
        agreement = places.embeddings * lead.place[:, None]
        goal = (
            inputs.reckoning.pose.then(lead.belief.pose).position,
            lead.belief.logit.sigmoid(),
            agreement.detach().sum(2),
        )
        stored = places.count, places.positions, places.edges.sum(2), places.reach, places.unexplored
        ages = inputs.recall.step[:, None] - places.last_seen
        launch(_place_facts, lengths.numel(), *stored, ages, lengths, offsets, *goal, self.panorama.left_edge, facts)
        return torch.cat([self.place_look(20 * agreement), facts], 2)

    def _probe(self, inputs: PolicyInput) -> Tensor:
        places, pose, reach = inputs.recall.places, inputs.reckoning.pose, reach_of(inputs.reckoning)
        probes = reach.new_empty(*reach.shape, 2 * len(PROBES) + 1)
        rays = pose.position, pose.heading[:, None] * self.panorama.sector_directions, reach, self.panorama.left_edge
        is_earlier = inputs.recall.step[:, None] - places.first_seen > RECENT
        launch(_probe_sectors, reach.numel(), *rays, places.count, places.positions, places.reach, is_earlier, probes)
        return probes / 1.5 - 1.5


@kernel
def _place_facts(
    worker: int,
    workers: int,
    count: np.ndarray,
    positions: np.ndarray,
    degrees: np.ndarray,
    reach: np.ndarray,
    unexplored: np.ndarray,
    ages: np.ndarray,
    lengths: np.ndarray,
    offsets: np.ndarray,
    believed: np.ndarray,
    trust: np.ndarray,
    likeness: np.ndarray,
    left_edge: float,
    facts: np.ndarray,
) -> None:
    for item in range(worker, lengths.size, workers):
        row, place = divmod(item, lengths.shape[1])
        if place >= count[row]:
            continue
        furthest = frontier = 0.0
        for sector in range(SECTORS):
            furthest = max(furthest, unexplored[row, place, sector])
            frontier += max(unexplored[row, place, sector] - 2.5, 0.0)
        to_goal = sighting_distance(believed[row] - positions[row, place], reach[row, place], left_edge)
        described = (
            math.log(1.0 + lengths[row, place]) - 1.5,
            math.log(1.0 + norm(offsets[row, place])) - 1.5,
            math.log(1.0 + ages[row, place]) / 2 - 1.5,
            norm(positions[row, place]) / 5.0 - 1.0,
            degrees[row, place] - 2.0,
            furthest - 3.0,
            math.log(1.0 + frontier),
            3.0 * likeness[row, place] - 1.0,
            (HORIZON - to_goal) / 2 * trust[row],
        )
        for index, fact in enumerate(described):
            facts[row, place, index] = fact


@kernel
def _probe_sectors(
    worker: int,
    workers: int,
    position: np.ndarray,
    directions: np.ndarray,
    present_reach: np.ndarray,
    left_edge: float,
    count: np.ndarray,
    positions: np.ndarray,
    reach: np.ndarray,
    is_earlier: np.ndarray,
    probes: np.ndarray,
) -> None:
    for item in range(worker, present_reach.size, workers):
        row, sector = divmod(item, SECTORS)
        for probe, distance in enumerate(PROBES):
            point = position[row] + directions[row, sector] * min(distance, present_reach[row, sector])
            ever = earlier = HORIZON
            for place in range(count[row]):
                sighted = sighting_distance(point - positions[row, place], reach[row, place], left_edge)
                ever, earlier = min(ever, sighted), min(earlier, sighted if is_earlier[row, place] else HORIZON)
            probes[row, sector, 2 * probe], probes[row, sector, 2 * probe + 1] = ever, earlier
        probes[row, sector, 2 * len(PROBES)] = present_reach[row, sector]
