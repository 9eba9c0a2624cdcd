"""One episode in progress, or one leg of it: the agent's true pose, moved by its actions and scored."""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.actions import LEVEL_ACTIONS, Action
from tsgm.core.errors import TsgmError, require
from tsgm.sim.navmesh.region import Region
from tsgm.sim.simulator import Simulator
from tsgm.tasks import rules
from tsgm.tasks.episodes import MOST_GOALS, Episode, Target
from tsgm.tasks.itinerary import shortest_itinerary
from tsgm.tasks.measures import Measures
from tsgm.tasks.noise import STILL, Move, draw_move
from tsgm.tasks.protocol import Protocol

# Metres. Published episodes were placed for a slimmer body, so some lie a little off a navmesh made for ours.
OFF_NAVMESH_LIMIT = 0.5
MOST_TILT = 90.0
"""Degrees up or down."""
_REGIONS: WeakKeyDictionary[Simulator, dict[tuple[Target, ...], Region]] = WeakKeyDictionary()


class Walk:
    """Everything here is privileged: it is for measures, losses and teachers, never for the agent."""

    position: np.ndarray
    """(3,) metres. Never changed in place, so an old one may be kept."""
    yaw: float
    """Radians from -pi to pi, positive to the left."""
    goal_yaw: float
    """Radians: which way the goal's picture faces under the protocol."""
    distance: float
    """Geodesic metres from here to the goal, or to the nearest view point of an object goal."""
    goal_points: np.ndarray
    """(P, 3) the goal, or all those view points."""
    tilt: float
    """Degrees by which the forward camera looks up."""
    collided: bool
    """Whether the last action moved less far than it tried to."""
    route: list[float]
    """Geodesic metres from the episode's start to its first goal, and from there to each next one."""

    def __init__(
        self,
        sim: Simulator,
        episode: Episode,
        protocol: Protocol,
        rng: np.random.Generator,
        earlier: "Walk | None" = None,
    ) -> None:
        """`rng` draws the actuation noise. `earlier` is the leg before, from whose end this one goes on."""
        self.earlier, self._onward = earlier, episode.onward
        self.goal_yaw = goal_yaw(episode, protocol)  # Before snapping, so that it does not depend on the navmesh.
        if protocol.snap_to_navmesh and not episode.targets:
            start, goal = (
                tuple(sim.navmesh.snap(one).tolist()) for one in (episode.start_position, episode.goal_position)
            )
            if all(map(math.isfinite, start + goal)):
                episode = replace(episode, start_position=start, goal_position=goal)
        _check_episode(sim, episode, protocol)
        self.sim, self.episode, self.protocol = sim, episode, protocol
        self._rng, self._limits = rng, rules.Limits.of(protocol)
        self.goal_points = view_points(episode.targets) if episode.targets else np.array([episode.goal_position])
        self._region = goal_region(sim, episode.targets) if episode.targets else sim.navmesh.region(self.goal_points)
        self._arrive(earlier.position if earlier else np.array(episode.start_position, dtype=np.float64))
        require(
            math.isfinite(self.distance),
            f"{episode}: no path leads from the start to the goal in {sim.path} for a body of radius "
            f"{sim.body.radius} m. Set body.radius and body.height to those the episodes were made for",
        )
        self.yaw = earlier.yaw if earlier else math.remainder(episode.start_yaw, math.tau)
        self.shortest_distance, self.start_height = self.distance, episode.start_position[1]
        self.path_length, self.tilt = 0.0, earlier.tilt if earlier else 0.0
        self.steps = self.collisions = self.stalled_steps = 0
        self.collided = self.stopped = False
        self.route = earlier.route if earlier else [self.distance]
        if episode.later_targets and not earlier:
            stages = list(map(view_points, (episode.targets, *episode.later_targets)))
            self.route = shortest_itinerary(sim.navmesh, self.position, stages)[1]
            require(math.isfinite(sum(self.route)), f"{episode}: no path leads to each of its categories in {sim.path}")
        elif self._onward and not earlier:  # This also finds a fault in a later leg before the first is walked.
            self.route += Walk(sim, self._onward, protocol, rng).route

    @property
    def legs(self) -> list["Walk"]:
        """The episode's so far, ending with this one."""
        return [*self.earlier.legs, self] if self.earlier else [self]

    def next_leg(self) -> "Walk | None":
        """None unless this one has ended in success, and there is another goal."""
        if not (self._onward and self.stopped and self.at_goal):
            return None
        return Walk(self.sim, self._onward, self.protocol, self._rng, self)

    @property
    def done(self) -> bool:
        return rules.is_over(self, self._limits)

    @property
    def at_goal(self) -> bool:
        """Whether stopping here is a success."""
        return rules.is_at_goal(self, self._limits)

    def step(self, action: int) -> None:
        if self.done:
            raise TsgmError(f"{self.episode} is over: check `done` before each step")
        if action not in (tuple(Action) if self.episode.targets else LEVEL_ACTIONS):
            looks = ", or 4 and 5 to look up and down" if self.episode.targets else ""
            raise TsgmError(f"{action!r} is not an action: use 0 (stop), 1 (forward), 2 (left) or 3 (right){looks}")
        self.tilt = tilted(self.tilt, action, self.protocol.front.tilt_angle)
        self.stopped = bool(action == Action.STOP)
        move = (
            STILL
            if self.stopped or action not in LEVEL_ACTIONS
            else draw_move(Action(action), self.protocol.motion, self._rng)
        )
        reached, self.yaw = self.pose_after(self.position, self.yaw, move)
        moved, distance_before = math.dist(self.position.tolist(), reached.tolist()), self.distance
        if moved:
            self._arrive(reached)
        rules.count_step(self, move, moved, distance_before)

    def pose_after(self, position: np.ndarray, yaw: float, move: Move) -> tuple[np.ndarray, float]:
        """Where `move` would lead from any pose, walls and all. The agent stays where it is."""
        if move.ahead or move.leftward:
            target = rules.aimed_at(position.tolist(), yaw, move)
            position = self.sim.try_step(position, target, self.protocol.motion.sliding)
        return position, rules.turned(yaw, move)

    def distance_from(self, position: np.ndarray) -> float:
        """Geodesic metres from any (3,) position to the goal."""
        return self._region.distance(position)

    def nearest_goal(self, position: ArrayLike) -> np.ndarray:
        """(3,) the goal, or the view point that is the shortest walk from `position`."""
        return self.goal_points[self._region.nearest(position)[1]]

    def measures(self) -> Measures:
        return rules.measures(self, self._limits)

    def _arrive(self, position: np.ndarray) -> None:
        self.position, self.distance = position, self.distance_from(position)


def tilted(tilt: float, action: int, angle: float) -> float:
    """Degrees by which the forward camera looks up after any action."""
    looks_up = int(action == Action.LOOK_UP) - int(action == Action.LOOK_DOWN)
    return min(max(tilt + looks_up * angle, -MOST_TILT), MOST_TILT)


def view_points(targets: tuple[Target, ...]) -> np.ndarray:
    return np.concatenate([target.view_points for target in targets])


def goal_region(sim: Simulator, targets: tuple[Target, ...]) -> Region:
    """Kept while the scene is open, since many episodes have the same goal."""
    regions = _REGIONS.setdefault(sim, {})
    if targets not in regions:
        regions[targets] = sim.navmesh.region(view_points(targets))
    return regions[targets]


def goal_yaw(episode: Episode, protocol: Protocol) -> float:
    """Radians: which way the goal's picture faces."""
    if protocol.goal_heading == "random":
        return (episode.seed / 2**64 - 0.5) * math.tau
    if protocol.goal_heading == "start":
        return episode.start_yaw
    if episode.goal_yaw is None:
        raise TsgmError(f"{episode} stores no goal rotation: set goal_heading to random or start")
    return episode.goal_yaw


def _check_episode(sim: Simulator, episode: Episode, protocol: Protocol) -> None:
    require(
        episode.task == protocol.task,
        f"{episode} is for the task {episode.task}, not {protocol.task}: give others, or set task={episode.task}",
    )
    require(
        episode.targets or not episode.categories,
        f"{episode} asks for objects and has no view points: give episodes with each category's view points",
    )
    require(
        (count := len(episode.categories) or 1 + len(episode.other_goals)) <= MOST_GOALS,
        f"{episode} has {count} goals: give at most {MOST_GOALS}",
    )
    goals = {} if episode.targets else {"goal": episode.goal_position}
    for name, position in ({"start": episode.start_position} | goals).items():
        nearest = sim.navmesh.snap(np.array(position, dtype=np.float64))
        if not math.dist(position, nearest) <= OFF_NAVMESH_LIMIT:  # NaN where no floor is near
            raise TsgmError(
                f"{episode}: its {name} {np.round(position, 2).tolist()} is over {OFF_NAVMESH_LIMIT} m from any "
                f"walkable floor of {sim.path}. Check that the episodes were made for this scene"
            )
