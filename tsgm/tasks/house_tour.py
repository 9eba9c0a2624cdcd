"""The drive on which a robot is shown a home. Its route depends on the scene alone, and on no episode."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tsgm.core.actions import Action
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.walk import Walk

SPOTS_PER_SQUARE_METRE = 3
PASSED = 1.5
"""Metres of walking within which the tour comes to every spot."""
LEG_STEPS = 1000
"""After so many, the tour gives up on the spot that it was making for."""


def tour_of(sim: Simulator, protocol: Protocol, share: float = 1.0) -> Iterator[tuple[Walk, Action]]:
    """Each pose of the tour, with the action that led there. It ends once `share` of the spots have been passed.

    The spots are strewn over the largest connected floor, with any storey that stairs lead to. The expert starts at one
    of them and always makes for the nearest that it has not passed, under the protocol's actuation noise.
    """
    rng, navmesh = np.random.default_rng(0), sim.navmesh
    count = 1 + int(SPOTS_PER_SQUARE_METRE * navmesh.island_areas.max())
    spots = navmesh.sample(rng, count, int(navmesh.island_areas.argmax()))
    routes, is_passed = navmesh.routes_to(spots), np.zeros(count, bool)
    rules = replace(protocol, success_distance=PASSED, max_steps=LEG_STEPS, goal_heading="start")
    rules = replace(rules, task="imagegoal", stall_limit=None, height_limit=None)

    def leg(position: np.ndarray, yaw: float, spot: int) -> Walk:
        return Walk(sim, Episode("tour", sim.path.name, tuple(position), yaw, tuple(spots[spot])), rules, rng)

    spot, action = 0, Action.STOP
    walk = leg(spots[spot], 0.0, spot)
    while True:
        yield walk, action
        distances = routes.distances(walk.position)
        is_passed[spot] |= walk.done or walk.at_goal
        is_passed |= distances < PASSED + 0.01  # So that no leg begins at its own end.
        if is_passed.mean() >= share:
            return
        if is_passed[spot]:
            spot = int(np.where(is_passed, np.inf, distances).argmin())
            walk = leg(walk.position, walk.yaw, spot)
        walk.step(action := expert_action(walk))
