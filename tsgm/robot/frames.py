"""What passes between a robot, live or recorded, and its agent."""

import cmath
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tsgm.core.actions import Action
from tsgm.core.observations import Laser, Odometry
from tsgm.reports.map_sketch import MapSketch


class Pose(NamedTuple):
    position: complex = 0j
    """Metres, x + 1j * y."""
    yaw: float = 0.0
    """Radians."""

    def motion_to(self, later: "Pose") -> Odometry:
        shift = (later.position - self.position) * cmath.rect(1, -self.yaw)
        return Odometry(shift.real, shift.imag, math.remainder(later.yaw - self.yaw, math.tau))


@dataclass(frozen=True)
class Frame:
    name: str
    """Of its file or topic."""
    read: Callable[[], tuple[np.ndarray, np.ndarray | None]]
    """Decodes its colour and depth, which is slow and can fail, and so is left to whoever needs them."""
    laser: Laser | None = None
    pose: Pose | None = None
    """By odometry."""
    time: float | None = None
    """Seconds."""


class Recording(NamedTuple):
    length: int
    """About how many frames there are."""
    frames: Iterator[Frame]


class Outcome(NamedTuple):
    """What was really done since the last frame."""

    action: Action
    blocked: bool = False
    moved: Odometry | None = None
    """A guess at how far, for when there is no odometry."""


@dataclass(frozen=True)
class Thought:
    """What the agent made of a frame."""

    action: Action
    record: dict[str, Any]
    """Its line in actions.jsonl."""
    view: np.ndarray
    """The frame's colours, as the rig sees them."""
    sketch: MapSketch
    odometry: Pose | None
    """The frame's."""
