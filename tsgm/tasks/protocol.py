"""The rules that an episode is run and scored under. The defaults are the TSGM paper's."""

from dataclasses import dataclass, field
from typing import Literal

from tsgm.core.actions import Gait
from tsgm.core.errors import require, require_positive
from tsgm.core.rig import Body, Rig
from tsgm.core.task_names import Task

SUCCESS_DISTANCES = {"imagegoal": 1.0, "objectgoal": 0.1}


@dataclass(frozen=True)
class Motion:
    """What the actions do."""

    forward_step: float = 0.25
    """Metres asked for by one forward action."""
    turn_angle: float = 10.0
    """Degrees asked for by one turn."""
    noise: float = 1.0
    """Multiplies how far a real action strays from the one asked for: 1 as on a real robot, 0 for exact motion."""
    sliding: bool = True
    """Whether a step into a wall slides along it or ends there."""

    def __post_init__(self) -> None:
        require(self.forward_step > 0, f"forward_step must be positive, not {self.forward_step}")
        require(0 < self.turn_angle <= 120, f"turn_angle must be over 0 and at most 120 degrees, not {self.turn_angle}")
        require(self.noise >= 0, f"noise must be 0 (off) or more, not {self.noise}")

    @property
    def gait(self) -> Gait:
        return Gait(self.forward_step, self.turn_angle)


@dataclass(frozen=True)
class FrontCamera:
    """The object-goal task's forward RGB-D camera, as high as the rig. The defaults are Habitat's."""

    hfov: float = 79.0
    """Degrees."""
    width: int = 640
    height: int = 480
    tilt_angle: float = 30.0
    """Degrees by which it looks up or down in one action. The panorama stays level."""

    def __post_init__(self) -> None:
        require_positive(self)
        require(self.hfov < 180, f"hfov must be under 180 degrees, not {self.hfov}")


@dataclass(frozen=True)
class Protocol:
    """By default an episode ends on stop or at the step limit, and never from a fact that the agent cannot know."""

    task: Task = "imagegoal"
    rig: Rig = field(default_factory=Rig)
    """The cameras, which also take the goal's picture."""
    front: FrontCamera = field(default_factory=FrontCamera)
    body: Body = field(default_factory=Body)
    """The size that the navmesh is made for."""
    motion: Motion = field(default_factory=Motion)
    """What the actions do."""
    success_distance: float = None  # type: ignore[assignment]
    """Stopping at a geodesic distance of less than this many metres is a success: from the goal, or a view point.

    By default it is the task's own.
    """
    max_steps: int = 500
    """Actions allowed for each goal, the stop included."""
    goal_heading: Literal["random", "start", "episode"] = "random"
    """Which way the goal's picture faces: at random (fixed per episode), as the agent starts, or as the file says."""
    stall_limit: int | None = None
    """End an episode once the true distance has not changed for more steps than this. TSGM's code has 50."""
    height_limit: float | None = None
    """End it once the agent is more metres than this above or below its start. TSGM's code has 0.5."""
    snap_to_navmesh: bool = False
    """Move each start and goal to the nearest walkable point, as TSGM's code does for the NRNS sets."""

    def __post_init__(self) -> None:
        require(self.task in SUCCESS_DISTANCES, f"task must be {' or '.join(SUCCESS_DISTANCES)}, not {self.task!r}")
        if self.success_distance is None:
            object.__setattr__(self, "success_distance", SUCCESS_DISTANCES[self.task])
        require_positive(self)
