"""The shortest route that finds one category after another."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tsgm.sim.navmesh import Navmesh

MOST_POINTS = 64
"""Of each stage, in one pass. A first pass looks at a spread of them, and a second at those around its choice."""


def shortest_itinerary(
    navmesh: Navmesh, start: ArrayLike, stages: Sequence[np.ndarray]
) -> tuple[np.ndarray, list[float]]:
    """Through one of each stage's (V, 3) points in turn: those points, and the metres to each from the one before.

    The nearest of one stage is not always the best, since the next may lie another way. With no route, some are inf.
    """
    spread = [stage[:: math.ceil(len(stage) / MOST_POINTS)] for stage in stages]
    chosen, _ = _best(navmesh, start, spread)
    gaps = (np.linalg.norm(stage - point, axis=1) for stage, point in zip(stages, chosen, strict=True))
    return _best(navmesh, start, [stage[gap.argsort()[:MOST_POINTS]] for stage, gap in zip(stages, gaps, strict=True)])


def _best(navmesh: Navmesh, start: ArrayLike, stages: Sequence[np.ndarray]) -> tuple[np.ndarray, list[float]]:
    points, totals, tables = np.array([start]), np.zeros(1), []
    for stage in stages:
        routes = navmesh.routes_to(stage)
        metres = np.array([routes.distances(point) for point in points])
        tables.append((metres, (totals[:, None] + metres).argmin(0)))
        points, totals = stage, (totals[:, None] + metres).min(0)
    index, chosen, legs = int(totals.argmin()), [], []
    for stage, (metres, earlier) in zip(reversed(stages), reversed(tables), strict=True):
        chosen.append(stage[index])
        legs.append(float(metres[earlier[index], index]))
        index = earlier[index]
    return np.array(chosen[::-1]), legs[::-1]
