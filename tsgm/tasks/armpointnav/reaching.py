"""How to get the hand to a point without touching anything, and where to stand for that."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from tsgm.core.poses import from_plane, seen_from
from tsgm.sim.navmesh import Navmesh
from tsgm.tasks.armpointnav.arm import (
    AHEAD,
    ASIDE,
    HIGHEST,
    LIFT,
    LOWEST,
    MOVES,
    NUDGE,
    SLACK,
    YAW,
    ArmAction,
    at_rest,
    is_possible,
    offset_between,
    shoulder_of,
)
from tsgm.tasks.armpointnav.physics import World

OVER_ITEM, OVER_GOAL = np.array([0, 0.11, 0]), np.array([0, 0.05, 0])
"""Where the hand should be from an item's middle, and a held item from its goal."""
CLEARANCES = (2, 4, 6, 8, 1, 0)
"""Nudges above its end at which the hand may cross, the best first."""
NEAREST, STAND, FARTHEST = 0.2, 0.42, 0.52
"""Metres from a stand to what it reaches for."""
COMFORTABLE = 0.58
"""Metres from the base within which it is worth reaching out."""
_RING = from_plane(STAND * np.exp(2j * np.pi * np.arange(12) / 12)) - (0, 0.8, 0)
"""From a point in reach to about where the floor is, all round."""


def reaching(posture: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The posture, on the same spot, whose hand is nearest to that point. It may be beyond the joints."""
    ahead, aside, up = NUDGE * np.round(offset_between(shoulder_of(posture), point, posture[YAW]) / NUDGE)
    return np.array([*posture[:LIFT], posture[LIFT] + up, ahead, aside, 0])


def way_down_to(world: World, posture: np.ndarray, end: np.ndarray) -> list[ArmAction] | None:
    """Across, well above the end, and then down."""
    heights = [end[LIFT] + NUDGE * clearance for clearance in CLEARANCES]
    is_above = np.abs(end - posture)[AHEAD:].max() < SLACK
    return way_by(world, posture, end, [posture[LIFT]] * bool(is_above or posture[LIFT] > heights[0] + SLACK) + heights)


def way_by(world: World, posture: np.ndarray, end: np.ndarray, lifts: Iterable[float]) -> list[ArmAction] | None:
    """Up or down to the first of `lifts` that leaves the way free, across, and to the end's unless that is NaN."""
    ahead, aside = (round(change / NUDGE) for change in (end - posture)[[AHEAD, ASIDE]])
    across = []
    while ahead or aside:
        if abs(ahead) > abs(aside):
            across.append(ArmAction.HAND_OUT if ahead > 0 else ArmAction.HAND_IN)
            ahead -= 1 if ahead > 0 else -1
        else:
            across.append(ArmAction.HAND_LEFT if aside > 0 else ArmAction.HAND_RIGHT)
            aside -= 1 if aside > 0 else -1
    for lift in (lift for lift in lifts if LOWEST - SLACK < lift < HIGHEST + SLACK):
        actions = _lifting(posture[LIFT], lift) + across + ([] if math.isnan(end[LIFT]) else _lifting(lift, end[LIFT]))
        halves = np.repeat(MOVES[actions] / 2, 2, 0)
        if not actions or world.is_free(posture + halves.cumsum(0)):
            return actions
    return None


def stands(world: World, navmesh: Navmesh, island: int, point: np.ndarray) -> Iterator[np.ndarray]:
    """Spots on that island from which the hand can get to `point`."""
    for spot in map(navmesh.snap, point + _RING):
        offset = seen_from(spot, 0, point)
        if NEAREST < abs(offset) < FARTHEST and navmesh.island_of(spot) == island:
            posture = at_rest(spot, float(np.angle(offset)))
            if is_possible(end := reaching(posture, point)) and way_down_to(world, posture, end) is not None:
                yield spot


def _lifting(start: float, end: float) -> list[ArmAction]:
    return [ArmAction.LIFT_UP if end > start else ArmAction.LIFT_DOWN] * round(abs(end - start) / NUDGE)
