"""The plain records that summaries, videos and pages are drawn from. Positions are metres in Habitat's frame."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from tsgm.core.actions import Action

FAILURES = {
    "never saw the goal": "kept moving, and was never near the goal with a clear line to it",
    "saw the goal too late": "first had the goal in sight in its last steps",
    "walked past": "reached the goal or had it in sight, and did not stop there",
    "stuck": "spent its last steps on one spot",
    "stopped short": "stopped just outside the success distance",
    "stopped at a look-alike": "stopped far from the goal",
}
"""The causes in navigation, each with what the agent did."""


@dataclass(frozen=True)
class EpisodeResult:
    """How one episode went, with the measures named and defined as in habitat-lab. Distances are geodesic metres."""

    episode_id: str
    scene: str
    difficulty: str
    success: float
    spl: float
    soft_spl: float
    distance_to_goal: float
    shortest_distance: float
    path_length: float
    steps: int
    collisions: int
    failure: str | None = None
    """The cause, or None for a success."""
    distance_to_success: float = 0.0
    """How much of `distance_to_goal` lies beyond the success distance."""
    category: str | None = None
    """Of a single object goal."""
    legs: list[dict[str, Any]] = field(default_factory=list)
    """With several goals, for each: whether its leg was `begun`, its own `success`, `spl`, `path_length`,
    `shortest_distance` and `steps`, its `route_length` from the goal before, and any `category`."""


@dataclass(frozen=True)
class Attention:
    """How the decoder shared its attention at one step, as a mean over heads and directions. The parts add up to 1."""

    null: float
    """The share that read nothing."""
    places: np.ndarray
    """(N,)."""
    objects: np.ndarray
    """(M,)."""


@dataclass(frozen=True)
class GraphSketch:
    """An agent's memory at one step, and what it detected there."""

    place_steps: np.ndarray
    """(N,) int: the step at which each place was first seen. It is drawn at the true position of that step."""
    edges: np.ndarray
    """(E, 2) int pairs of places."""
    current: int
    """The place where the agent believes it is."""
    object_places: np.ndarray
    """(M,) int: the place that each object is drawn beside."""
    object_categories: np.ndarray
    """(M,) int indices into CATEGORIES."""
    boxes: np.ndarray
    """(K, 4) xyxy pixels of this frame's detections; x2 exceeds the width where a box wraps at the seam."""
    box_categories: np.ndarray
    """(K,) int indices into CATEGORIES."""
    recalled_places: np.ndarray
    """int: those of the places that the policy was given."""
    recalled_objects: np.ndarray
    """int: the same of the objects, latest first."""
    attention: Attention | None = None
    """None for a policy without `compact`'s decoder."""


@dataclass(frozen=True)
class Moment:
    """One step: where the agent stood, what it saw there, and what it then did."""

    rgb: np.ndarray
    """(rows, columns, 3) uint8."""
    position: np.ndarray
    """(3,)."""
    yaw: float
    """Radians, positive to the left."""
    action: int
    graph: GraphSketch | None
    """None for an agent with no memory."""


@dataclass(frozen=True)
class LaterGoal:
    """What takes the place of a replay's own fields, from `first_step` on."""

    first_step: int
    goal_rgb: np.ndarray
    goal_position: np.ndarray
    shortest_path: np.ndarray
    view_points: np.ndarray | None


@dataclass(frozen=True)
class Replay:
    """Everything that an episode's video shows."""

    result: EpisodeResult
    goal_rgb: np.ndarray
    """(rows, columns, 3) uint8."""
    goal_position: np.ndarray
    """(3,)."""
    success_distance: float
    floor: np.ndarray
    """(T, 3, 3) navmesh triangles of the episode's island, which may span several storeys."""
    shortest_path: np.ndarray
    """(K, 3) corners from the start to the goal."""
    moments: list[Moment]
    """One for each step, starting with step 0."""
    ahead: float = 5.5 / 12
    """Where straight ahead lies, as a fraction of an image's width: the middle of the sixth of TSGM's 12 strips."""
    view_points: np.ndarray | None = None
    """(V, 3), for an object goal. `goal_position` is then the nearest to the start, and `goal_rgb` the view there."""
    later_goals: tuple[LaterGoal, ...] = ()
    actions: type[IntEnum] = Action
    """What the moments' numbers stand for."""
    wish: str = ""
    """The goal in words, where it is neither a photo nor a category."""

    @property
    def has_graph(self) -> bool:
        return any(moment.graph for moment in self.moments)
