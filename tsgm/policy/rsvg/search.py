"""One episode's next action: stop at the goal, go for a second look at it, or else make for a frontier."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsgm.core.actions import Action
from tsgm.memory.floor import CELL
from tsgm.policy.rsvg.chart import SIGHT, strike_off
from tsgm.policy.rsvg.frontiers import Frontiers, find_frontiers, stand_before
from tsgm.policy.rsvg.marching import march, turns_to_take
from tsgm.policy.rsvg.subgoals import SAME, candidates, choose

SEARCH_RANGES = (4.0, 2.2, 1.3)
"""Metres from which the floor counts as searched: at first, and after each time that no frontier was left."""
LURES = (0.4, 0.25, 0.15)
"""The trust at which a sighting is worth a second look, in each of those rounds."""
LOOKS = 4
"""How many sightings are weighed against each other."""
DOUBT_COST = 6.0
"""Metres of route that a factor of e in trust is worth."""
PATIENCE, WAVERING = 14, 4
"""Forward steps without progress after which a subgoal is given up, and how many a change of subgoal counts for."""
ARRIVED = 2.0
"""Cells."""


@dataclass
class Plan:
    """What carries over from step to step."""

    subgoal: complex
    """In cells."""
    nearest: float
    """The fewest metres of route to it so far."""
    stalled: float
    """Forward steps without progress, since anything new came into view."""
    round: int


@dataclass(frozen=True)
class Situation:
    """In cells of the chart."""

    cells: np.ndarray
    here: complex
    heading: complex
    stride: float
    turn: float
    """Radians."""
    turning: int
    bumps: np.ndarray
    sightings: np.ndarray
    sides: np.ndarray
    trust: np.ndarray
    is_spent: np.ndarray
    """Of each sighting: it was reached, or could not be, and gave no reason to stop. This is written to."""


def next_move(now: Situation, plan: Plan, worth: Callable[[Frontiers], np.ndarray]) -> Action:
    """It revises `plan`, except in the middle of a turn. `worth` is in metres."""
    if not now.turning:
        field = march(now.cells, now.here, now.here)
        for _ in range(2 * LOOKS):
            if _approach(now, plan, field) or _explore(now, plan, field, worth):
                break
    field = march(now.cells, plan.subgoal, now.here)
    turns = turns_to_take(now.cells, field, now.here, now.heading, now.stride, now.turn, now.turning, now.bumps)
    return Action.FORWARD if turns == 0 else Action.LEFT if turns > 0 else Action.RIGHT


def _approach(now: Situation, plan: Plan, field: np.ndarray) -> bool:
    """Whether there is a sighting to go and look at."""
    while len(lures := np.flatnonzero((now.trust > LURES[plan.round]) & ~now.is_spent)):
        doubts = -DOUBT_COST * np.log(now.trust[lures])
        first = np.argsort(doubts + CELL * abs(now.sightings[lures] - now.here))[:LOOKS]
        stands = [stand_before(now.cells, field, now.sightings[one], now.sides[one]) for one in lures[first]]
        spots, lengths = map(np.array, zip(*stands, strict=True))
        best = (lengths + doubts[first] - 0.5 * (abs(spots - plan.subgoal) < SAME)).argmin()
        if lengths[best] == np.inf:
            return False
        if _pursue(now, plan, spots[best], lengths[best]):
            return True
        now.is_spent[abs(now.sightings - now.sightings[lures[first[best]]]) < 3] = True
    return False


def _explore(now: Situation, plan: Plan, field: np.ndarray, worth: Callable[[Frontiers], np.ndarray]) -> bool:
    """Whether it found a frontier to go to. If not, something has changed, so that it is worth asking again."""
    frontiers = candidates(find_frontiers(now.cells, field, SEARCH_RANGES[plan.round]))
    if not len(frontiers.points):
        if plan.round == len(SEARCH_RANGES) - 1:
            now.cells[SIGHT] = now.cells[SIGHT].clip(max=1)
        now.is_spent[:] = False
        plan.round = min(plan.round + 1, len(SEARCH_RANGES) - 1)
        return False
    best = choose(frontiers, worth(frontiers), plan.subgoal)
    if _pursue(now, plan, frontiers.points[best], frontiers.lengths[best]):
        return True
    strike_off(now.cells, frontiers.points[best], 5)
    return False


def _pursue(now: Situation, plan: Plan, subgoal: complex, length: float) -> bool:
    """Make it the subgoal. False if the agent is there already, or has long been getting no nearer."""
    moved, is_nearer = abs(subgoal - plan.subgoal), length < plan.nearest - CELL
    plan.stalled = max(plan.stalled + (WAVERING if moved > SAME else -0.1 if is_nearer else 1), 0)
    plan.subgoal, plan.nearest = subgoal, length if moved > ARRIVED or is_nearer else plan.nearest
    if abs(subgoal - now.here) > ARRIVED and plan.stalled <= PATIENCE:
        return True
    plan.stalled = 0
    return False
