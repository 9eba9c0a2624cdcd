"""The exploring teacher. It knows the map, but not where the goal is until the agent could have seen it.

A teacher that always takes the shortest path cannot be imitated while the goal is out of sight.
"""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import angle, squared
from tsgm.core.records import Records
from tsgm.core.rig import Rig
from tsgm.sim.navmesh.routes import WAYPOINT_GAP, route, ways_at
from tsgm.sim.navmesh.surface import spot_of
from tsgm.tasks.episodes import DIFFICULTIES
from tsgm.tasks.footprints import Footprints
from tsgm.tasks.labels import Labels
from tsgm.tasks.survey import MOST_SPOTS
from tsgm.tasks.walks import Walks, sight_of

BINS = 96
"""Advice is a histogram of bearings: bin k is centred k / BINS of a full turn to the left."""
SEEN_WITHIN, NOTICED_WITHIN, RECOGNISED_WITHIN = 3.5, 1.2, 4.0
"""Metres: a spot in plain sight is seen, a spot round a corner is noticed, and a goal in sight is recognised."""
TURN_COST = 0.8
"""Metres of walking that a radian of turning is worth."""
STRAY_COST = 0.3
"""Per metre that a spot lies from the start: near goals are likelier than far ones."""
OUT_OF_BOUNDS_COST = 12.0
"""Metres, for a spot where no goal is put: on another floor, or too far from the start."""
SOFTNESS = 0.7
"""Metres. Spots that cost about this much more than the best still draw some of the advice."""
FURTHEST_GOAL = DIFFICULTIES["hard"][1]
FOR_OBJECTS = 0.7, 20.0
"""In place of NOTICED_WITHIN and FURTHEST_GOAL: an object hides round a corner more easily, and may be anywhere."""

_TEACHER = np.dtype([("has_begun", "?"), ("sees_goal", "?"), ("has_seen_goal", "?")])
_SPOT = np.dtype([("handicap", "f4"), ("cost", "f4"), ("bin", "i4")])
"""What a spot costs wherever the agent is, and from where it is now. Both are inf once it has been seen."""
_SHARES = 32
"""Workers that divide up a row's spots."""


class Teachers:
    """One for each row of the walks."""

    def __init__(self, walks: Walks, rig: Rig, recognises: bool = True) -> None:
        """Teachers that are not to recognise the goal go on exploring until everything has been seen."""
        self.walks, self.recognises = walks, recognises
        self._teachers = Records(_TEACHER, walks.device, walks.size)
        self._spots = Records(_SPOT, walks.device, walks.size, MOST_SPOTS)
        self.footprints = Footprints(walks.size, walks.device)
        columns = np.cos(np.radians(np.arange(360))[:, None] - rig.column_bearings()).argmax(1)
        self._columns = torch.tensor(columns, device=walks.device)
        self._stretch = torch.tensor(rig.column_stretch()[columns], device=walks.device)

    def begin(self, rows: Tensor) -> None:
        self._teachers.write(rows, np.zeros(len(rows), _TEACHER))

    def label(self, depth: Tensor, goal_depth: Tensor) -> Labels:
        """The truth, and which way to go, now that the walks have reached the views `depth`."""
        walks = self.walks
        horizons = depth[:, depth.shape[1] // 2 - 1, self._columns] * self._stretch
        exploring, shortest = depth.new_zeros(2, walks.size, BINS)
        goal_pose = depth.new_zeros(2, walks.size, dtype=torch.complex64)
        known = walks.records, horizons, self._teachers, self._spots
        ranges = (NOTICED_WITHIN, FURTHEST_GOAL) if self.recognises else FOR_OBJECTS
        launch(_price_spots, walks.size * _SHARES, *known, walks.sights, *ranges)
        launch(_advise, walks.size, *known, self.recognises, exploring, shortest, goal_pose)
        return Labels(
            exploring_way=exploring,
            shortest_way=shortest,
            distance=walks.records["distance"].float(),
            start_distance=walks.records["shortest_distance"].float(),
            steps=walks.records["steps"].clone(),
            goal_position=goal_pose[0],
            goal_heading=goal_pose[1],
            goal_height=(walks.records["goal_position"] - walks.records["position"])[:, 1].float(),
            goal_visible=self._teachers["sees_goal"].clone(),
            was_met=torch.zeros(walks.size, dtype=torch.bool, device=walks.device),
            is_revisit=self.footprints.add(walks.records["position"]),
            depth=depth,
            goal_depth=goal_depth,
            surroundings=Batch(),
        )


@kernel
def _price_spots(
    worker: int,
    workers: int,
    walks: np.ndarray,
    horizons: np.ndarray,
    teachers: np.ndarray,
    spots: np.ndarray,
    sights: tuple,
    noticed_within: float,
    furthest_goal: float,
) -> None:
    for item in range(worker, len(walks) * _SHARES, workers):
        row, share = divmod(item, _SHARES)
        walk, teacher = walks[row], teachers[row]
        if teacher.has_seen_goal:
            continue
        ways, sight, facing = ways_at(walk.ways), sight_of(walk, sights, row), _direction(-walk.yaw)
        corners, count = len(ways.remaining), walk.spots
        for target in range(share, count, _SHARES):
            spot, point = spots[row, target], ways.sites.points[corners + target]
            if teacher.has_begun and spot.handicap == np.inf:
                continue
            distance, site = route(ways, sight, target, WAYPOINT_GAP)
            if not teacher.has_begun:
                is_out = distance > furthest_goal or abs(point[1] - walk.position[1]) > 0.5
                spot.handicap = STRAY_COST * distance + OUT_OF_BOUNDS_COST * is_out
            if not noticed_within < distance < np.inf or _is_in_sight(walk, facing, horizons[row], point, SEEN_WITHIN):
                spot.handicap = np.inf
            bearing = angle(_seen(walk, facing, ways.sites.points[site]))
            spot.cost, spot.bin = distance + spot.handicap + TURN_COST * abs(bearing), _bin(bearing, np.int64(BINS))


@kernel
def _advise(
    worker: int,
    workers: int,
    walks: np.ndarray,
    horizons: np.ndarray,
    teachers: np.ndarray,
    spots: np.ndarray,
    recognises: bool,
    exploring: np.ndarray,
    shortest: np.ndarray,
    goal_pose: np.ndarray,
) -> None:
    for row in range(worker, len(walks), workers):
        walk, teacher = walks[row], teachers[row]
        facing = _direction(-walk.yaw)
        goal_pose[0, row] = _seen(walk, facing, walk.goal_position)
        goal_pose[1, row] = _direction(walk.goal_yaw - walk.yaw)
        teacher.sees_goal = _is_in_sight(walk, facing, horizons[row], walk.goal_position, RECOGNISED_WITHIN)
        teacher.has_seen_goal |= recognises and (teacher.sees_goal or walk.distance < NOTICED_WITHIN)
        teacher.has_begun = True
        way = _bin(angle(_seen(walk, facing, walk.waypoint)), np.int64(BINS))
        shortest[row, way] = 1
        if teacher.has_seen_goal or not _favour_cheap_spots(spots[row], walk.spots, exploring[row]):
            exploring[row, way] = 1


@device
def _favour_cheap_spots(spots: np.ndarray, count: int, advice: np.ndarray) -> bool:
    """Share out the advice, unless every spot has been seen."""
    least, total = np.float32(np.inf), 0.0
    for spot in range(count):
        least = min(least, spots[spot].cost)
    if least == np.inf:
        return False
    for spot in range(count):
        if spots[spot].cost < np.inf:
            weight = math.exp((least - spots[spot].cost) / SOFTNESS)
            advice[spots[spot].bin] += weight
            total += weight
    for way in range(BINS):
        advice[way] /= total
    return True


@device
def _is_in_sight(walk: np.record, facing: complex, horizon: np.ndarray, point: np.ndarray, within: float) -> bool:
    """Whether a camera standing at `point` would be in the view. `horizon` is its range by degree, or 0 for none."""
    offset = _seen(walk, facing, point)
    if squared(offset) >= within * within or abs(point[1] - walk.position[1]) >= 0.8:
        return False
    reach = horizon[_bin(angle(offset), len(horizon))]
    return squared(offset) < reach * reach or reach == 0


@device
def _seen(walk: np.record, facing: complex, point: np.ndarray) -> complex:
    return (spot_of(point) - spot_of(walk.position)) * facing


@device
def _direction(yaw: float) -> complex:
    return complex(math.cos(yaw), math.sin(yaw))


@device
def _bin(bearing: float, bins: int) -> int:
    return round(bearing * bins / (2 * math.pi)) % bins
