import runpy
from pathlib import Path

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore


@pytest.fixture(scope="session")
def sphere():
    """sphere(sim, position, yaw, columns) gives an equirectangular picture and its ranges."""
    return runpy.run_path(str(Path(__file__).with_name("simulated_camera.py")))["sphere"]


@pytest.fixture(scope="session")
def ros():
    return Messages(Stores.ROS2_JAZZY)


@pytest.fixture(scope="session")
def ros1():
    return Messages(Stores.ROS1_NOETIC)


class Messages:
    """Makes the message types of rosbags, which have the fields of ROS's own."""

    def __init__(self, store):
        self.store, self.is_ros1 = get_typestore(store), store == Stores.ROS1_NOETIC

    def make(self, kind, *fields, **named):
        return self.store.types[kind.replace("/", "/msg/")](*fields, **named)

    def header(self, time):
        stamp = self.make("builtin_interfaces/Time", int(time), round(time % 1 * 1e9))
        return self.make("std_msgs/Header", *[0] * self.is_ros1, stamp, "base_link")

    def image(self, pixels, encoding, time=0, padding=3):
        lines = np.pad(np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
        layout = encoding, pixels.dtype.byteorder == ">", lines.shape[1], lines.ravel()
        return self.make("sensor_msgs/Image", self.header(time), *pixels.shape[:2], *layout)

    def compressed(self, content, kind="jpeg", time=0):
        return self.make("sensor_msgs/CompressedImage", self.header(time), kind, np.frombuffer(content, np.uint8))

    def scan(self, ranges, time=0):
        """Leftward from straight ahead."""
        ranges, step = np.asarray(ranges, np.float32), 2 * np.pi / len(ranges)
        return self.make("sensor_msgs/LaserScan", self.header(time), 0, 6.3, step, 0, 0, 0.05, 10, ranges, ranges[:0])

    def odometry(self, point, yaw, time=0):
        def geometry(kind, *fields):
            return self.make(f"geometry_msgs/{kind}", *fields)

        turn, still = geometry("Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)), geometry("Vector3", 0, 0, 0)
        pose = geometry("Pose", geometry("Point", point.real, point.imag, 0), turn)
        twist = geometry("TwistWithCovariance", geometry("Twist", still, still), np.zeros(36))
        pose = geometry("PoseWithCovariance", pose, np.zeros(36))
        return self.make("nav_msgs/Odometry", self.header(time), "base_link", pose, twist)
