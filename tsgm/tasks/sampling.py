"""Draw episodes at random: one at a time, or a balanced set for a benchmark."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsgm.core.errors import TsgmError, require
from tsgm.core.progress import console
from tsgm.core.rig import Body, Rig
from tsgm.sim.navmesh import Navmesh
from tsgm.sim.pool import SimulatorConfig
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import DIFFICULTIES, Episode, difficulty_of

# Square metres. On a king-size bed, a body has under 3 to stand on.
SMALLEST_FLOOR = 5.0
# Metres between the heights of start and goal, as in the published sets.
HEIGHT_LIMIT = 0.5
BATCHES, PAIRS_PER_BATCH = 128, 32

Slot = tuple[int, str]
"""A scene's index and a difficulty or a category."""


class SceneTooSmallError(TsgmError):
    """No two places in the scene are as far apart as was asked."""


def sample_episode(sim: Simulator, rng: np.random.Generator, shortest: float, longest: float) -> Episode:
    """A start and a goal on one floor, from `shortest` to `longest` geodesic metres apart, with random headings."""
    for start, goal in _nearby_pairs(sim, rng, longest):
        distance = float(sim.geodesic_distance(start, goal))
        if shortest <= distance <= longest and math.isfinite(distance):
            start_yaw, goal_yaw = rng.uniform(-math.pi, math.pi, 2).tolist()
            return Episode(
                id="sampled",
                scene=sim.path.name,
                start_position=tuple(start.tolist()),
                start_yaw=start_yaw,
                goal_position=tuple(goal.tolist()),
                goal_yaw=goal_yaw,
                difficulty=difficulty_of(distance),
                geodesic_distance=distance,
            )
    raise SceneTooSmallError(
        f"found no two places on one floor of {sim.path} that are {shortest} to {longest} m apart: "
        "ask for shorter episodes or use a larger scene"
    )


def floor_areas(navmesh: Navmesh) -> np.ndarray:
    """Square metres of each island; 0 for one that is too small to be a floor."""
    areas = np.asarray(navmesh.island_areas, dtype=np.float64)
    return np.where(areas >= min(SMALLEST_FLOOR, areas.max()), areas, 0)


def _nearby_pairs(sim: Simulator, rng: np.random.Generator, longest: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Random pairs of connected points that pass the tests which need no path."""
    floors = floor_areas(sim.navmesh)
    for _ in range(BATCHES):
        island = int(rng.choice(len(floors), p=floors / floors.sum()))
        starts, goals = sim.navmesh.sample(rng, 2 * PAIRS_PER_BATCH, island=island).reshape(2, -1, 3)
        offsets = goals - starts
        near = (np.abs(offsets[:, 1]) <= HEIGHT_LIMIT) & (np.linalg.norm(offsets, axis=1) <= longest)
        yield from zip(starts[near], goals[near], strict=True)


def generate_episodes(
    scene_paths: Sequence[Path],
    count: int,
    seed: int,
    body: Body | None = None,
    folder: Path | None = None,
    simulator: SimulatorConfig | None = None,
) -> list[Episode]:
    """`count` episodes, ordered so that any prefix is spread evenly over the difficulties and the scenes.

    A scene that is too small for a difficulty hands its share to the others. Scenes are named relative to `folder`,
    by default the nearest one that holds them all.
    """

    def draw(sim: Simulator, rng: np.random.Generator, difficulty: str) -> Episode:
        return sample_episode(sim, rng, *DIFFICULTIES[difficulty])

    # Always on the embedded backend: Habitat bakes another navmesh, which would give other episodes.
    simulator = replace(simulator or SimulatorConfig(), backend="embedded")
    lack = "no scene has two places 1.5 m apart on one floor: check that the scenes are Z-up and in metres"
    return deal_episodes(scene_paths, count, seed, body, folder, simulator, list(DIFFICULTIES), draw, lack)


def deal_episodes(
    scene_paths: Sequence[Path],
    count: int,
    seed: int,
    body: Body | None,
    folder: Path | None,
    simulator: SimulatorConfig,
    kinds: list[str],
    draw: Callable[[Simulator, np.random.Generator, str], Episode],
    lack: str,
) -> list[Episode]:
    """Evenly over `kinds` of episode. `draw` may raise SceneTooSmallError, and `lack` is the message if all do."""
    require(scene_paths, "there are no scenes to make episodes in")
    require(count > 0, f"the count of episodes must be at least 1, not {count}")
    require(seed >= 0, f"the seed must not be negative, but is {seed}")
    paths = [path.absolute() for path in scene_paths]
    folder = folder.absolute() if folder else Path(os.path.commonpath([path.parent for path in paths]))
    drawn: dict[Slot, list[Episode]] = {}
    too_small: set[Slot] = set()
    while True:
        slots = _deal(count, len(paths), kinds, too_small)
        require(slots, lack)
        wanted = Counter(slots)
        short = sorted(slot for slot in wanted if len(drawn.get(slot, [])) < wanted[slot])
        if not short:
            break
        for scene in dict.fromkeys(scene for scene, _ in short):
            # One scene at a time, since a split of scans does not fit in memory.
            sim = simulator.open(paths[scene], body or Body(), Rig())
            for slot in (slot for slot in short if slot[0] == scene):
                rng = np.random.default_rng([seed, scene, kinds.index(slot[1])])
                try:
                    drawn[slot] = [draw(sim, rng, slot[1]) for _ in range(wanted[slot])]
                except SceneTooSmallError:
                    too_small.add(slot)
    for kind in kinds:
        if all((scene, kind) in too_small for scene in range(len(paths))):
            console.print(f"No scene has room for {kind} episodes, so the other kinds share them.")
    queues = {slot: iter(episodes) for slot, episodes in drawn.items()}
    return [
        replace(next(queues[slot]), id=str(number), scene=paths[slot[0]].relative_to(folder).as_posix())
        for number, slot in enumerate(slots)
    ]


def _deal(count: int, scenes: int, kinds: list[str], too_small: set[Slot]) -> list[Slot]:
    """Go round the kinds, and let each go round the scenes that fit it from a different first one."""
    circles = [[(scene, name) for scene in range(scenes) if (scene, name) not in too_small] for name in kinds]
    circles = [circle for circle in circles if circle]
    slots = []
    for number in range(count if circles else 0):
        lap, turn = divmod(number, len(circles))
        circle = circles[turn]
        slots.append(circle[(lap + turn * len(circle) // len(circles)) % len(circle)])
    return slots
