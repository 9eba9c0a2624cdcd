"""Draw episodes of several image goals, of which the last leads back to where the agent has been."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsgm.core.rig import Body
from tsgm.sim.pool import SimulatorConfig
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import Episode, Position
from tsgm.tasks.sampling import HEIGHT_LIMIT, SceneTooSmallError, deal_episodes, sample_episode

LEG = 3.0, 10.0
"""The fewest and the most geodesic metres from one goal to the next."""
HOME = 1.0
"""Metres from the start within which the last goal lies."""
TRIES, CANDIDATES = 20, 1024


def generate_round_trips(
    scenes: Sequence[Path], count: int, seed: int, body: Body, folder: Path, simulator: SimulatorConfig, goals: int
) -> list[Episode]:
    """As `generate_episodes`."""

    def draw(sim: Simulator, rng: np.random.Generator, _: str) -> Episode:
        return sample_round_trip(sim, rng, goals)

    lack = "no scene has room for several goals, which needs two places 5 m apart on one floor"
    simulator = replace(simulator, backend="embedded")
    return deal_episodes(scenes, count, seed, body, folder, simulator, ["multigoal"], draw, lack)


def sample_round_trip(sim: Simulator, rng: np.random.Generator, goals: int) -> Episode:
    """The first leg is hard. The last goal is near the start, and so in sight from it."""
    for _ in range(TRIES):
        first = sample_episode(sim, rng, 5.0, LEG[1])
        start, route = first.start_position, [first.goal_position]
        points = sim.navmesh.sample(rng, CANDIDATES, island=sim.navmesh.island_of(start))
        points = points[abs(points[:, 1] - start[1]) <= HEIGHT_LIMIT]
        at_home = [one for one in points if math.dist(one, start) < HOME and _is_plain_way(sim, start, one)]
        while len(route) < goals:
            choices = at_home if len(route) == goals - 1 else rng.permutation(points)[:64]
            goal = next((one for one in choices if LEG[0] <= sim.geodesic_distance(route[-1], one) <= LEG[1]), None)
            if goal is None:
                break
            route.append(tuple(goal.tolist()))
        else:
            legs = tuple(float(sim.geodesic_distance(*ends)) for ends in zip([start, *route], route, strict=False))
            trip = replace(first, other_goals=tuple(route[1:]), difficulty="multigoal")
            return replace(trip, geodesic_distance=sum(legs), leg_distances=legs)
    raise SceneTooSmallError(f"found no round trip of {goals} goals in {sim.path}: use a larger scene")


def _is_plain_way(sim: Simulator, start: Position, end: np.ndarray) -> bool:
    return sim.geodesic_distance(start, end) < 1.05 * math.dist(start, end)
