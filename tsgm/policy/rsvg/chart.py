"""The depth map that RSVG plans on: a square of the floor's cells that follows the agent, and forgets what it leaves.

A `Floor` spans 8 m and knows only room to walk. This copies it in, spans a home, and adds walls and what was seen.
In kernels a point is in cells, `x + 1j * y`, and belongs to the cell that it rounds to.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.kernels import allocating, device
from tsgm.core.plane import norm
from tsgm.memory.floor import CELL, ROOMY
from tsgm.perception.panorama import FAR, slice_of

SIDE, RIM = 256, 48
"""Cells. The square moves once the agent is within the rim, which is wider than the floor reaches."""
CROWDING, FOOTING, SIGHT, WALL, THING, KIND = range(6)
"""The layers, in all of which 0 is the unknown.

CROWDING: centimetres by which an obstacle is nearer than ROOMY. FOOTING: OPEN or TRODDEN. SIGHT: how many cells
short of HORIZON the nearest look was from. WALL: 1 where the view ends. THING: a category, plus 1. KIND: the kind of
place from which that nearest look was.
"""
OPEN, TRODDEN = 1, 2
HORIZON = 75
"""Cells. Further off, a panorama's columns are too far apart to draw a wall."""
STRUCK = HORIZON + 1
"""The SIGHT of a cell that was given up."""
SURE = 0.6
"""The probability at which a pixel's category is noted."""


@dataclass
class Chart(Batch):
    corner: Tensor
    """(B,) complex: the middle of cell (0, 0), in the frame of the episode's start."""
    cells: Tensor
    """(B, layers, SIDE, SIDE) uint8."""

    @classmethod
    def blank(cls, count: int, device: torch.device) -> "Chart":
        corner = torch.full((count,), -CELL * SIDE / 2 * (1 + 1j), device=device)
        return cls(corner, torch.zeros(count, KIND + 1, SIDE, SIDE, dtype=torch.uint8, device=device))


def follow(cells: np.ndarray, here: complex) -> complex:
    """Move the square, in place, if `here` is in its rim. Returns by how many cells."""
    shift = []
    for axis, at in enumerate((here.real, here.imag)):
        lines = np.moveaxis(cells, axis + 1, 0)
        shift.append(0 if RIM <= at < SIDE - RIM else round(at) - SIDE // 2)
        if by := shift[-1]:
            lines[:] = np.roll(lines, -by, 0)
            lines[slice(-by, None) if by > 0 else slice(-by)] = 0
    return complex(*shift)


@device
def cell(point: complex) -> tuple[int, int]:
    """Kept off the outermost cells, so that each has its neighbours."""
    return min(max(int(point.real + 0.5), 1), SIDE - 2), min(max(int(point.imag + 0.5), 1), SIDE - 2)


@allocating
def draw_sight(cells: np.ndarray, here: complex, heading: complex, ends: np.ndarray, edge: float, kind: int) -> int:
    """`ends` (columns,) are where the view ends, in cells from the agent. Returns the number of new cells."""
    columns, ranges, news = len(ends), np.abs(ends), 0
    reach = np.minimum(ranges, np.minimum(np.roll(ranges, 1), np.roll(ranges, -1)) + 3)
    span = min(ranges.max(), HORIZON) * (1 + 1j)
    (first_x, first_y), (last_x, last_y), back = cell(here - span), cell(here + span), heading.conjugate()
    for x in range(first_x, last_x + 1):
        for y in range(first_y, last_y + 1):
            offset = complex(x, y) - here
            nearness = int(HORIZON - norm(offset))
            is_nearer = nearness > cells[SIGHT, x, y]
            if nearness > 0 and (is_nearer or cells[WALL, x, y]):
                beyond = reach[slice_of(offset * back, edge, columns)] - norm(offset)
                if beyond > 0 and is_nearer:
                    news += cells[SIGHT, x, y] == 0
                    cells[SIGHT, x, y], cells[KIND, x, y] = nearness, kind
                if beyond > 2:
                    cells[WALL, x, y] = 0
    for column in range(columns):
        end, last = ends[column], ends[column - 1]
        if 0 < ranges[column] < HORIZON:
            # A wall that is seen at a slant has wide gaps between its columns, but runs straight.
            gap, onward, earlier = end - last, ends[(column + 1) % columns] - end, last - ends[column - 2]
            is_joined = last != 0 and (norm(gap) < 3 or _in_line(gap, onward) or _in_line(gap, earlier))
            for share in range(int(1.5 * norm(gap)) + 1 if is_joined else 1):
                _draw_wall(cells, here + heading * (end - gap * share / (1.5 * norm(gap) + 1)))
    return news


@device
def _in_line(gap: complex, other: complex) -> bool:
    turn = gap * other.conjugate()
    return abs(turn.imag) < 0.1 * turn.real and norm(gap) < min(2 * norm(other), 6)


@device
def _draw_wall(cells: np.ndarray, point: complex) -> None:
    middle_x, middle_y = cell(point)
    cells[WALL, middle_x, middle_y] = 1
    for x in range(max(middle_x - 2, 0), min(middle_x + 3, SIDE)):
        for y in range(max(middle_y - 2, 0), min(middle_y + 3, SIDE)):
            if not cells[FOOTING, x, y]:
                crowding = int(100 * (ROOMY - CELL * norm(complex(x, y) - point)))
                cells[CROWDING, x, y] = max(cells[CROWDING, x, y], crowding)


@allocating
def draw_floor(cells: np.ndarray, corner: complex, room: np.ndarray, seen_from: np.ndarray) -> None:
    """Copy in what a `Floor` knows."""
    first_x, first_y = cell(corner)
    for across in range(room.shape[0]):
        for along in range(room.shape[1]):
            x, y, crowding = first_x + across, first_y + along, int(100 * (ROOMY - room[across, along]) + 0.5)
            if seen_from[across, along] < FAR:
                cells[FOOTING, x, y], cells[CROWDING, x, y] = max(cells[FOOTING, x, y], OPEN), crowding
            else:
                cells[CROWDING, x, y] = max(cells[CROWDING, x, y], crowding)


@allocating
def draw_trail(cells: np.ndarray, start: complex, end: complex) -> None:
    """Its cells touch by their sides, since a route does not cut corners."""
    last_x = cell(start)[0]
    for share in range(9):
        x, y = cell(start + (end - start) * share / 8)
        cells[FOOTING, x, y] = cells[FOOTING, last_x, y] = TRODDEN
        last_x = x


@allocating
def draw_things(cells: np.ndarray, here: complex, rays: np.ndarray, depth: np.ndarray, semantics: np.ndarray) -> None:
    """From a thumbnail's depth and probabilities. `rays` (columns,) are in cells per metre of depth."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            chances = semantics[row, column]
            if chances[-1] < 1 - SURE and 0 < depth[row, column] < CELL * HORIZON and chances.max() > SURE:
                x, y = cell(here + rays[column] * depth[row, column])
                cells[THING, x, y] = chances.argmax() + 1


def strike_off(cells: np.ndarray, point: complex, radius: int) -> None:
    """Let nothing within `radius` cells be a frontier."""
    x, y = round(point.real), round(point.imag)
    square = cells[SIGHT, max(x - radius, 0) : x + radius + 1, max(y - radius, 0) : y + radius + 1]
    square[:] = STRUCK * (square > 0)
