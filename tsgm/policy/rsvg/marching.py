"""Distance fields over the chart by fast marching, and the heading that descends one.

`planner.py` makes a fixed number of sweeps, which suits a GPU but follows too few bends to cross a whole home.
"""

import heapq
import math

import numpy as np

from tsgm.core.kernels import allocating, device
from tsgm.core.plane import norm
from tsgm.memory.floor import CELL, ROOMY
from tsgm.policy.planner import BLOCKED_EFFORT, TIGHT, squeeze_of
from tsgm.policy.rsvg.chart import CROWDING, FOOTING, SIDE, SIGHT, TRODDEN, WALL, cell

UNKNOWN_EFFORT = 1.6
"""What a metre counts for where furniture has hidden the floor."""
CROWDED_EFFORT = 6.0
"""What it adds for each metre of crowding."""
LOOK_AHEAD = 12
"""Cells that a heading is followed for, before the field takes over."""
STRAIGHTNESS = 0.1
"""The share by which those cells count for less, so that a line that stays good wins."""
TURN_COST = 0.15
"""Metres that a radian of turning counts for."""
BUMP_COST = 3.0
"""Metres, for trying again a step that failed."""
NO_ROUTE = 1e4
"""Metres. It is finite so that an agent with no route still tries steps, which bring new things into view."""
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))


@device
def _effort(cells: np.ndarray, x: int, y: int) -> float:
    """What crossing a cell counts for, in metres. Furniture is not ruled out, since it may be an error."""
    crowding, footing = cells[CROWDING, x, y] / 100, cells[FOOTING, x, y]
    squeeze = squeeze_of(TIGHT - ROOMY + crowding)
    if footing == TRODDEN:
        return CELL * (1 + CROWDED_EFFORT * crowding + 3 * squeeze**3)
    if cells[WALL, x, y] or not (footing or cells[SIGHT, x, y]):
        return math.inf
    return CELL * ((1.0 if footing else UNKNOWN_EFFORT) + CROWDED_EFFORT * crowding + BLOCKED_EFFORT * squeeze**3)


@allocating
def march(cells: np.ndarray, source: complex, until: complex) -> np.ndarray:
    """(SIDE, SIDE) metres from `source`, weighted by effort. Unless `until` is the source, it ends a little past it."""
    field, is_final = np.full((SIDE, SIDE), np.inf, np.float32), np.zeros((SIDE, SIDE), np.bool_)
    (first_x, first_y), last, limit = cell(source), cell(until), math.inf
    field[first_x, first_y], front = 0, [(0.0, first_x * SIDE + first_y)]
    while front:
        length, index = heapq.heappop(front)
        here_x, here_y = divmod(index, SIDE)
        if length > limit:
            break
        if is_final[here_x, here_y]:
            continue
        is_final[here_x, here_y] = True
        if (here_x, here_y) == last and until != source:
            limit = length + 2
        for across, along in _SIDES:
            x, y = here_x + across, here_y + along
            if is_final[x, y] or not (0 < x < SIDE - 1 and 0 < y < SIDE - 1):
                continue
            effort, beside = _effort(cells, x, y), min(field[x + along, y + across], field[x - along, y - across])
            total, gap = length + effort, abs(length - beside)
            if gap < effort < math.inf:  # The front comes at a slant.
                total = (length + beside + math.sqrt(2 * effort**2 - gap**2)) / 2
            if np.float32(total) < field[x, y]:
                field[x, y] = total
                heapq.heappush(front, (total, x * SIDE + y))
    return field


@device
def _between(field: np.ndarray, point: complex) -> float:
    """The field at a point. No corner counts for much more than the nearest, since it may lie past a wall."""
    (x, y), nearest = cell(point - (0.5 + 0.5j)), field[cell(point)]
    if nearest == math.inf:
        return math.inf
    total = 0.0
    for across in range(2):
        for along in range(2):
            weight = (1 - abs(point.real - x - across)) * (1 - abs(point.imag - y - along))
            total += weight * min(field[x + across, y + along], nearest + 1)
    return total


@allocating
def turns_to_take(
    cells: np.ndarray,
    field: np.ndarray,
    here: complex,
    heading: complex,
    stride: float,
    turn: float,
    turning: int,
    bumps: np.ndarray,
) -> int:
    """How many turns to the left, or if negative to the right, lead to the best step of `stride` cells.

    A turn that has begun (`turning`, 1 or -1) is not reversed. `bumps` are the points that failed steps aimed at.
    """
    most, best, least = int(math.pi / turn + 0.5), 0, math.inf
    for turns in range(0 if turning > 0 else -most, 1 if turning < 0 else most + 1):
        direction = heading * complex(math.cos(turns * turn), math.sin(turns * turn))
        walked, total = 0.0, math.inf
        for halves in range(1, 2 * LOOK_AHEAD + 1):
            point = here + direction * (halves / 2)
            x, y = cell(point)
            walked += (_effort(cells, x, y) - STRAIGHTNESS * CELL) / 2
            if halves / 2 >= stride:
                total = min(total, walked + _between(field, point))
        total = min(total, NO_ROUTE) + TURN_COST * abs(turns) * turn
        for bump in bumps:
            total += BUMP_COST * (norm(here + direction * stride - bump) < 0.3 * stride)
        if total < least:
            best, least = turns, total
    return best
