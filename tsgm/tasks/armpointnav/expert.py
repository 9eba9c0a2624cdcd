"""The scripted expert. It advises from whatever state an errand is in, so it can also teach."""

import math
from collections import Counter

import numpy as np

from tsgm.core.poses import seen_from
from tsgm.tasks.armpointnav.arm import (
    AT_REST,
    BASE,
    LIFT,
    MOVES,
    NUDGE,
    REACH,
    SLACK,
    TUCKED,
    TURN,
    UP,
    YAW,
    ArmAction,
    between,
    in_scene,
    is_possible,
    is_tucked,
)
from tsgm.tasks.armpointnav.errand import Errand
from tsgm.tasks.armpointnav.reaching import (
    CLEARANCES,
    COMFORTABLE,
    OVER_GOAL,
    OVER_ITEM,
    reaching,
    stands,
    way_by,
    way_down_to,
)

ARRIVED = 0.12
"""Metres from a stand. If it still cannot reach from there, it tries another."""
PER_TURN, PER_RETURN = 0.02, 0.1
"""Metres of progress that a turn must gain, and a step to where it has been."""


class Expert:
    def __init__(self, errand: Errand) -> None:
        self.errand, self._aimed_at = errand, np.full(3, np.inf)
        self._stands: list[np.ndarray] = []
        self._plan: list[ArmAction] = []
        self._visits: Counter[tuple[float, ...]] = Counter()

    def advise(self) -> ArmAction:
        """Call it once a step. It keeps to a plan for as long as its advice is taken."""
        errand = self.errand
        is_followed = self._plan and errand.action == self._plan.pop(0) and not (errand.failed or errand.contacts.items)
        if not (is_followed and self._plan):
            self._plan = self._think()
        return self._plan[0]

    def bearing(self) -> float:
        """Radians to the left: which way the shortest path to a stand sets out."""
        posture = self.errand.posture
        self._choose_stands()
        distances, waypoints = self._routes.waypoints(posture[BASE])
        return float(np.angle(seen_from(posture[BASE], posture[YAW], waypoints[distances.argmin()])))

    def _think(self) -> list[ArmAction]:
        errand, posture = self.errand, self.errand.posture
        if abs(posture[UP]) > SLACK:
            return [self._first_free(ArmAction.HAND_DOWN if posture[UP] > 0 else ArmAction.HAND_UP)]
        offset, grip = seen_from(posture[BASE], posture[YAW], self._place), errand.world.grip
        if abs(offset) < (COMFORTABLE if is_tucked(posture) else REACH + NUDGE):
            turns = round(np.angle(offset) / TURN) * is_tucked(posture)
            facing = posture + turns * MOVES[ArmAction.LEFT]
            end = reaching(facing, self._point(facing[YAW]))
            way = way_down_to(errand.world, facing, end) if is_possible(end) else None
            if way is not None and (not turns or errand.world.is_free(between(posture, facing))):
                return [*_turning(turns), *way, ArmAction.DONE if grip else ArmAction.PICK_UP]
        if errand.is_delivered:
            return [ArmAction.DONE]
        return self._walk() if is_tucked(posture) else self._tuck()

    @property
    def _place(self) -> np.ndarray:
        return self.errand.goal if self.errand.world.grip else self.errand.item_position

    def _point(self, yaw: float) -> np.ndarray:
        """Where the hand should be, when the base faces that way."""
        grip = self.errand.world.grip
        return self._place + (OVER_GOAL - in_scene(grip.offset, yaw) if grip else OVER_ITEM)

    def _tuck(self) -> list[ArmAction]:
        errand, posture = self.errand, self.errand.posture
        least = posture[LIFT]
        if errand.world.grip and math.dist(errand.item_position[::2], errand.item_start[::2]) < NUDGE:
            least += NUDGE * max(0, CLEARANCES[0] - round((errand.item_position - errand.item_start)[1] / NUDGE))
        lifts = [least + NUDGE * more for more in (0, 2, 4, 6, -1, -2, -4)]
        way = way_by(errand.world, posture, np.array([*posture[:LIFT], math.nan, TUCKED, 0, 0]), lifts)
        return way or [self._first_free(ArmAction.HAND_IN, ArmAction.LIFT_UP)]

    def _walk(self) -> list[ArmAction]:
        """Turns, and one step."""
        errand, posture = self.errand, self.errand.posture
        self._choose_stands()
        if (distances := self._routes.distances(posture[BASE])).min() < ARRIVED:
            self._keep([spot for spot, metres in zip(self._stands, distances, strict=True) if metres >= ARRIVED])
            self._choose_stands()
        self._visits[_cell(posture)] += 1
        steps = []
        for turns in range(-3, 5):
            moved = errand.after(facing := posture + turns * MOVES[ArmAction.LEFT], ArmAction.FORWARD)
            if math.dist(moved[BASE], posture[BASE]) > NUDGE / 2:
                dislike = PER_TURN * abs(turns) + PER_RETURN * self._visits[_cell(moved)]
                steps.append((self._routes.distances(moved[BASE]).min() + dislike, turns, facing, moved))
        for _, turns, facing, moved in sorted(steps):
            if errand.world.is_free(np.concatenate([between(posture, facing), between(facing, moved)])[2:]):
                return [*_turning(turns), ArmAction.FORWARD]
            if posture[LIFT] > AT_REST + SLACK:
                break
        return [self._first_free(ArmAction.LIFT_DOWN if posture[LIFT] > AT_REST + SLACK else ArmAction.LIFT_UP)]

    def _choose_stands(self) -> None:
        errand, floor = self.errand, self.errand.posture[BASE]
        if math.dist(self._place, self._aimed_at) > NUDGE:
            self._aimed_at, self._stands, self._visits = self._place.copy(), [], Counter()
        if not self._stands:
            point, navmesh = self._point(errand.posture[YAW]), errand.sim.navmesh
            self._keep(list(stands(errand.world, navmesh, navmesh.island_of(floor), point)) or [floor])

    def _keep(self, spots: list[np.ndarray]) -> None:
        self._stands = spots
        if spots:
            self._routes = self.errand.sim.navmesh.routes_to(spots)

    def _first_free(self, *actions: ArmAction) -> ArmAction:
        """Of those, or failing that of any that move."""
        errand = self.errand
        for action in (*actions, *list(ArmAction)[ArmAction.LIFT_UP :], ArmAction.LEFT):
            moved = errand.after(errand.posture, action)
            if is_possible(moved) and errand.world.is_free(between(errand.posture, moved)[1:]):
                return action
        return ArmAction.RIGHT


def _turning(turns: int) -> list[ArmAction]:
    return [ArmAction.LEFT if turns > 0 else ArmAction.RIGHT] * abs(turns)


def _cell(posture: np.ndarray) -> tuple[float, ...]:
    return tuple(posture[BASE].round(1).tolist())
