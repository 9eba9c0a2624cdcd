"""Spots beside the way that have not been seen into. Each hangs on a place of the graph, and so outlasts the floor.

An object can hide round any corner, so its search has to come back to what it passed by.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch, take
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import norm, squared
from tsgm.memory.coverage import sighting_distance
from tsgm.memory.floor import CELL, CELLS, ROOMY, Floor, cell_of, is_inside
from tsgm.memory.places import Places
from tsgm.perception.panorama import FAR, Panorama, slice_of
from tsgm.policy.frontier import UNSEEN
from tsgm.policy.interface import PolicyInput
from tsgm.policy.planner import UNREACHABLE, Ways, ways_to, ways_to_places

SLOTS, SPACING = 160, 3
"""How many are kept, and the cells between the spots that are asked about."""
APART = 0.7
"""Metres between two openings."""
NEAR = 3.6
"""Metres within which the floor is known well enough to add one, or to find it walled off."""
LOYALTY, TURN_COST, AREA_WORTH = 1.5, 0.5, 1.5
"""Metres of route that are worth keeping to the same opening, a radian of turning, and a factor of e in area."""
PATIENCE, FORGETTING = 30, 0.02
"""Steps for which one is pursued without getting nearer, and metres a step by which its record lapses."""
FREE, OPEN, DONE = 0, 1, 2


@dataclass
class Openings(Batch):
    """(B, SLOTS) unless said otherwise, in the frame of the episode's start."""

    states: Tensor
    positions: Tensor
    homes: Tensor
    """The step at which the place that it hangs on was first seen."""
    rests: Tensor
    """Metres of route from there."""
    areas: Tensor
    """Square metres of unseen floor that it may lead on to."""
    least: Tensor
    """The shortest that its route has lately been while it was pursued."""
    stalled: Tensor
    """Steps of pursuit since then."""
    chosen: Tensor
    """(B, 1) the slot that is being pursued."""

    @classmethod
    def none(cls, count: int, device: torch.device) -> "Openings":
        whole = torch.zeros(count, SLOTS, dtype=torch.long, device=device)
        return cls(whole, whole + 0j, whole, whole.float(), whole.float(), whole + UNREACHABLE, whole, whole[:, :1])

    def after(self, inputs: PolicyInput, floor: Floor, field: Ways, panorama: Panorama) -> tuple["Openings", Ways]:
        """With the way to each, which is UNREACHABLE unless it is open."""
        new = self.map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format))
        places, pose = inputs.recall.places, inputs.reckoning.pose
        ground = floor.corner, floor.room, floor.seen_from, field.lengths
        sights = inputs.view.scan.walls, places.count, places.positions, places.reach, places.first_seen
        slots = new.states, new.positions, new.homes, new.rests, new.areas
        launch(_note, len(places.count), pose.position, pose.heading, *ground, *sights, panorama.left_edge, *slots)

        ways = new._ways(places, floor, field)
        bearings = panorama.sector_directions[ways.sectors].angle().abs()
        costs = (ways.lengths + TURN_COST * bearings - AREA_WORTH * new.areas.clamp(min=0.1).log()).scatter_add(
            1, self.chosen, -LOYALTY * torch.ones_like(new.rests)
        )
        new.chosen = costs.argmin(1, keepdim=True)
        is_open = new.states == OPEN
        is_pursued = torch.zeros_like(is_open).scatter(1, new.chosen, True) & is_open
        is_nearer = is_pursued & (ways.lengths < self.least - 0.2)
        least = torch.where(is_nearer, ways.lengths, self.least + FORGETTING * ~is_pursued)
        new.least, new.stalled = (
            least.masked_fill(~is_open, UNREACHABLE),
            (self.stalled + is_pursued) * (is_open & ~is_nearer),
        )
        new.states.masked_fill_(new.stalled > PATIENCE, DONE)
        return new, ways

    def _ways(self, places: Places, floor: Floor, field: Ways) -> Ways:
        """Across the floor where that is no longer, and else by way of its place."""
        direct, to_places = ways_to(self.positions, floor, field), ways_to_places(places, floor, field)
        is_recalled, homes = ((self.homes[:, :, None] == places.first_seen[:, None]) & places.used[:, None]).max(2)
        by_home = torch.where(is_recalled & (homes > 0), take(to_places.lengths, homes) + self.rests, math.inf)
        lengths = torch.minimum(direct.lengths, by_home).clamp(max=UNREACHABLE - 5)
        sectors = torch.where(by_home < direct.lengths, take(to_places.sectors, homes), direct.sectors)
        return Ways(lengths.masked_fill(self.states != OPEN, UNREACHABLE), sectors)


class _Graph(NamedTuple):
    size: int
    positions: np.ndarray
    reach: np.ndarray
    left_edge: float


@kernel
def _note(
    worker: int,
    workers: int,
    position: np.ndarray,
    heading: np.ndarray,
    corner: np.ndarray,
    room: np.ndarray,
    seen_from: np.ndarray,
    lengths: np.ndarray,
    walls: np.ndarray,
    count: np.ndarray,
    places: np.ndarray,
    reach: np.ndarray,
    first_seen: np.ndarray,
    left_edge: float,
    states: np.ndarray,
    positions: np.ndarray,
    homes: np.ndarray,
    rests: np.ndarray,
    areas: np.ndarray,
) -> None:
    for row in range(worker, len(count), workers):
        here, back, graph = (
            position[row],
            heading[row].conjugate(),
            _Graph(count[row], places[row], reach[row], left_edge),
        )
        for slot in range(SLOTS):
            offset = positions[row, slot] - here
            if states[row, slot] == OPEN and norm(offset) < UNSEEN:
                x, y = cell_of(positions[row, slot] - corner[row])
                is_walled_off = norm(offset) < 2 and lengths[row, x, y] > 3 * norm(offset) + 6
                if is_walled_off or _is_in_view(offset * back, walls[row], left_edge) or room[row, x, y] < 0.1:
                    states[row, slot] = DONE
                else:
                    areas[row, slot] = _area_round(x, y, seen_from[row], lengths[row])
        for x in range(SPACING, CELLS - SPACING, SPACING):
            for y in range(SPACING, CELLS - SPACING, SPACING):
                spot = corner[row] + complex(CELL * x, CELL * y)
                distance, is_unseen = norm(spot - here), seen_from[row, x, y] > UNSEEN
                if not (
                    is_unseen and distance < NEAR and room[row, x, y] >= ROOMY and lengths[row, x, y] < 2 * distance + 3
                ):
                    continue
                is_in_view = distance < UNSEEN and _is_in_view((spot - here) * back, walls[row], left_edge)
                if not is_in_view and _borders_the_known(seen_from[row], x, y) and not _was_seen(spot, graph):
                    slot = _slot_for(spot, here, states[row], positions[row])
                    if slot >= 0:
                        states[row, slot], positions[row, slot], homes[row, slot] = OPEN, spot, first_seen[row, 0]
                        rests[row, slot] = lengths[row, x, y] + norm(here - places[row, 0])
                        areas[row, slot] = _area_round(x, y, seen_from[row], lengths[row])


@device
def _is_in_view(offset: complex, walls: np.ndarray, left_edge: float) -> bool:
    wall = norm(walls[slice_of(offset, left_edge, len(walls))])
    return norm(offset) < max(wall, 0.5) or wall == 0


@device
def _borders_the_known(seen_from: np.ndarray, x: int, y: int) -> bool:
    """Further into the unknown, a route may pass through walls that the floor has not seen or has forgotten."""
    for across in range(x - 6, x + 7, 3):
        for along in range(y - 6, y + 7, 3):
            if is_inside(across, along) and seen_from[across, along] < FAR:
                return True
    return False


@device
def _area_round(x: int, y: int, seen_from: np.ndarray, lengths: np.ndarray) -> float:
    """Of the floor that was never seen and that no known wall parts from this cell."""
    count = 0
    for across in range(x - 12, x + 13, 3):
        for along in range(y - 12, y + 13, 3):
            if is_inside(across, along) and seen_from[across, along] == FAR:
                count += lengths[across, along] < lengths[x, y] + 4
    return count * (3 * CELL) ** 2


@device
def _was_seen(spot: complex, graph: _Graph) -> bool:
    for place in range(graph.size):
        if sighting_distance(spot - graph.positions[place], graph.reach[place], graph.left_edge) < UNSEEN - 0.5:
            return True
    return False


@device
def _slot_for(spot: complex, here: complex, states: np.ndarray, positions: np.ndarray) -> int:
    """A free one, or else that of the furthest that is done with. -1 if the spot is spoken for."""
    best, most = -1, 0.0
    for slot in range(SLOTS):
        if states[slot] != FREE and squared(positions[slot] - spot) < (APART / states[slot]) ** 2:
            return -1
        spare = math.inf if states[slot] == FREE else (states[slot] == DONE) * squared(positions[slot] - here)
        if spare > most:
            best, most = slot, spare
    return best
