"""A batch of object-goal episodes for training.

They have fewer view points than episodes that are scored, and their distance is to an object's box, so that it goes on
falling as the agent comes in among the view points. The agent has arrived where it is under `REACH`.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch

from tsgm.core.categories import CATEGORIES
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import angle
from tsgm.core.poses import to_plane
from tsgm.core.records import Records
from tsgm.sim.navmesh.routes import WAYPOINT_GAP, route, ways_at
from tsgm.sim.navmesh.surface import spot_of
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import Target
from tsgm.tasks.labels import Labels, ObjectLabels
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import HEIGHT_LIMIT
from tsgm.tasks.survey import Survey, draw_spots
from tsgm.tasks.view_points import find_targets
from tsgm.tasks.walks import Start, Walks, sight_of

SPACING, WITHIN = 0.3, 0.8
"""Metres between training's view points, and from the box."""
DETOUR = 0.35
"""Metres added to the walk to a view point. It keeps a spot that is near the box, but behind a wall, out of reach."""
NEAREST_START = 1.5
MOST_OBJECTS, MOST_VIEWS = 24, 256
QUARRY = np.dtype(
    [
        # As the episode begins. A view point is one of the survey's targets, with the number of its object.
        *((name, "i8") for name in ("category", "views")),
        *((name, "i4", MOST_VIEWS) for name in ("targets", "owners")),
        *((name, "c8", MOST_OBJECTS) for name in ("centres", "halves")),
        # From where the agent is now.
        *((name, "f4", MOST_OBJECTS) for name in ("distances", "bearings")),
    ],
    align=True,
)


class ObjectSurvey(Survey):
    """Its targets are its spots and then the view points, and its kinds of episode are categories."""

    def __init__(
        self, sim: Simulator, categories: Sequence[str], rng: np.random.Generator, device: torch.device
    ) -> None:
        found, spots = find_targets(sim, categories, SPACING, WITHIN), draw_spots(sim.navmesh, rng)
        numbers: dict[tuple, int] = {}
        self.quarries = {name: _quarry(name, ones[:MOST_OBJECTS], numbers, len(spots)) for name, ones in found.items()}
        super().__init__(sim.navmesh, spots, device, list(numbers))

    def _plan_episodes(self, distances: np.ndarray) -> None:
        self.pairs = {}
        for name, (quarry,) in self.quarries.items():
            views = quarry["targets"][: quarry["views"]]
            nearest, metres = views[distances[:, views].argmin(1)], distances[:, views].min(1)
            is_level = abs(self.targets[nearest, 1] - self.spots[:, 1]) <= HEIGHT_LIMIT
            if len(starts := np.flatnonzero(is_level & (metres >= NEAREST_START) & (metres < np.inf))):
                self.pairs[name] = np.stack([starts, nearest[starts]], 1)


def _quarry(name: str, targets: tuple[Target, ...], numbers: dict[tuple, int], first: int) -> np.ndarray:
    """(1,) of QUARRY. Its view points are added to `numbers`, which count on from `first`."""
    views = [(tuple(point), owner) for owner, one in enumerate(targets) for point in one.view_points.tolist()]
    views, boxes = views[:: math.ceil(len(views) / MOST_VIEWS)], np.array([one.box for one in targets])
    quarry = np.zeros(1, QUARRY)
    quarry["category"], quarry["views"] = CATEGORIES.index(name), len(views)
    quarry["targets"][0, : len(views)] = [numbers.setdefault(point, first + len(numbers)) for point, _ in views]
    quarry["owners"][0, : len(views)] = [owner for _, owner in views]
    quarry["centres"][0, : len(boxes)] = to_plane(boxes.mean(1))
    quarry["halves"][0, : len(boxes)] = to_plane(boxes[:, 0] - boxes[:, 1]) / 2
    return quarry


class Hunts(Walks):
    """The goal of each row is whichever of its view points is the nearest for now."""

    def __init__(self, protocol: Protocol, size: int, device: torch.device) -> None:
        super().__init__(protocol, size, device)
        self.quarries = Records(QUARRY, device, size)

    def begin(self, rows: list[int], starts: Sequence[Start]) -> None:
        index = torch.tensor(rows, device=self.device)
        self.quarries.write(
            index, np.concatenate([cast(ObjectSurvey, one.survey).quarries[one.kind] for one in starts])
        )
        super().begin(rows, starts)
        self._settle()
        self.records["shortest_distance"][index] = self.records["distance"][index]

    def labelled(self, labels: Labels) -> ObjectLabels:
        walks, quarries = self.records, self.quarries
        position, heading = walks["position"].float(), torch.exp(1j * walks["yaw"].float())
        centres = quarries["centres"] + torch.complex(position[:, 2], position[:, 0])[:, None]
        own: dict[str, Any] = {name: quarries[name].clone() for name in ("halves", "distances", "bearings")}
        return ObjectLabels(**vars(labels), heading=heading, centres=centres, **own)

    def _settle(self) -> None:
        launch(_find_objects, self.size, self.records, self.sights, self.quarries)


@kernel
def _find_objects(worker: int, workers: int, walks: np.ndarray, sights: tuple, quarries: np.ndarray) -> None:
    for row in range(worker, len(walks), workers):
        walk, quarry = walks[row], quarries[row]
        ways, sight, here = ways_at(walk.ways), sight_of(walk, sights, row), spot_of(walk.position)
        facing, walk.distance = complex(math.cos(walk.yaw), -math.sin(walk.yaw)), math.inf
        for number in range(MOST_OBJECTS):
            quarry.distances[number] = math.inf
        for view in range(quarry.views):
            target, number = quarry.targets[view], quarry.owners[view]
            walked, site = route(ways, sight, target, WAYPOINT_GAP)
            offset, half = quarry.centres[number] - here, quarry.halves[number]
            gap = math.hypot(max(abs(offset.real) - half.real, 0.0), max(abs(offset.imag) - half.imag, 0.0))
            distance = max(walked + DETOUR, gap) + 1e-3 * walked
            if distance < quarry.distances[number]:
                quarry.distances[number] = distance
                quarry.bearings[number] = angle((spot_of(ways.sites.points[site]) - here) * facing)
            if distance < walk.distance:
                walk.distance, walk.goal = distance, target
                for axis in range(3):
                    walk.waypoint[axis] = ways.sites.points[site, axis]
                    walk.goal_position[axis] = ways.sites.points[len(ways.remaining) + target, axis]
