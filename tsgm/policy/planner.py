"""How far it is to anywhere, and which way to set out: across the floor nearby, and then along the graph's edges."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import norm
from tsgm.memory.floor import CELL, CELLS, ROOMY, Floor, cell_of, is_inside
from tsgm.memory.places import Places
from tsgm.perception.panorama import FAR, SECTORS, Panorama
from tsgm.perception.pose import Pose

UNREACHABLE = 40.0
"""Metres. The length given to a route that was not found."""
UNKNOWN_EFFORT, BLOCKED_EFFORT = 2.5, 60.0
"""What a metre counts for where the floor has not been seen, and inside an obstacle."""
TIGHT = 0.19
"""Metres from an obstacle within which the effort rises. No cell is ruled out, since any may be a false alarm."""
SWEEPS = 6
TIE = np.float32(1e-3)
"""Metres. A grid has many routes of one length, and rounding must not be what chooses between them."""


@dataclass
class Ways(Batch):
    """From the agent to each of the floor's cells, or to some points."""

    lengths: Tensor
    """Metres, weighted by effort."""
    sectors: Tensor
    """The sector along which each sets out."""


def cross_floor(panorama: Panorama, floor: Floor, pose: Pose) -> Ways:
    """(B, CELLS, CELLS)."""
    ways = Ways(torch.full_like(floor.room, UNREACHABLE), torch.zeros_like(floor.room, dtype=torch.int8))
    rays = pose.position - floor.corner, pose.heading[:, None] * panorama.sector_directions
    efforts = torch.empty_like(floor.room)
    launch(_flood, len(efforts), *rays, floor.room, floor.seen_from, efforts, ways.lengths, ways.sectors)
    return ways


def ways_to(points: Tensor, floor: Floor, field: Ways) -> Ways:
    """(B, P), for points in the frame of the episode's start. Past the floor's rim, a route runs straight on."""
    ways = Ways(field.lengths.new_empty(points.shape), torch.empty_like(points, dtype=torch.long))
    offsets = points - floor.corner[:, None]
    launch(_look_up, points.numel(), offsets, field.lengths, field.sectors, ways.lengths, ways.sectors)
    return ways


def ways_to_places(places: Places, floor: Floor, field: Ways) -> Ways:
    """(B, N), by the edges that the agent has walked wherever the floor offers nothing shorter."""
    ways = ways_to(places.positions, floor, field)
    launch(_relax, len(places.count), places.count, places.edges, places.positions, ways.lengths, ways.sectors)
    return ways


@device
def squeeze_of(shortfall: float) -> float:
    """From 0 to 1, for a cell that is so many metres nearer to an obstacle than TIGHT."""
    return min(max(shortfall, 0.0) / (TIGHT - 0.08), 1.0)


@kernel
def _flood(
    worker: int,
    workers: int,
    here: np.ndarray,
    directions: np.ndarray,
    room: np.ndarray,
    seen_from: np.ndarray,
    efforts: np.ndarray,
    lengths: np.ndarray,
    sectors: np.ndarray,
) -> None:
    """Straight lines along the sectors come first, since steps between cells know only eight directions."""
    for row in range(worker, len(here), workers):
        effort, length, sector = efforts[row], lengths[row], sectors[row]
        for x in range(CELLS):
            for y in range(CELLS):
                was_trodden = seen_from[row, x, y] < 0.7 * CELL
                squeeze = 0.0 if was_trodden else squeeze_of(TIGHT - room[row, x, y])
                known = 1.0 if seen_from[row, x, y] < FAR else UNKNOWN_EFFORT
                effort[x, y] = CELL * (known + BLOCKED_EFFORT * squeeze**3 + 2 * (ROOMY - room[row, x, y]))
        for way in range(SECTORS):
            total = 0.0
            for step in range(1, CELLS // 2 - 1):
                x, y = cell_of(here[row] + directions[row, way] * (step * CELL))
                if is_inside(x, y):
                    total += effort[x, y]
                    # The first cells are shared by many sectors, so no route may branch off there.
                    if step > 1 and total < length[x, y] - TIE:
                        length[x, y], sector[x, y] = total, way
        for sweep in range(SWEEPS):
            _sweep(effort, length, sector, 1 if sweep % 2 else -1)


@device
def _sweep(effort: np.ndarray, length: np.ndarray, sector: np.ndarray, onward: int) -> None:
    """Shorten each cell's route by way of the four neighbours that came before it, going up or down the square."""
    first, stop = (1, CELLS - 1) if onward > 0 else (CELLS - 2, 0)
    for x in range(first, stop, onward):
        before, own, costs = length[x - onward], length[x], effort[x]
        for y in range(first, stop, onward):
            straight = min(before[y], own[y - onward]) + costs[y]
            diagonal = min(before[y - 1], before[y + 1]) + np.float32(math.sqrt(2)) * costs[y]
            if min(straight, diagonal) < own[y] - TIE:
                if straight < diagonal - TIE:
                    from_x, from_y = (x - onward, y) if before[y] < own[y - onward] - TIE else (x, y - onward)
                else:
                    from_x, from_y = x - onward, y - 1 if before[y - 1] < before[y + 1] - TIE else y + 1
                own[y], sector[x, y] = min(straight, diagonal), sector[from_x, from_y]


@kernel
def _look_up(
    worker: int,
    workers: int,
    offsets: np.ndarray,
    field_lengths: np.ndarray,
    field_sectors: np.ndarray,
    lengths: np.ndarray,
    sectors: np.ndarray,
) -> None:
    """The best of the cells around each point is taken, since a point by a wall may fall into one that is blocked."""
    for item in range(worker, offsets.size, workers):
        row, point = divmod(item, offsets.shape[1])
        middle_x, middle_y = cell_of(offsets[row, point])
        middle_x, middle_y = min(max(middle_x, 2), CELLS - 3), min(max(middle_y, 2), CELLS - 3)
        lengths[row, point], sectors[row, point] = UNREACHABLE, 0
        for x in range(middle_x - 1, middle_x + 2):
            for y in range(middle_y - 1, middle_y + 2):
                rest = norm(offsets[row, point] - complex(CELL * x, CELL * y))
                total = field_lengths[row, x, y] + UNKNOWN_EFFORT * rest
                if total < lengths[row, point] - TIE:
                    lengths[row, point], sectors[row, point] = total, field_sectors[row, x, y]


@kernel
def _relax(
    worker: int,
    workers: int,
    count: np.ndarray,
    edges: np.ndarray,
    positions: np.ndarray,
    lengths: np.ndarray,
    sectors: np.ndarray,
) -> None:
    """Bellman-Ford. An edge may hide a bend, so it counts for more than its span and yields to the floor's routes."""
    for row in range(worker, len(count), workers):
        is_settled = False
        while not is_settled:
            is_settled = True
            for place in range(count[row]):
                for via in range(count[row]):
                    if edges[row, place, via]:
                        total = lengths[row, via] + 1.4 * norm(positions[row, place] - positions[row, via])
                        if total < lengths[row, place] - TIE:
                            lengths[row, place], sectors[row, place], is_settled = total, sectors[row, via], False
