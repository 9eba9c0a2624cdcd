"""Where on the chart there is more to search, and where to stand before something that was seen."""

import math
from typing import NamedTuple

import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.core.kernels import allocating, device
from tsgm.core.plane import dot, norm, unit
from tsgm.memory.floor import CELL
from tsgm.policy.rsvg.chart import CROWDING, HORIZON, KIND, SIDE, SIGHT, STRUCK, THING, WALL, cell

APART = 10
"""Cells between two frontiers."""
RAYS, OUTLOOK = 48, 30
"""How many rays look round from a frontier, and for how many cells."""
NARROW = 12
"""The most crowding at which the body still fits."""
GLIMPSED = 0.5
"""What a cell that was seen from too far counts for, beside one never seen."""
STAND = 7
"""Cells from a sighting within which to stand."""
_CATEGORIES = len(CATEGORIES)


class Frontiers(NamedTuple):
    """N of them, nearest first."""

    points: np.ndarray
    lengths: np.ndarray
    """Metres of route."""
    areas: np.ndarray
    """Square metres that it may bring into view."""
    things: np.ndarray
    """(N, categories) from 0 to 1: how near to it, and how far onward, each was seen."""
    kinds: np.ndarray
    """The kind of place from which it was seen."""


@allocating
def find_frontiers(cells: np.ndarray, field: np.ndarray, search_range: float) -> Frontiers:
    """The edge of what has been seen from within `search_range` metres. `field` holds the lengths of routes."""
    least, edge = HORIZON - search_range / CELL, []
    for x in range(1, SIDE - 1):
        for y in range(1, SIDE - 1):
            if field[x, y] < math.inf and least <= cells[SIGHT, x, y] < STRUCK and cells[CROWDING, x, y] <= NARROW:
                for across, along in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
                    if cells[SIGHT, across, along] < least and not cells[WALL, across, along]:
                        edge.append((field[x, y], x, y))
    points, count = np.empty(len(edge), np.complex128), 0
    for _, x, y in sorted(edge):
        is_apart = True
        for other in points[:count]:
            is_apart &= norm(other - complex(x, y)) >= APART
        points[count], count = complex(x, y), count + is_apart
    numbers = np.zeros(count), np.zeros(count), np.zeros((count, _CATEGORIES)), np.zeros(count, np.int64)
    found = Frontiers(points[:count], *numbers)
    for index, point in enumerate(found.points):
        x, y = cell(point)
        found.lengths[index], found.kinds[index] = field[x, y], cells[KIND, x, y]
        found.areas[index] = _look_round(cells, point, least, found.things[index])
    return found


@allocating
def _look_round(cells: np.ndarray, point: complex, least: float, things: np.ndarray) -> float:
    """The area that no known wall hides from `point` and that is yet to be searched. It also fills `things`."""
    directions, area, onward = np.exp(1j * np.arange(RAYS) * (math.tau / RAYS)), 0.0, 0j
    ends = np.zeros(RAYS, np.int64)
    for ray, direction in enumerate(directions):
        ends[ray] = _clear_for(cells, point, direction, OUTLOOK)
        for step in range(1, ends[ray]):
            x, y = cell(point + step * direction)
            share = (cells[SIGHT, x, y] < least) * (GLIMPSED if cells[SIGHT, x, y] else 1.0) * step * math.tau / RAYS
            area, onward = area + share * CELL**2, onward + share * direction
    for ray, direction in enumerate(directions):
        weight = min(0.8 + 0.7 * dot(direction, unit(onward)), 1.0)
        for step in range(ends[ray] + 2):
            x, y = cell(point + step * direction)
            category = np.int64(cells[THING, x, y]) - 1
            if category >= 0:
                things[category] = max(things[category], weight * (1 - 0.5 * step / OUTLOOK))
    return area


@device
def _clear_for(cells: np.ndarray, start: complex, direction: complex, most: int) -> int:
    """Cells to the first wall. A ray cannot slip between two that touch at a corner."""
    last_x, last_y = cell(start)
    for step in range(1, most):
        x, y = cell(start + step * direction)
        if cells[WALL, x, y] or (cells[WALL, last_x, y] and cells[WALL, x, last_y]):
            return step
        last_x, last_y = x, y
    return most


@allocating
def stand_before(cells: np.ndarray, field: np.ndarray, point: complex, side: complex) -> tuple[complex, float]:
    """The best spot from which to see `point`, which was seen from `side`, and the metres of route to it."""
    reach, best, least = 2 * STAND, point, math.inf
    (first_x, first_y), (last_x, last_y) = cell(point - reach * (1 + 1j)), cell(point + reach * (1 + 1j))
    for x in range(first_x, last_x + 1):
        for y in range(first_y, last_y + 1):
            offset = complex(x, y) - point
            total = field[x, y] + 0.6 * max(norm(offset) - STAND, 0.0) + 0.3 * max(cells[CROWDING, x, y] - NARROW, 0)
            total += 5 * (dot(unit(offset), side) < -0.2)
            steps = int(norm(offset)) - 2
            if total < least and _clear_for(cells, complex(x, y), -unit(offset), steps) >= steps:
                best, least = complex(x, y), total
    return best, least
