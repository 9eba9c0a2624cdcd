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
    """From the last stage back, each point's toll is the rest of the way. So one search serves a stage."""
    tolls, regions = [np.zeros(len(stages[-1]))], [navmesh.region(stages[-1])]
    for stage in stages[-2::-1]:
        tolls.insert(0, np.array([regions[0].distance(point) for point in stage]))
        regions.insert(0, navmesh.region(stage, tolls[0]))
    chosen, legs = [np.asarray(start)], []
    for stage, region, rests in zip(stages, regions, tolls, strict=True):
        metres, index = region.nearest(chosen[-1])
        chosen.append(stage[index])
        legs.append(max(metres - float(rests[index]), 0) if metres < math.inf else metres)
    return np.array(chosen[1:]), legs
