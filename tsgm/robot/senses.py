"""The latest message from each of a live robot's sensors, and whether it can still be trusted."""

import math
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tsgm.robot.config import RobotConfig
from tsgm.robot.frames import Frame, Pose
from tsgm.robot.guard import Guard
from tsgm.robot.messages import depth_of, joined, laser_of, pictures_of, pose_of, stamp_of
from tsgm.robot.pictures import DamagedError

RANGE_SENSORS = ("scan", "depth")
KEPT_POSES = 200
"""Enough to find where the robot was when a late picture was taken."""


@dataclass
class Feed:
    """One topic. Times are seconds on a steady clock."""

    topic: str
    message: Any = None
    """The latest that was of use."""
    arrived: float = -math.inf
    taken: float = -math.inf
    fault: str = ""
    """Why the very latest was not."""

    @property
    def is_heard(self) -> bool:
        return self.message is not None or bool(self.fault)


class Senses:
    """Only the camera is required from the start. Any other sensor is, once it has been heard."""

    def __init__(self, robot: RobotConfig, guard: Guard) -> None:
        self.robot, self.guard = robot, guard
        self.feeds = {sensor: [Feed(topic) for topic in topics] for sensor, topics in robot.topics.sensors.items()}
        self._poses: deque[tuple[float, Pose]] = deque(maxlen=KEPT_POSES)
        self._obstacles: dict[str, np.ndarray] = {}
        self._sees_low = False

    def hear(self, sensor: str, number: int, message: Any, now: float, ros_now: float) -> None:
        feed, stamp = self.feeds[sensor][number], stamp_of(message)
        delay = max(0, ros_now - stamp) if stamp else 0
        if stamp and feed.message is not None and stamp == stamp_of(feed.message):
            feed.fault = "it repeats one stamp"
        elif delay > self.robot.safety.max_delay:
            feed.fault = "its stamps are older than safety.max_delay: check the clocks, and use_sim_time"
        else:
            try:
                self._digest(sensor, number, message, now - delay)
            except DamagedError as error:
                feed.fault = str(error)
            else:
                feed.message, feed.arrived, feed.taken, feed.fault = message, now, now - delay, ""

    @property
    def pose(self) -> Pose | None:
        return self._poses[-1][1] if self._poses else None

    @property
    def in_use(self) -> list[str]:
        return [name for name, feeds in self.feeds.items() if name == "camera" or any(one.is_heard for one in feeds)]

    @property
    def has_range(self) -> bool:
        return "scan" in self._obstacles or ("depth" in self._obstacles and self._sees_low)

    @property
    def obstacles(self) -> np.ndarray:
        return np.concatenate([np.empty(0, complex), *self._obstacles.values()])

    def range_age(self, now: float) -> float:
        """Seconds since the oldest of the obstacles was seen."""
        return max((now - feed.taken for sensor in self._obstacles for feed in self.feeds[sensor]), default=0)

    def stale(self, now: float) -> str | None:
        """What is wrong with the first sensor that cannot be trusted."""
        for sensor in self.in_use:
            for feed in self.feeds[sensor]:
                if now - feed.arrived > self.robot.safety.timeout:
                    return f"stale {sensor} on {feed.topic} ({feed.fault or 'nothing arrives'})"
        return None

    def frame(self, since: float) -> Frame | None:
        """All that is sensed, once every picture and scan was taken after `since`."""
        views = {sensor: self.feeds[sensor] for sensor in self.in_use if sensor != "odometry"}
        if not all(feed.taken > since for feeds in views.values() for feed in feeds):
            return None
        colours, depths, scans = (
            [feed.message for feed in views.get(name, [])] for name in ("camera", "depth", "scan")
        )
        laser = laser_of(scans[0], self.robot.laser) if scans else None
        name = f"the camera on {', '.join(self.robot.topics.camera)}"
        _, pose = min(self._poses, key=lambda one: abs(one[0] - views["camera"][0].taken), default=(0, None))
        return Frame(name, partial(pictures_of, colours, depths), laser, pose, stamp_of(colours[0]))

    def _digest(self, sensor: str, number: int, message: Any, taken: float) -> None:
        if sensor == "odometry":
            self._poses.append((taken, pose_of(message)))
        if sensor not in RANGE_SENSORS:
            return
        if sensor == "scan":
            obstacles = self.guard.laser_obstacles(laser_of(message, self.robot.laser))
        else:
            ring = [message if place == number else feed.message for place, feed in enumerate(self.feeds[sensor])]
            if any(one is None for one in ring):
                return
            depth = joined(depth_of, ring)
            obstacles, self._sees_low = self.guard.depth_obstacles(depth), self.guard.sees_low(depth.shape)
        if obstacles is None:
            raise DamagedError("it holds no valid reading, or too few ahead")
        self._obstacles[sensor] = obstacles
