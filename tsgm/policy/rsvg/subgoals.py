"""Which frontier to make for."""

import numpy as np

from tsgm.memory.atlas import importance, places_given, promise
from tsgm.policy.rsvg.frontiers import Frontiers

LEAST_AREA = 0.5
"""Square metres behind a frontier, below which it is not worth the walk."""
DETOUR = 6.0
"""Metres further than the nearest frontier, beyond which one is no candidate."""
SAME = 12
"""Cells from the last subgoal within which a frontier carries it on."""
LOYALTY, AREA_WEIGHT, PROMISE_WEIGHT = 1.5, 3.5, 9.0
"""Metres of route that are worth carrying on, and a factor of e in area and in promise."""
OWN_PLACE = 1.0
"""The nats of evidence that a frontier leads to the kind of place from which it was seen."""


def candidates(frontiers: Frontiers) -> Frontiers:
    is_kept = frontiers.areas > LEAST_AREA
    is_kept &= frontiers.lengths < frontiers.lengths.min(where=is_kept, initial=np.inf) + DETOUR
    return Frontiers(*(values[is_kept] for values in frontiers))


def promise_of(frontiers: Frontiers, reach: np.ndarray, holdings: np.ndarray, goal: int) -> np.ndarray:
    """(N,) from 0 to 1. The things seen round each say what kind of place it leads to, the telling ones most."""
    chances = places_given(holdings)
    belief = (frontiers.things * importance(chances)) @ chances.T + OWN_PLACE * np.eye(len(reach))[frontiers.kinds]
    return belief @ promise(reach, chances[:, goal]) / belief.sum(1)


def geometric_worth(frontiers: Frontiers) -> np.ndarray:
    """(N,) metres."""
    return AREA_WEIGHT * np.log(frontiers.areas) - frontiers.lengths


def choose(frontiers: Frontiers, worth: np.ndarray, last: complex) -> int:
    return int((worth + LOYALTY * (abs(frontiers.points - last) < SAME)).argmax())
