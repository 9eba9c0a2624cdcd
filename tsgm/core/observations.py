"""What an agent may see. True poses, distances and instance ids are labels, and have no field here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tsgm.core.categories import CATEGORIES, VOCABULARIES, category_number, known_category


@dataclass(frozen=True)
class Front:
    """What the forward camera of the object-goal task sees. It is as high as the panorama's cameras."""

    rgb: Any
    """(rows, columns, 3) uint8."""
    depth: Any
    """(rows, columns) float metres along its axis; 0 where nothing was measured."""
    hfov: Any
    """Its horizontal field of view in degrees. Pixels are square."""
    tilt: Any = 0.0
    """Degrees by which it looks up."""


@dataclass(frozen=True)
class Laser:
    """One sweep of a level laser scanner, over any field of view."""

    ranges: Any
    """(N,) metres. NaN, 0 or less is no reading, inf is nothing in range, and -inf is too near to measure."""
    bearings: Any
    """(N,) radians from the robot's straight ahead, positive to the left."""
    origin: tuple[float, float] = (0.0, 0.0)
    """Metres by which the scanner is ahead and to the left of the body's centre."""


class Odometry(NamedTuple):
    """How a robot has moved since its last observation, in the frame that it had then."""

    ahead: Any
    """Metres."""
    left: Any
    """Metres."""
    turn: Any
    """Radians, positive to the left."""


@dataclass(frozen=True)
class Observation:
    """One panorama, or with a leading axis a batch of them. The object-goal task allows the other sensors too."""

    rgb: Any
    """(rows, columns, 3) uint8: an array, or in a batch also a tensor."""
    depth: Any = None
    """(rows, columns) float metres along each camera's axis; 0 where nothing was measured, and None for no depth."""
    front: Front | None = None
    gps: Any = None
    """(2,) metres forward and to the right of the episode's start, as it faced then. This is Habitat's convention."""
    compass: Any = None
    """Radians turned to the left since the start."""
    laser: Laser | None = None
    """In a batch, only its ranges have the leading axis."""
    odometry: Odometry | None = None


class ImageGoal(Observation):
    """The panorama taken at the place to find, facing any way."""


@dataclass(frozen=True)
class ObjectGoal:
    """A kind of object to find, by our name for it, COCO's or MP3D's: `ObjectGoal("Sofa").category` is "couch"."""

    category: str

    def __post_init__(self) -> None:
        if self.category not in VOCABULARIES["mp3d"] or category_number(self.category) >= 0:  # Others' agents may know.
            object.__setattr__(self, "category", known_category(self.category))

    @property
    def number(self) -> int:
        return CATEGORIES.index(self.category)


Goal = ImageGoal | ObjectGoal


def stack(observations: Sequence[Observation]) -> Observation:
    """All must have the same sensors, depth apart."""
    rgb = np.stack([one.rgb for one in observations])
    unmeasured = np.zeros(rgb.shape[1:3], np.float32)
    depth = np.stack([unmeasured if one.depth is None else one.depth for one in observations])
    batch = Observation(rgb, depth)
    if fronts := [one.front for one in observations if one.front]:
        front = Front(*map(np.stack, zip(*(vars(one).values() for one in fronts), strict=True)))
        gps, compass = (np.array([getattr(one, name) for one in observations]) for name in ("gps", "compass"))
        batch = Observation(rgb, depth, front, gps, compass)
    if lasers := [one.laser for one in observations if one.laser]:
        batch = replace(batch, laser=replace(lasers[0], ranges=np.stack([one.ranges for one in lasers])))
    if motions := [one.odometry for one in observations if one.odometry]:
        batch = replace(batch, odometry=Odometry(*np.transpose(motions)))
    return batch
