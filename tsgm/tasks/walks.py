"""A batch of episodes in progress, each in a scene of its own, stepped by one kernel on any device."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import LEVEL_ACTIONS, Action
from tsgm.core.batch import padded
from tsgm.core.errors import require
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.records import Records
from tsgm.sim.navmesh.routes import WAYPOINT_GAP, WAYS_ARRAYS, Sight, look_around, route, ways_at
from tsgm.sim.navmesh.sight import MOST_WEDGES, WEDGE
from tsgm.sim.navmesh.surface import step, surface_at
from tsgm.tasks import rules
from tsgm.tasks.chance import mixed, normal, uniform
from tsgm.tasks.measures import Measures
from tsgm.tasks.noise import STILL, noisy_move
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.survey import Survey

WALK = np.dtype(
    [
        # As the episode begins. `ways` is its survey's table, and `goal` one of that survey's targets.
        ("ways", "i8", (WAYS_ARRAYS, 3)),
        *((name, "i8") for name in ("spots", "goal", "seed", "sliding")),
        *((name, "f8") for name in ("forward_step", "turn_angle", "noise", "goal_yaw", "start_height")),
        ("goal_position", "f8", 3),
        # As in `Walk`.
        *((name, "f8", 3) for name in ("position", "waypoint")),
        *((name, "f8") for name in ("yaw", "distance", "shortest_distance", "path_length")),
        *((name, "i8") for name in ("steps", "collisions", "stalled_steps")),
        *((name, "?") for name in ("collided", "stopped", "done")),
        # The last action, the point that it aimed at, and the position as `Sight` settled it.
        ("action", "i8"),
        *((name, "f8", 3) for name in ("target", "eye")),
    ],
    align=True,
)


class Start(NamedTuple):
    """An episode between two of a survey's targets."""

    survey: Survey
    start: int
    goal: int
    yaw: float
    goal_yaw: float
    forward_step: float
    turn_angle: float
    seed: int
    """Of the actuation noise."""
    kind: str = ""
    """Its difficulty or its category."""
    may_slide: bool = True
    """If the protocol lets it."""
    position: np.ndarray | None = None
    """(3,) near `start`, for a leg that begins where another ended."""


class Walks:
    """Everything here is privileged. `records[name]` is a tensor of each row's field of WALK."""

    def __init__(self, protocol: Protocol, size: int, device: torch.device) -> None:
        self.size, self.device, self.limits = size, device, rules.Limits.of(protocol)
        self.records, self._wedges = Records(WALK, device, size), Records(WEDGE, device, size, MOST_WEDGES)
        lengths = torch.zeros(size, 0, dtype=torch.float64, device=device)
        self.sights = lengths, lengths.long()
        """Each row's `Sight`, for `sight_of`."""
        self._motion = protocol.motion
        self._surveys: dict[int, Survey] = {}  # The records hold only their addresses.

    def begin(self, rows: list[int], starts: Sequence[Start]) -> None:
        surveys, fresh = [start.survey for start in starts], np.zeros(len(rows), WALK)
        for name in ("goal", "yaw", "goal_yaw", "forward_step", "turn_angle", "seed"):
            fresh[name] = [getattr(start, name) for start in starts]
        fresh["ways"], fresh["noise"] = [survey.ways.table for survey in surveys], self._motion.noise
        fresh["spots"] = [len(survey.spots) for survey in surveys]
        fresh["sliding"] = [self._motion.sliding and one.may_slide for one in starts]
        fresh["position"] = [one.survey.targets[one.start] if one.position is None else one.position for one in starts]
        fresh["goal_position"] = [one.survey.targets[one.goal] for one in starts]
        self._surveys.update(zip(rows, surveys, strict=True))
        room = max(self.sights[0].shape[1], *(survey.room for survey in surveys))
        self.sights = padded(self.sights[0], room), padded(self.sights[1], room)
        index = torch.tensor(rows, device=self.device)
        self.records.write(index, fresh)
        launch(_begin, len(rows), index, self.records, self.sights, self._wedges)

    def step(self, actions: Tensor) -> dict[int, Measures]:
        """Take (B,) actions, and give the measures of the rows that are now done. Those must `begin` again."""
        require(actions.shape == (self.size,), f"give one action for each of the {self.size} environments")
        arguments = self.limits, self.records, self.sights, self._wedges
        launch(_step, self.size, actions.to(self.device, torch.long), *arguments)
        self._settle()
        walks = self.records.read()
        unknown = set(walks["action"].tolist()) - set(LEVEL_ACTIONS)
        require(not unknown, f"{unknown} is not an action: use 0 (stop), 1 (forward), 2 (left) or 3 (right)")
        return {
            row: rules.measures(
                SimpleNamespace(**dict(zip(WALK.names or (), walks[row].item(), strict=True))), self.limits
            )
            for row in np.flatnonzero(walks["done"]).tolist()
        }

    def _settle(self) -> None:
        """For a goal that is more than one point, once the rows have moved."""


@device
def sight_of(walk: np.record, sights: tuple, row: int) -> Sight:
    return Sight(walk.eye, sights[0][row], sights[1][row])


@kernel
def _begin(worker: int, workers: int, rows: np.ndarray, walks: np.ndarray, sights: tuple, wedges: np.ndarray) -> None:
    for item in range(worker, len(rows), workers):
        row = rows[item]
        walk = walks[row]
        _find_the_way(walk, sight_of(walk, sights, row), wedges[row])
        walk.shortest_distance, walk.start_height = walk.distance, walk.position[1]


@kernel
def _step(
    worker: int,
    workers: int,
    actions: np.ndarray,
    limits: rules.Limits,
    walks: np.ndarray,
    sights: tuple,
    wedges: np.ndarray,
) -> None:
    for row in range(worker, len(walks), workers):
        walk, action, move = walks[row], actions[row], STILL
        walk.action, walk.stopped = action, action == Action.STOP.value
        if Action.FORWARD.value <= action <= Action.RIGHT.value:
            seed = mixed(walk.seed, walk.steps)
            normals = normal(seed, np.int64(1)), normal(seed, np.int64(2)), normal(seed, np.int64(3))
            move = noisy_move(action, walk, uniform(seed, np.int64(0)), normals)
        position, distance_before, moved = walk.position, walk.distance, 0.0
        if move.ahead or move.leftward:
            x, y, z = position[0], position[1], position[2]
            walk.target[0], walk.target[1], walk.target[2] = rules.aimed_at(position, walk.yaw, move)
            sight = sight_of(walk, sights, row)
            step(surface_at(walk.ways), position, walk.target, walk.sliding != 0, sight.corners)
            moved = math.sqrt((position[0] - x) ** 2 + (position[1] - y) ** 2 + (position[2] - z) ** 2)
            _find_the_way(walk, sight, wedges[row])
        walk.yaw = rules.turned(walk.yaw, move)
        rules.count_step(walk, move, moved, distance_before)
        walk.done = rules.is_over(walk, limits)


@device
def _find_the_way(walk: np.record, sight: Sight, wedges: np.ndarray) -> None:
    ways = ways_at(walk.ways)
    for axis in range(3):
        sight.eye[axis] = walk.position[axis]
    look_around(ways, sight, wedges)
    walk.distance, site = route(ways, sight, walk.goal, WAYPOINT_GAP)
    for axis in range(3):
        walk.waypoint[axis] = ways.sites.points[site, axis]
