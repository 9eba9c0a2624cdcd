"""A ROS 2 robot in the embedded simulator, and its operator. Usage: simulated_robot.py SCENE RADIUS

Each line of input is a JSON object of attributes to change. Each line of output is an event, timed by the steady clock.
"""

import fcntl
import json
import math
import os
import queue
import socket
import struct
import sys
import threading
import time
from array import array

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, LaserScan
from simulated_camera import laser, sphere
from std_msgs.msg import Bool, Empty, Header, String
from visualization_msgs.msg import MarkerArray

from tsgm.core.poses import from_plane, to_plane
from tsgm.core.rig import Body
from tsgm.sim.simulator import Simulator

PERIOD, TICKS_A_FRAME = 0.02, 4
OBEYED = 0.06
"""Seconds for which one command holds. On a busy machine the robot then slows down, and does not overshoot."""
COLUMNS, PADDING = 256, 8
"""A larger raw frame overflows the default socket buffer, and is often lost."""
SET_FLAGS, UP = 0x8914, 1
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def tell(event, age=0, **facts):
    print(json.dumps(facts | {"event": event, "time": time.monotonic() - age}), flush=True)


class Robot:
    position, yaw = None, 0.0
    sensors = ()
    """The topics that it publishes."""
    slides, is_stuck = True, False
    obstacle = None
    """Metres at which something appears in front of the laser."""
    depth_encoding = "32FC1"
    mounting_yaw = 0

    def __init__(self, sim):
        self.sim, self.node = sim, rclpy.create_node("robot")
        self.velocity, self.left, self.seen = (0, 0), 0, (None,)
        sensors = {"camera/image": Image, "camera/jpeg": CompressedImage, "camera/depth": Image}
        sensors |= {"scan": LaserScan, "odom": Odometry, "emergency_stop": Bool}
        orders = {"tsgm/arm": Bool, "tsgm/goal": String, "tsgm/cancel": Empty}
        orders |= {"tsgm/goal_image/compressed": CompressedImage}
        self.kinds, create = sensors | orders, self.node.create_publisher
        self.out = {
            name: create(kind, name, qos_profile_sensor_data if name in sensors else 10)
            for name, kind in self.kinds.items()
        }
        self.kinds["latched_stop"], self.out["latched_stop"] = Bool, create(Bool, "emergency_stop", LATCHED)
        listen = self.node.create_subscription
        listen(Twist, "cmd_vel", lambda one, info: self.obey(one, info), 10)
        listen(TwistStamped, "cmd_vel_stamped", lambda one, info: self.obey(one.twist, info, one.header.frame_id), 10)
        listen(String, "tsgm/status", lambda one: tell("status", **json.loads(one.data)), LATCHED)
        listen(MarkerArray, "tsgm/graph", self.show, LATCHED)

    def obey(self, twist, info, frame=None):
        self.velocity, self.left = (twist.linear.x, twist.angular.z), OBEYED
        age = time.time() - info["source_timestamp"] / 1e9  # This process may have been busy drawing.
        tell("velocity", age, velocity=self.velocity, frame=frame, position=list(self.position))

    def show(self, graph):
        points = {marker.ns: [(point.x, point.y) for point in marker.points] for marker in graph.markers}
        tell("graph", frame=graph.markers[0].header.frame_id, **points)

    def change(self, publish=None, **attributes):
        vars(self).update(attributes)
        tell("changed")
        for topic, data in (publish or {}).items():
            fields = {"data": array("B", bytes.fromhex(data)), "format": "jpeg"} if "image" in topic else {"data": data}
            self.out[topic].publish(self.kinds[topic](**({} if data is None else fields)))

    def move(self, seconds):
        seconds, self.left = min(seconds, self.left), max(self.left - seconds, 0)
        if any(self.velocity) and not self.is_stuck:
            target = self.position + from_plane(self.velocity[0] * seconds * np.exp(1j * self.yaw))
            self.position = self.sim.try_step(self.position, target, self.slides).tolist()
            self.yaw += self.velocity[1] * seconds

    def send(self, topic, make):
        if topic in self.sensors:
            message = make()
            frame = "odom" if topic == "odom" else "base_link"
            message.header = Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame)
            self.out[topic].publish(message)
            tell("sent", topic=topic)

    def odometry(self):
        message, point = Odometry(), complex(to_plane(self.position))
        pose = message.pose.pose
        pose.position.x, pose.position.y = point.real, point.imag
        pose.orientation.z, pose.orientation.w = math.sin(self.yaw / 2), math.cos(self.yaw / 2)
        return message

    def look(self):
        if (pose := (self.position, self.yaw + math.radians(self.mounting_yaw))) != self.seen[0]:
            self.seen = pose, *sphere(self.sim, *pose, COLUMNS), laser(self.sim, self.position, self.yaw)
        _, rgb, depth, ranges = self.seen
        if self.obstacle:
            ranges = np.where(abs(np.arange(180) - 90) < 5, self.obstacle, ranges)
        if self.depth_encoding == "16UC1":
            depth = np.nan_to_num(1000 * depth).astype(np.uint16)
        beams = {"angle_min": -math.pi, "angle_increment": math.pi / 90, "range_min": 0.05, "range_max": 20.0}
        self.send("scan", lambda: LaserScan(ranges=ranges.tolist(), **beams))
        self.send("camera/depth", lambda: padded(depth, self.depth_encoding))
        time.sleep(0.004)  # Two frames at once would overflow the node's socket.
        self.send("camera/image", lambda: padded(rgb[..., ::-1], "bgr8"))
        jpeg = lambda: array("B", cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes())  # noqa: E731
        self.send("camera/jpeg", lambda: CompressedImage(format="jpeg", data=jpeg()))


def padded(pixels, encoding):
    lines = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    lines = np.pad(lines, ((0, 0), (0, PADDING)), constant_values=255)
    size = {"height": len(pixels), "width": pixels.shape[1], "step": lines.shape[1]}
    return Image(encoding=encoding, data=array("B", lines.tobytes()), **size)


def main(scene, radius):
    changes = queue.SimpleQueue()

    def read():
        for line in sys.stdin:
            changes.put(json.loads(line))
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    with socket.socket() as handle:  # In a new network namespace, the loopback starts down.
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    rclpy.init()
    robot, executor = Robot(Simulator.open(scene, body=Body(float(radius)))), SingleThreadedExecutor()
    executor.add_node(robot.node)
    robot.change(**changes.get())
    robot.sim.try_step(robot.position, robot.position)  # Compile it now, and not in the middle of a move.
    ticked = time.monotonic()
    for tick in range(sys.maxsize):
        executor.spin_once(0)
        while (left := ticked + PERIOD - time.monotonic()) > 0:
            executor.spin_once(left)
        robot.move(time.monotonic() - ticked)
        ticked = time.monotonic()
        while not changes.empty():
            robot.change(**changes.get())
        if tick % TICKS_A_FRAME == 0:
            robot.look()
        robot.send("odom", robot.odometry)


if __name__ == "__main__":
    main(*sys.argv[1:])
