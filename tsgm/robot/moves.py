"""One discrete action, as velocities."""

import math
from typing import NamedTuple

from tsgm.core.actions import Action, Gait
from tsgm.robot.config import Drive
from tsgm.robot.frames import Pose

STEP, TURN = Gait().forward_step, math.radians(Gait().turn_angle)
"""Metres and radians."""
ARM = 0.25
"""Metres from the robot's middle to a wheel, roughly. It turns limits on braking into limits on turning."""
CLOSE_ENOUGH = 0.03
"""The share of a move that may be left undone."""
STEERING = 2.0
"""Radians a second for each radian by which a step has veered."""


class Velocity(NamedTuple):
    ahead: float = 0.0
    """Metres a second."""
    turn: float = 0.0
    """Radians a second, positive to the left."""


class Move:
    """Poses come from odometry, which closes the loop, or else from adding up the commands, which times the move."""

    def __init__(self, action: Action, start: Pose, drive: Drive, now: float) -> None:
        self.action, self.start, self.drive = action, start, drive
        self.is_step = action == Action.FORWARD
        self.size, self.side = STEP if self.is_step else TURN, -1 if action == Action.RIGHT else 1
        self.braking = drive.braking if self.is_step else drive.braking / ARM
        self._least, self.progressed_at = self.size, now

    def remaining(self, pose: Pose) -> float:
        """Metres or radians."""
        done = self.start.motion_to(pose)
        return self.size - (math.hypot(done.ahead, done.left) if self.is_step else self.side * done.turn)

    def is_done(self, pose: Pose) -> bool:
        return self.remaining(pose) < CLOSE_ENOUGH * self.size

    def has_stalled(self, pose: Pose, now: float) -> bool:
        if self.remaining(pose) < self._least - CLOSE_ENOUGH * self.size:
            self._least, self.progressed_at = self.remaining(pose), now
        return now - self.progressed_at > self.drive.patience

    def velocity(self, pose: Pose) -> Velocity:
        """As fast as is allowed, and slow enough to stop at the end."""
        speed, limit = math.sqrt(2 * self.braking * self.remaining(pose)), self.drive.turn_speed
        if not self.is_step:
            return Velocity(0.0, self.side * min(speed, limit))
        correction = -STEERING * self.start.motion_to(pose).turn
        return Velocity(min(speed, self.drive.speed), max(-limit, min(correction, limit)))
