"""`tsgm deploy` on real rclpy, driving a second process that plays the robot. Both have a network of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tsgm import Memory, Simulator
from tsgm.core.categories import GOALS
from tsgm.core.files import PACKAGE
from tsgm.core.poses import from_plane, to_plane
from tsgm.core.rig import Body
from tsgm.houses import split_houses
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.view_points import find_targets
from tsgm.tasks.walk import goal_region

pytestmark = pytest.mark.skipif(not find_spec("rclpy"), reason="rclpy is not installed")

# Fast DDS also talks through /dev/shm, which a network namespace alone would leave shared.
ISOLATE = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c"]
ISOLATE += ['mount -t tmpfs none /dev/shm && exec "$@"', "sh"]
ENVIRONMENT = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
ENVIRONMENT |= {
    "OMP_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *sys.path]),
}
BRISK = ["drive.speed=0.8", "drive.turn_speed=1.5", "drive.braking=3", "drive.settle=0.05"]
EVERYTHING = ["camera/image", "camera/depth", "scan", "odom"]
PROMPT, TIMEOUT, PATIENCE = 0.2, 0.3, 180
"""Seconds: to stop in, until a sensor is stale, and after which a test has hung."""


class Rig:
    """The robot and the node, and all that the robot has heard."""

    def __init__(self, stack, folder, sim, **attributes):
        self.stack, self.folder, self.sim, self.events, self.node = stack, folder, sim, [], None
        self.environment = os.environ | ENVIRONMENT | {"ROS_HOME": str(folder)}
        command = [sys.executable, Path(__file__).with_name("simulated_robot.py"), sim.path, str(sim.body.radius)]
        self.robot = self._start([*ISOLATE, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()
        self.change(**attributes)

    def deploy(self, *arguments):
        enter = ["nsenter", f"--target={self.robot.pid}", "--user", "--net", "--mount", "--preserve-credentials", "-w"]
        with (self.folder / "node.log").open("w") as log:
            self.node = self._start([*enter, sys.executable, "-m", "tsgm", "deploy", *map(str, arguments)], stderr=log)

    @property
    def log(self):
        return (self.folder / "node.log").read_text() if self.node else ""

    def change(self, **attributes):
        """Returns when the robot did."""
        asked = time.monotonic()
        print(json.dumps(attributes), file=self.robot.stdin, flush=True)
        return self.wait("changed", since=asked)["time"]

    def publish(self, topic, data=None):
        return self.change(publish={topic: data})

    def heard(self, kind, since=0):
        return [event for event in self.events if event["event"] == kind and event["time"] >= since]

    def wait(self, kind, test=lambda _: True, since=None, again=lambda: None):
        since, started, seen = time.monotonic() if since is None else since, time.monotonic(), 0
        rounds = count()
        while True:
            has_ended = self.robot.poll() is not None or (self.node and self.node.poll() is not None)
            fresh = self.events[seen:]
            seen += len(fresh)
            for event in fresh:
                if event["event"] == kind and event["time"] >= since and test(event):
                    return event
            assert not has_ended and time.monotonic() - started < PATIENCE, self.log
            if next(rounds) % 25 == 0:
                again()
            time.sleep(0.02)

    def arm(self):
        """A busy machine can make a sensor stale for a moment, and arming is then refused."""
        self.wait("status", lambda status: status["armed"], again=lambda: self.publish("tsgm/arm", True))

    def finish(self):
        self.wait("status", lambda status: status["state"] == "navigating")
        status = self.wait("status", lambda status: status["state"] != "navigating")
        assert status["state"] != "shut down", (self.node.wait(PATIENCE), self.log)
        print(f"{status['state']} after {status['moves']} moves, {status['blocked']} of them blocked")
        return status

    @property
    def position(self):
        return self.heard("velocity")[-1]["position"]

    def under_way(self):
        """Hold the wheels, so that a move does not end by itself, and wait for one to begin."""
        self.change(is_stuck=True)
        self.wait("velocity", lambda event: not any(event["velocity"]))
        self.wait("velocity", lambda event: any(event["velocity"]))

    def assert_stops(self, cause, at, stays=True, within=PROMPT):
        time.sleep(max(0, at + within + 0.4 - time.monotonic()))
        sent = self.heard("velocity")
        zero = next(event for event in sent if event["time"] >= at and not any(event["velocity"]))
        print(f"{cause}: zero after {1000 * (zero['time'] - at):.0f} ms")
        assert zero["time"] - at < within
        assert not stays or not any(any(event["velocity"]) for event in self.heard("velocity", zero["time"]))

    def assert_stops_on(self, number, pid=None):
        self.under_way()
        at = time.monotonic()
        os.kill(pid, number) if pid else os.killpg(self.node.pid, number)
        # A killed process is known to be dead only once the kernel has freed its memory.
        self.assert_stops(number.name, at, within=1 if pid else PROMPT)
        assert self.node.wait(PATIENCE) == bool(pid) and "Traceback" not in self.log

    def _start(self, command, **streams):
        process = subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **streams)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def _listen(self):
        self.events.extend(json.loads(line) for line in self.robot.stdout if line.startswith("{"))


@pytest.fixture
def start(tmp_path, sphere):
    """Puts a robot at the start of an episode. Gives the rig, the goal's position and its photo."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip("this system does not let a user make a network namespace")
    with ExitStack() as stack:

        def started(seed, distances=(2.5, 4), radius=0.18, **attributes):
            sim = Simulator.open(split_houses("validation", 1)[0], body=Body(radius))
            episode = sample_episode(sim, np.random.default_rng(seed), *distances)
            Image.fromarray(sphere(sim, episode.goal_position, 1.0, 1024)[0]).save(photo := tmp_path / "goal.jpg")
            # It nearly faces its way, since turning round takes a long time and shows nothing more.
            start, corner = to_plane(sim.navmesh.shortest_path(episode.start_position, episode.goal_position)[:2])
            pose = {"position": episode.start_position, "yaw": np.angle(corner - start) + 0.5}
            return Rig(stack, tmp_path, sim, **pose | attributes), episode.goal_position, photo

        yield started


def test_it_reaches_a_goal_with_depth_and_odometry_and_stops_on_sigterm(start, tmp_path):
    rig, goal, photo = start(0, sensors=["camera/image", "camera/depth", "odom"], mounting_yaw=70)
    rig.deploy("--goal", photo, "--out", tmp_path / "out", "camera.yaw=70", *BRISK)
    rig.wait("status", lambda status: "places" in status)
    time.sleep(0.5)
    assert not rig.heard("velocity"), "it is not armed"
    rig.arm()
    status = rig.finish()
    assert status["state"] == "arrived" and rig.sim.geodesic_distance(rig.position, goal) < 1
    speeds = np.abs([event["velocity"] for event in rig.heard("velocity")]).max(0)
    assert (speeds <= [0.8, 1.5]).all()

    graph = rig.heard("graph")[-1]
    assert graph["frame"] == "odom" and len(graph["places"]) == status["places"] > 1 and graph["edges"]
    assert abs(complex(*graph["current"][0]) - to_plane(rig.position)) < 1.6

    rig.change(position=rig.heard("velocity")[0]["position"])
    rig.publish("tsgm/goal_image/compressed", photo.read_bytes().hex())
    rig.assert_stops_on(signal.SIGTERM)
    assert Memory.load(tmp_path / "out" / "memory.safetensors").num_places >= status["places"]
    assert len((tmp_path / "out" / "actions.jsonl").read_text().splitlines()) > status["moves"]


def test_a_wide_robot_that_does_not_slide_reaches_a_goal_by_colour_and_laser(start):
    rig, goal, photo = start(1, radius=0.3, sensors=["camera/jpeg", "scan", "odom"], slides=False)
    settings = ["body.radius=0.3", "topics.camera=[camera/jpeg]", "topics.stamped=true", *BRISK]
    rig.deploy("--goal", photo, "--arm", *settings, "--ros-args", "-r", "cmd_vel:=cmd_vel_stamped")
    assert rig.finish()["state"] == "arrived" and rig.sim.geodesic_distance(rig.position, goal) < 1
    assert {event["frame"] for event in rig.heard("velocity")} == {"base_link"}

    rig.change(position=rig.heard("velocity")[0]["position"])
    rig.publish("tsgm/goal", str(photo))
    children = Path(f"/proc/{rig.node.pid}/task/{rig.node.pid}/children").read_text().split()
    (agent,) = (int(pid) for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text())
    rig.assert_stops_on(signal.SIGKILL, agent)
    assert "the agent's process died" in rig.log


def test_without_odometry_it_times_its_moves_and_an_exception_stops_it(start):
    rig, goal, photo = start(2, (1.5, 3), sensors=["camera/image"], depth_encoding="16UC1")
    rig.deploy("--goal", photo, "--arm", *BRISK)
    rig.wait("status", lambda status: "no range sensor" in status["notice"])
    assert not rig.heard("velocity")
    rig.change(sensors=["camera/image", "camera/depth"])
    assert rig.finish()["state"] == "arrived" and rig.sim.geodesic_distance(rig.position, goal) < 1

    rig.change(position=rig.heard("velocity")[0]["position"], sensors=["camera/image", "camera/depth", "odom"])
    rig.publish("tsgm/goal", str(photo))
    rig.under_way()
    at = rig.change(depth_encoding="8SC4")
    rig.assert_stops("an exception", rig.wait("sent", lambda event: event["topic"] == "camera/depth", at)["time"])
    assert rig.node.wait(PATIENCE) == 1 and "publish 16UC1 or 32FC1" in rig.log


def test_each_hazard_stops_it_promptly(start):
    rig, _, photo = start(0, sensors=EVERYTHING)
    rig.publish("latched_stop", True)
    rig.deploy(*BRISK, "drive.patience=1000")
    rig.wait("status", lambda status: "places" in status and status["emergency_stop"])
    rig.publish("latched_stop", False)
    rig.publish("tsgm/goal", "missing.jpg")
    rig.wait("status", lambda status: "neither a file nor an object" in status["notice"], since=0)
    rig.publish("tsgm/goal", str(photo))
    rig.arm()

    rig.wait("velocity", lambda event: event["velocity"][0] > 0)
    rig.change(is_stuck=True)
    while rig.wait("velocity", lambda event: any(event["velocity"]))["velocity"][0] == 0:  # That step had ended.
        rig.change(is_stuck=False)
        rig.wait("velocity", lambda event: event["velocity"][0] > 0)
        rig.change(is_stuck=True)
    at = rig.change(obstacle=0.22)
    rig.assert_stops("an obstacle", rig.wait("sent", lambda event: event["topic"] == "scan", at)["time"], stays=False)
    assert not any(event["velocity"][0] for event in rig.heard("velocity", at + 0.3))
    assert rig.wait("status", lambda status: status["was_blocked"], since=at)["blocked"] > 0
    rig.wait("velocity", lambda event: event["velocity"][1] != 0)
    rig.change(obstacle=None)

    for topic in EVERYTHING:
        rig.wait("velocity", lambda event: any(event["velocity"]))
        rig.change(sensors=[other for other in EVERYTHING if other != topic])
        last = [event for event in rig.heard("sent") if event["topic"] == topic][-1]
        rig.assert_stops(f"stale {topic}", last["time"] + TIMEOUT)
        rig.wait("status", lambda status, topic=topic: f"on {topic} " in status["held_by"])
        rig.change(sensors=EVERYTHING)

    rig.wait("velocity", lambda event: any(event["velocity"]))
    rig.assert_stops("an emergency stop", rig.publish("emergency_stop", True))
    rig.wait("status", lambda one: "emergency" in one["notice"], again=lambda: rig.publish("tsgm/arm", True))
    released = rig.publish("emergency_stop", False)
    assert not rig.wait("status", lambda status: not status["emergency_stop"])["armed"]
    assert not rig.heard("velocity", released)

    rig.arm()
    rig.wait("velocity", lambda event: any(event["velocity"]))
    rig.assert_stops("a cancel", rig.publish("tsgm/cancel"))
    rig.publish("tsgm/goal", str(photo))
    rig.assert_stops_on(signal.SIGINT)


def test_a_tour_driven_by_hand_is_saved_and_then_followed_to_a_photo_and_an_object(start, tmp_path):
    rig, goal, photo = start(3, (4, 6), radius=0.3, sensors=EVERYTHING)
    rig.deploy("--out", tmp_path / "tour", *BRISK)  # That wider body keeps the tour out of gaps too tight to follow.
    rig.wait("status", lambda status: "places" in status)
    episode = sample_episode(rig.sim, np.random.default_rng(3), 4, 6)
    corners, yaw = rig.sim.navmesh.shortest_path(episode.start_position, goal), 0.0
    along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    for distance in np.arange(0.22, along[-1], 0.22):
        position = [np.interp(distance, along, axis) for axis in corners.T]
        rig.wait("graph", since=rig.change(position=position, yaw=(yaw := yaw + 0.2)))
    rig.node.send_signal(signal.SIGINT)
    assert rig.node.wait(PATIENCE) == 0 and not any(any(event["velocity"]) for event in rig.heard("velocity"))

    rig.node = None
    beside = rig.sim.try_step(corners[0], corners[0] + from_plane(0.2 + 0.2j))
    rig.change(position=beside.tolist(), yaw=2.0)
    rig.deploy("--map", tmp_path / "tour" / "memory.safetensors", "--goal", photo, "--arm", *BRISK)
    assert rig.finish()["state"] == "arrived" and rig.sim.geodesic_distance(rig.position, goal) < 1
    assert any(status.get("following_map") for status in rig.heard("status"))

    regions = {name: goal_region(rig.sim, targets) for name, targets in find_targets(rig.sim, GOALS).items()}
    distances = {name: region.nearest(np.array(goal))[0] for name, region in regions.items()}
    name = min((name for name in distances if distances[name] > 1.5), key=distances.get)
    rig.publish("tsgm/goal", name.title())
    assert rig.finish()["state"] == "arrived" and regions[name].nearest(np.array(rig.position))[0] < 0.3
