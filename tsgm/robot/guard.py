"""The stop zone: whether a move would bring the robot's footprint too near to anything that its sensors see."""

import math
from functools import lru_cache

import numpy as np
import shapely
from shapely import affinity

from tsgm.core.errors import require
from tsgm.core.observations import Laser
from tsgm.core.rig import Rig
from tsgm.robot.config import Camera, RobotConfig
from tsgm.robot.lens import Shape, Trace, described, trace

REACTION = 0.2
"""Seconds allowed from an obstacle's message to the wheels beginning to brake."""
NEARER = 0.002
"""Metres by which a move must close on a point for that to count."""
LOW_ENOUGH = math.radians(-60)
_LEVEL, _SLOPE = np.exp(1j * np.radians(np.arange(0, 360, 1.5))), np.radians(np.arange(-80, 61, 2.0))[:, None]
_FAN = np.stack(
    np.broadcast_arrays(*(np.cos(_SLOPE) * part for part in (_LEVEL.real, _LEVEL.imag)), np.sin(_SLOPE)), -1
)
"""Where depth is read. It goes far lower than the agent's rig, which sees no floor within a metre."""


class Guard:
    """Obstacles are (N,) complex metres in the robot's frame."""

    def __init__(self, robot: RobotConfig) -> None:
        self.robot, body = robot, robot.body
        # A circle is a point with a rim, so that turning changes no distance to it.
        self._core = shapely.Polygon(body.footprint) if body.footprint else shapely.Point(0, 0)
        self._rim = 0 if body.footprint else body.radius

    def laser_obstacles(self, laser: Laser) -> np.ndarray | None:
        """None if it is blind where the robot goes: under a quarter of its beams within 60° of ahead have a reading."""
        ahead = laser.ranges[np.cos(laser.bearings) >= 0.5]
        if 4 * np.count_nonzero(~np.isnan(ahead)) < max(len(ahead), 1):
            return None
        hit = laser.ranges < np.inf
        return complex(*laser.origin) + np.maximum(laser.ranges[hit], 0) * np.exp(1j * laser.bearings[hit])

    def depth_obstacles(self, depth: np.ndarray) -> np.ndarray | None:
        """None if it has no reading at all."""
        body, ranges = self.robot.body, _fan(self.robot.camera, depth.shape).ranges(depth)
        if np.isnan(ranges).all():
            return None
        hit = ranges < np.inf
        require(not hit.any() or np.median(ranges[hit]) < 100, "float depth looks like millimetres: publish metres")
        ahead, left, up = (np.maximum(ranges[hit], 0)[:, None] * _FAN[hit]).T
        points, heights = ahead + 1j * left, up + body.camera_height
        matters = (heights > body.climb) & (heights < body.height) & (np.abs(points) < body.reach + 1)
        may_be_own = matters & (heights <= body.deck) & (np.abs(points) <= body.reach)
        matters[may_be_own] = self._gaps(self._core, points[may_be_own]) > 0
        return points[matters]

    def sees_low(self, shape: Shape) -> bool:
        """Whether depth of that shape looks down far enough to show what is just ahead of the wheels."""
        return bool(_fan(self.robot.camera, shape).clear[_SLOPE[:, 0] <= LOW_ENOUGH, 0].any())

    def touching(self, obstacles: np.ndarray) -> complex | None:
        """One that is inside the footprint, so that no move is safe."""
        near = obstacles[np.abs(obstacles) <= self.robot.body.reach + NEARER]
        return next(iter(near[self._gaps(self._core, near) <= NEARER]), None)

    def blocks(self, obstacles: np.ndarray, ahead: float = 0, turn: float = 0) -> bool:
        """Whether going so many metres, or turning so many radians, closes to within the margin of any.

        Moving away from something near, or along it, is allowed. Otherwise a robot could never leave.
        """
        margin = self.robot.safety.margin
        near = obstacles[np.abs(obstacles) < self.robot.body.reach + ahead + margin]
        if not len(near):
            return False
        shares = np.linspace(0, 1, 2 + int(ahead / 0.02 + abs(turn) / 0.03))
        turned = (affinity.rotate(self._core, turn * share, (0, 0), use_radians=True) for share in shares)
        swept = [affinity.translate(shape, ahead * share) for shape, share in zip(turned, shares, strict=True)]
        least = self._gaps(shapely.GeometryCollection(swept), near)
        return bool(((least < margin) & (least < self._gaps(self._core, near) - NEARER)).any())

    def stopping_distance(self, speed: float, braking: float) -> float:
        """Metres or radians covered before rest, if the obstacle's message is as late as it may be."""
        return math.copysign(abs(speed) * (self.robot.safety.timeout + REACTION) + speed**2 / (2 * braking), speed)

    def _gaps(self, core: shapely.Geometry, points: np.ndarray) -> np.ndarray:
        return shapely.distance(core, shapely.points(points.real, points.imag)) - self._rim


@lru_cache(2)
def _fan(camera: Camera, shape: Shape) -> Trace:
    return trace(described(camera, Rig(), shape), shape, _FAN)
