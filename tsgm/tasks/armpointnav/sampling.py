"""Draw errands: an item among others on some piece of furniture, a goal on another spot, and a start."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from tsgm.core.poses import from_plane
from tsgm.sim.embedded.scene import Scene
from tsgm.sim.pool import SimulatorConfig
from tsgm.sim.simulator import Simulator
from tsgm.tasks.armpointnav.arm import BODY
from tsgm.tasks.armpointnav.items import ABSENT, HALVES, KINDS, Grip, listed, upright
from tsgm.tasks.armpointnav.physics import SKIN, World, scene_of
from tsgm.tasks.armpointnav.reaching import FARTHEST, OVER_GOAL, OVER_ITEM, stands
from tsgm.tasks.episodes import DIFFICULTIES, Episode
from tsgm.tasks.sampling import SceneTooSmallError, deal_episodes, floor_areas

LACK = "no scene has level furniture that the arm can reach: use generated houses, or others with flat tables"
LOWEST_TOP, HIGHEST_TOP = 0.3, 1.0
"""Metres above the navmesh."""
SHORTEST_CARRY, SHORTEST_WALK = 0.75, 0.3
"""Metres: from the item to the goal in a straight line, and from the start to a stand by the item."""
CROWDING = 0.12, 0.35
"""The least and the most metres from the item, or from the goal, to each of the other items."""
ATTEMPTS, TRIES = 40, 24
_FEET = 0.05 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


class Place(NamedTuple):
    point: np.ndarray
    """On a piece of furniture."""
    stands: list[np.ndarray]
    """From which the arm reaches it."""


class Tops:
    """A scene's level triangles that face up."""

    def __init__(self, scene: Scene) -> None:
        triangles = scene.triangles()
        triangles = triangles[np.ptp(triangles[..., 1], axis=1) < 1e-4]
        areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])[:, 1]
        self.triangles, self.areas = triangles[areas > 0].astype(float), areas[areas > 0].astype(float)
        self.heights, self._outlines = self.triangles[:, 0, 1], shapely.polygons(self.triangles[..., ::2])

    def sample(self, rng: np.random.Generator, floor: np.ndarray, metres: float) -> np.ndarray:
        """Up to TRIES points at the height of furniture, within about that many metres of the spot `floor`."""
        rises, gaps = self.heights - floor[1], np.linalg.norm(self.triangles[:, 0, ::2] - floor[::2], axis=1)
        areas = self.areas * (rises >= LOWEST_TOP) * (rises <= HIGHEST_TOP) * (gaps < metres)
        if not areas.any():
            return np.empty((0, 3))
        chosen = self.triangles[rng.choice(len(areas), TRIES, p=areas / areas.sum())]
        return np.einsum("pv,pvc->pc", rng.dirichlet(np.ones(3), TRIES), chosen)

    def bears(self, point: np.ndarray) -> bool:
        """Whether an item there would stand on it whole."""
        level = self._outlines[np.abs(self.heights - point[1]) < 1e-3]
        return bool(shapely.intersects_xy(level[:, None], *(point[::2] + _FEET).T).any(0).all())


_TOPS: WeakKeyDictionary[Simulator, Tops] = WeakKeyDictionary()


def generate_errands(
    scenes: Sequence[Path], count: int, seed: int, folder: Path, simulator: SimulatorConfig
) -> list[Episode]:
    """Any prefix is spread evenly over the difficulties and the scenes."""
    return deal_episodes(scenes, count, seed, BODY, folder, simulator, list(DIFFICULTIES), sample_errand, LACK)


def sample_errand(sim: Simulator, rng: np.random.Generator, difficulty: str) -> Episode:
    """The difficulty is that of the shortest walk to a stand by the item, and on to one by the goal."""
    if sim not in _TOPS:
        _TOPS[sim] = Tops(scene_of(sim))
    (shortest, longest), navmesh, floors = DIFFICULTIES[difficulty], sim.navmesh, floor_areas(sim.navmesh)
    for _ in range(ATTEMPTS):
        starts = navmesh.sample(rng, 4 * TRIES, int(rng.choice(len(floors), p=floors / floors.sum())))
        item = int(rng.integers(len(KINDS)))
        if not (first := _place(sim, rng, item, starts[0], longest)):
            continue
        if not (second := _place(sim, rng, item, first.stands[0], longest, first.point)):
            continue
        to_item = navmesh.routes_to(first.stands)
        onward = np.min([to_item.distances(stand) for stand in second.stands], axis=0)
        for start in starts if onward.min() < longest else ():
            walks = to_item.distances(start)
            if walks.min() > SHORTEST_WALK and shortest <= (total := float((walks + onward).min())) <= longest:
                return Episode(
                    id="sampled",
                    scene=sim.path.name,
                    start_position=tuple(start.tolist()),
                    start_yaw=rng.uniform(-math.pi, math.pi),
                    goal_position=tuple(_standing(item, second.point, 0)[:3].tolist()),
                    difficulty=difficulty,
                    geodesic_distance=total,
                    details=listed(_lay_out(sim, rng, item, first.point, second.point)),
                )
    raise SceneTooSmallError(f"found no {difficulty} errand in {sim.path}")


def _place(
    sim: Simulator,
    rng: np.random.Generator,
    item: int,
    floor: np.ndarray,
    metres: float,
    origin: np.ndarray | None = None,
) -> Place | None:
    """One to which the arm could bring that item from `origin`; or without that, at which it could also pick it up."""
    tops, world = _TOPS[sim], World(scene_of(sim), ABSENT.copy())
    for point in tops.sample(rng, floor, metres):
        if origin is not None and math.dist(point[::2], origin[::2]) < SHORTEST_CARRY:
            continue
        below = np.array([point[0], floor[1], point[2]])
        if not (math.dist(below, sim.navmesh.snap(below)) < FARTHEST and tops.bears(point)):
            continue
        world.poses[item] = _standing(item, point, 0)
        if not world.fits(item):
            continue
        holding = World(world.scene, ABSENT, Grip(item, np.array([0, 0, -OVER_ITEM[1]]), ABSENT[0, 3:]))
        hand, island = world.poses[item, :3] + OVER_ITEM, sim.navmesh.island_of(floor)
        spots = stands(holding, sim.navmesh, island, hand + OVER_GOAL)
        if origin is None and next(spots, None) is not None:
            spots = stands(world, sim.navmesh, island, hand)
        if found := list(spots):
            return Place(point, found)
    return None


def _lay_out(
    sim: Simulator, rng: np.random.Generator, item: int, origin: np.ndarray, goal: np.ndarray
) -> dict[int, np.ndarray]:
    """The item, and then as many of the others as find room beside it and beside the goal."""
    world, placed = World(scene_of(sim), ABSENT.copy()), [item]
    world.poses[item] = _standing(item, origin, rng.uniform(-math.pi, math.pi))
    if not world.fits(item):
        world.poses[item] = _standing(item, origin, 0)
    for number, other in enumerate(rng.permutation(np.delete(np.arange(len(KINDS)), item)).tolist()):
        for metres, bearing, yaw in rng.uniform((CROWDING[0], 0, 0), (CROWDING[1], math.tau, math.pi), (TRIES, 3)):
            point = (origin if number % 2 else goal) + from_plane(metres * np.exp(1j * bearing))
            world.poses[other] = _standing(other, point, yaw)
            if _TOPS[sim].bears(point) and world.fits(other):
                placed.append(other)
                break
            world.poses[other] = ABSENT[other]
    return {one: world.poses[one] for one in placed}


def _standing(item: int, point: np.ndarray, yaw: float) -> np.ndarray:
    return upright(point + np.array([0, HALVES[item, 1] + SKIN, 0]), yaw)
