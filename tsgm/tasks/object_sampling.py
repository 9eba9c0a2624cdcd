"""Draw object-goal episodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsgm.core.categories import GOALS
from tsgm.core.errors import require
from tsgm.core.progress import console, progress_bar
from tsgm.core.rig import Body
from tsgm.sim.pool import SimulatorConfig
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import Episode, Target, difficulty_of
from tsgm.tasks.itinerary import shortest_itinerary
from tsgm.tasks.sampling import HEIGHT_LIMIT, SceneTooSmallError, deal_episodes
from tsgm.tasks.view_points import find_targets
from tsgm.tasks.walk import goal_region, view_points

NEAREST_START, FURTHEST_START = 2.0, 30.0
"""Metres from the view points: the first in a straight line, and the second along the floor, as in Habitat's sets."""
TRIES, ORDERS = 4096, 30


def sample_object_episode(sim: Simulator, rng: np.random.Generator, name: str, targets: tuple[Target, ...]) -> Episode:
    """A start on the floor of the nearest view point, so that no episode needs the stairs."""
    points, region = view_points(targets), goal_region(sim, targets)
    for start in sim.navmesh.sample(rng, TRIES):
        if np.linalg.norm(points - start, axis=1).min() >= NEAREST_START:
            distance, nearest = region.nearest(start)
            if distance <= FURTHEST_START and abs(points[nearest, 1] - start[1]) <= HEIGHT_LIMIT:
                return Episode(
                    id="sampled",
                    scene=sim.path.name,
                    start_position=tuple(start.tolist()),
                    start_yaw=rng.uniform(-math.pi, math.pi),
                    goal_position=targets[0].position,
                    difficulty=difficulty_of(distance),
                    geodesic_distance=distance,
                    other_goals=tuple(one.position for one in targets[1:]),
                    categories=(name,),
                    targets=targets,
                )
    raise SceneTooSmallError(f"nowhere in {sim.path} is {NEAREST_START} m from every {name} and on a floor with one")


def sample_errands(
    sim: Simulator, rng: np.random.Generator, name: str, found: Mapping[str, tuple[Target, ...]], goals: int
) -> Episode:
    """`name`, and then other categories, each a walk from the one before and on its floor."""
    others = [other for other in found if other != name]
    for _ in range(ORDERS if len(others) >= goals - 1 else 0):
        episode = sample_object_episode(sim, rng, name, found[name])
        if goals == 1:
            return episode
        names = (name, *rng.permutation(others)[: goals - 1].tolist())
        start, targets = episode.start_position, tuple(found[one] for one in names)
        points, legs = shortest_itinerary(sim.navmesh, start, list(map(view_points, targets)))
        is_level = (abs(points[:, 1] - start[1]) <= HEIGHT_LIMIT).all()
        if is_level and all(NEAREST_START <= leg <= FURTHEST_START for leg in legs):
            episode = replace(episode, categories=names, later_targets=targets[1:], difficulty="multigoal")
            return replace(episode, geodesic_distance=sum(legs), leg_distances=tuple(legs))
    raise SceneTooSmallError(f"{sim.path} has no {goals} categories on one floor that lie {NEAREST_START} m apart")


def generate_object_episodes(
    scene_paths: Sequence[Path],
    count: int,
    seed: int,
    body: Body | None = None,
    folder: Path | None = None,
    simulator: SimulatorConfig | None = None,
    categories: Sequence[str] = GOALS,
    goals: int = 1,
) -> list[Episode]:
    """As `generate_episodes`, spread evenly over the first categories and the scenes that have them."""
    require(goals <= len(categories), f"{goals} goals need as many categories, not only {', '.join(categories)}")
    paths, simulator = scenes_with_boxes(scene_paths, simulator or SimulatorConfig())
    found: dict[Path, dict[str, tuple[Target, ...]]] = {}

    def draw(sim: Simulator, rng: np.random.Generator, name: str) -> Episode:
        if sim.path not in found:
            found[sim.path] = find_targets(sim, categories)
            advance()
        if name not in found[sim.path]:
            raise SceneTooSmallError(f"{sim.path} has no {name} that can be reached")
        return sample_errands(sim, rng, name, found[sim.path], goals)

    lack = (
        f"no scene has a {' or '.join(categories)} that can be seen from within 1 m and is {NEAREST_START} m from a "
        "start: check that the boxes in NAME.objects.json are in Habitat's frame, with y up, in metres"
    )
    with progress_bar("Finding view points", min(len(paths), count)) as advance:
        return deal_episodes(paths, count, seed, body, folder, simulator, list(categories), draw, lack)


def scenes_with_boxes(scene_paths: Sequence[Path], simulator: SimulatorConfig) -> tuple[list[Path], SimulatorConfig]:
    """Those that say where their objects are, and the simulator in which to draw episodes there."""
    paths = [path for path in scene_paths if path.with_suffix(".objects.json").is_file()]
    if not paths and simulator.backend == "habitat":  # Only it reads the labels of scans.
        paths = list(scene_paths)
    else:
        simulator = replace(simulator, backend="embedded")
    require(
        paths,
        "object goals and scene graphs need the boxes of the objects: put a NAME.objects.json beside each scene, "
        "or its Gibson or MP3D semantic files and set simulator.backend=habitat",
    )
    for path in sorted(set(scene_paths) - set(paths)):
        console.print(f"Leaving out {path}, which has no {path.stem}.objects.json beside it.")
    return paths, simulator
