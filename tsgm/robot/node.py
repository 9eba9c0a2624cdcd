"""The ROS 2 node: topics in, velocities out. Whatever ends it, the last thing that it sends is zero."""

import gc
import json
import signal
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, wait
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image, LaserScan
from std_msgs.msg import Bool, Empty, Header, String
from visualization_msgs.msg import MarkerArray

from tsgm.core.errors import TsgmError, require
from tsgm.robot.config import Job
from tsgm.robot.frames import Pose, Thought
from tsgm.robot.markers import markers
from tsgm.robot.mind import STOP_SIGNALS, Mind
from tsgm.robot.moves import Velocity
from tsgm.robot.pilot import Pilot

PERIOD, HEARTBEAT = 0.02, 0.5
"""Seconds between velocities, and between statuses that say nothing new."""
SAVING = 60
"""Seconds allowed for it at the end."""
SENSOR = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
IMAGES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


def drive(job: Job, arm: bool, ros_arguments: Sequence[str]) -> None:
    """Until a signal or an error."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    with ExitStack() as stack:
        mind = stack.enter_context(closing(Mind(job)))
        try:
            # rclpy's own handlers would shut the publisher down before it could send a zero.
            rclpy.init(args=["tsgm", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.shutdown)
            driver = Driver(Pilot(job, mind, arm))
        except (RuntimeError, InvalidTopicNameException) as error:
            raise TsgmError(f"ROS refused the topics or --ros-args: {error}") from error
        with suppress(BrokenExecutor):
            try:
                while not signals and mind.is_alive:
                    driver.run_once()
            finally:
                driver.stop()
                if driver.pilot.thought and job.out:
                    saving = mind.ask("save")
                    require(wait([saving], SAVING).done, f"the agent hung, so {job.out} lacks its last few frames")
                    saving.result()
        require(mind.is_alive, "the agent's process died, so the robot was stopped: check the machine's free memory")


class Driver:
    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.topics = pilot, pilot.robot.topics
        self.node = node = rclpy.create_node("tsgm")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._wheels = node.create_publisher(TwistStamped if self.topics.stamped else Twist, self.topics.velocity, 1)
        self._status = node.create_publisher(String, "~/status", LATCHED)
        self._graph = node.create_publisher(MarkerArray, "~/graph", LATCHED)
        node.create_subscription(Bool, "~/arm", lambda message: pilot.arm(message.data), RELIABLE)
        node.create_subscription(Empty, "~/cancel", lambda _: pilot.cancel(), RELIABLE)
        node.create_subscription(String, "~/goal", lambda message: pilot.aim(message.data), RELIABLE)
        node.create_subscription(Image, "~/goal_image", pilot.aim, RELIABLE)
        node.create_subscription(CompressedImage, "~/goal_image/compressed", pilot.aim, RELIABLE)
        # No one profile hears a best-effort button, loses nothing, and learns of a press from before the start.
        for profile in (SENSOR, RELIABLE, LATCHED):
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)  # Of the profiles that do not match.
            node.create_subscription(
                Bool, self.topics.emergency_stop, lambda one: pilot.emergency(one.data), profile, event_callbacks=quiet
            )
        self._unknown: dict[tuple[str, int], str] = {}
        """The image topics whose type no publisher has yet given."""
        for sensor, topics in self.topics.sensors.items():
            for number, topic in enumerate(topics):
                if kind := {"scan": LaserScan, "odometry": Odometry}.get(sensor):
                    self._listen(kind, topic, sensor, number)
                else:
                    self._unknown[sensor, number] = node.resolve_topic_name(topic)
        self._said: dict[str, Any] = {}
        self._logged = ""
        self._drawn: Thought | None = None
        self._ticked_at = self._said_at = 0.0
        gc.freeze()  # A full collection would otherwise scan every imported module, which takes several ticks.

    def run_once(self) -> None:
        """Take messages for one period, then answer."""
        self._executor.spin_once(0)
        while (left := self._ticked_at + PERIOD - time.monotonic()) > 0:
            self._executor.spin_once(left)
        self._ticked_at = now = time.monotonic()
        if (velocity := self.pilot.tick(now)) is not None:
            self._send(velocity)
        self._draw()
        status, is_due = self.pilot.status(), now - self._said_at > HEARTBEAT
        if is_due:
            self._said_at = now
            self._find_cameras()
            self._log(status)
        if is_due or status != self._said:
            self._say(status)

    def stop(self) -> None:
        # Several times, as one can be lost, and the last needs time to leave before the process does.
        for _ in range(5):
            self._send(Velocity())
            time.sleep(PERIOD)
        self._say(self.pilot.status() | {"state": "shut down", "armed": False})

    def _listen(self, kind: type, topic: str, sensor: str, number: int) -> None:
        self.node.create_subscription(kind, topic, partial(self._hear, sensor, number), SENSOR)

    def _hear(self, sensor: str, number: int, message: Any) -> None:
        self.pilot.senses.hear(sensor, number, message, time.monotonic(), self.node.get_clock().now().nanoseconds / 1e9)

    def _find_cameras(self) -> None:
        for (sensor, number), topic in list(self._unknown.items()):
            if kinds := [one.topic_type for one in self.node.get_publishers_info_by_topic(topic)]:
                require(kinds[0] in IMAGES, f"{topic} carries {kinds[0]}: set topics.{sensor} to a topic of images")
                self._listen(IMAGES[kinds[0]], self.topics.sensors[sensor][number], sensor, number)
                del self._unknown[sensor, number]

    def _send(self, velocity: Velocity) -> None:
        message = Twist(linear=Vector3(x=float(velocity.ahead)), angular=Vector3(z=float(velocity.turn)))
        if self.topics.stamped:
            header = Header(stamp=self.node.get_clock().now().to_msg(), frame_id=self.topics.base_frame)
            message = TwistStamped(header=header, twist=message)
        self._wheels.publish(message)

    def _draw(self) -> None:
        if (thought := self.pilot.thought) and thought is not self._drawn:
            self._drawn, frame = thought, self.topics.base_frame
            if thought.odometry:
                frame = self.pilot.senses.feeds["odometry"][0].message.header.frame_id
            self._graph.publish(markers(thought.sketch, thought.odometry or Pose(), frame))

    def _log(self, status: dict[str, Any]) -> None:
        arming = "emergency stop" if status["emergency_stop"] else "armed" if status["armed"] else "not armed"
        if (
            line := "; ".join(filter(None, [status["state"], arming, status["held_by"], status["notice"]]))
        ) != self._logged:
            self._logged = line
            self.node.get_logger().info(line)

    def _say(self, status: dict[str, Any]) -> None:
        self._said = status
        self._status.publish(String(data=json.dumps(status)))
