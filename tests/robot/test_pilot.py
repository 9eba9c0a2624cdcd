"""The control loop on a clock of the test's own, with scripted answers in place of the agent's."""

import cmath
import subprocess
import sys
from concurrent.futures import Future

import numpy as np
import pytest

from tsgm import Action, TsgmError
from tsgm.core.config import load_config
from tsgm.robot.config import Job, RobotConfig
from tsgm.robot.frames import Outcome, Thought
from tsgm.robot.pictures import DamagedError
from tsgm.robot.pilot import Pilot

TICK = 0.02


class Bench:
    """Both the pilot's mind and its robot. Once the script runs out, the mind never answers."""

    def __init__(self, ros, script, *settings, sensors=("camera", "scan", "odometry"), arm=True, grip=1.0):
        self.ros, self.script, self.sensors, self.grip = ros, list(script), sensors, grip
        self.now, self.position, self.yaw, self.wall, self.delay = 100.0, 0j, 0.0, np.inf, 0
        self.asked, self.opened = [], Future()
        self.opened.set_result(None)
        self.pilot = Pilot(Job(load_config(RobotConfig(), None, settings), "goal.jpg"), self, arm)

    def ask(self, method, *arguments):
        answer = Future()
        if method != "step":
            answer.set_result(None)
            return answer
        self.asked.append(arguments)
        if self.script and isinstance(action := self.script.pop(0), Action):
            answer.set_result(Thought(action, {}, None, None, arguments[0].pose))
        elif self.script:
            answer.set_exception(action)
        return answer

    def run(self, seconds):
        """Gives the velocities that were sent."""
        sent = []
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            stamp = self.now - self.delay
            messages = {
                "camera": self.ros.compressed(b"", time=stamp),
                "scan": self.ros.scan([self.wall - self.position.real, 5, 5, 5], stamp),
                "odometry": self.ros.odometry(self.position, self.yaw, stamp),
            }
            for sensor in self.sensors:
                self.pilot.senses.hear(sensor, 0, messages[sensor], self.now, self.now)
            if velocity := self.pilot.tick(self.now):
                sent.append(velocity)
                self.position += cmath.rect(self.grip * velocity.ahead * TICK, self.yaw)
                self.yaw += self.grip * velocity.turn * TICK
        return np.array(sent).reshape(-1, 2)


@pytest.mark.parametrize(("odometry", "grip", "share"), [(["odometry"], 0.6, 1), ([], 1, 1), ([], 0.6, 0.6)])
def test_moves_are_closed_loop_with_odometry_and_timed_without(ros, odometry, grip, share):
    script = [Action.FORWARD, Action.LEFT, Action.RIGHT, Action.RIGHT, Action.STOP]
    bench = Bench(ros, script, sensors=["camera", "scan", *odometry], grip=grip)
    sent = bench.run(8)
    assert (bench.position, np.degrees(bench.yaw)) == pytest.approx((0.25 * share, -10 * share), rel=0.04)
    assert abs(sent).max(0).tolist() == [0.2, 0.6] and bench.pilot.task == "arrived"
    assert [outcome for _, outcome in bench.asked[1:]] == [Outcome(action) for action in script[:-1]]
    assert not len(bench.run(1)), "it leaves the wheels to others"


def test_a_step_that_veers_is_steered_back(ros):
    bench = Bench(ros, [Action.FORWARD])
    bench.run(0.3)
    bench.yaw = 0.1
    bench.run(2)
    assert 0 < bench.yaw < 0.03


def test_nothing_is_sent_until_it_is_armed(ros):
    bench = Bench(ros, [Action.FORWARD] * 3, arm=False)
    assert not len(bench.run(2))
    bench.pilot.arm(True)
    assert bench.run(0.5).any()
    bench.pilot.arm(False)
    assert len(sent := bench.run(1)) and not sent.any()


@pytest.mark.parametrize("told", [False, True])
def test_it_arms_without_a_range_sensor_only_if_told_to(ros, told):
    bench = Bench(ros, [Action.FORWARD] * 3, f"safety.require_range={not told}", sensors=["camera"])
    assert bench.run(1).any() == told and ("no range sensor" in bench.pilot.notice) != told


@pytest.mark.parametrize("odometry", [["odometry"], []])
def test_it_stops_short_of_a_wall_and_tells_the_agent_how_far_it_got(ros, odometry):
    bench = Bench(ros, [Action.FORWARD], sensors=["camera", "scan", *odometry])
    bench.wall = 0.45
    bench.run(3)
    frame, outcome = bench.asked[1]
    assert 0.05 < bench.position.real < 0.45 - 0.18 - 0.05 and outcome[:2] == (Action.FORWARD, True)
    assert (frame.pose.position if odometry else outcome.moved.ahead) == pytest.approx(bench.position)


def test_wheels_that_do_not_turn_are_a_blocked_move(ros):
    bench = Bench(ros, [Action.LEFT], grip=0)
    assert bench.run(3).any(1).sum() * TICK == pytest.approx(1.5, abs=0.05) and bench.asked[1][1].blocked


def test_nothing_moves_while_something_is_inside_the_footprint(ros):
    bench = Bench(ros, [Action.LEFT] * 3)
    bench.wall = 0.1
    assert not bench.run(2).any() and "inside the footprint" in bench.pilot.status()["held_by"]


@pytest.mark.parametrize("lost", ["camera", "scan", "odometry"])
def test_a_stale_sensor_pauses_the_move(ros, lost):
    bench = Bench(ros, [Action.FORWARD])
    bench.run(0.3)
    everything, bench.sensors = bench.sensors, set(bench.sensors) - {lost}
    assert not bench.run(3)[round(0.3 / TICK) :].any()
    bench.sensors = everything
    assert bench.run(2).any() and bench.asked[1][1] == Outcome(Action.FORWARD)


def test_a_frozen_or_lagging_driver_is_stale(ros):
    bench = Bench(ros, [Action.FORWARD] * 3)
    bench.run(0.3)
    for _ in range(20):
        bench.delay += TICK
        bench.run(TICK)
    assert "repeats one stamp" in bench.pilot.status()["held_by"]
    bench.delay = 2
    assert not bench.run(1).any() and "clocks" in bench.pilot.status()["held_by"]


def test_the_agent_is_shown_only_frames_that_were_taken_at_rest(ros):
    bench = Bench(ros, [Action.LEFT])
    bench.delay, moving_at = 0.6, 0
    for _ in range(150):
        moving_at = bench.now if bench.run(TICK).any() else moving_at
    assert bench.asked[1][0].time > moving_at + 0.2


def test_an_emergency_stop_outlasts_its_release_even_with_the_arm_flag(ros):
    bench = Bench(ros, [Action.FORWARD] * 9)
    bench.run(0.3)
    bench.pilot.emergency(True)
    bench.pilot.arm(True)
    assert len(sent := bench.run(1)) and not sent.any()
    bench.pilot.emergency(False)
    assert not len(bench.run(1))


def test_an_answer_that_comes_after_a_cancel_is_not_acted_on(ros):
    bench = Bench(ros, [Action.FORWARD] * 3)
    while not bench.asked:
        bench.run(TICK)
    bench.pilot.cancel()
    assert not bench.run(2).any() and bench.pilot.task == "idle"


def test_a_damaged_frame_is_skipped_and_the_move_is_still_reported(ros):
    bench = Bench(ros, [Action.LEFT, DamagedError("torn"), Action.STOP])
    bench.run(3)
    assert bench.asked[2][1] == Outcome(Action.LEFT) and bench.pilot.task == "arrived"


def test_a_frame_joins_a_ring_and_has_the_pose_at_which_it_was_taken(ros):
    ring = ["topics.camera=[a,b]", "topics.depth=[c,d]", "camera.yaws=[0,180]", "camera.hfov=170"]
    senses = Bench(ros, [], *ring).pilot.senses
    for now in (10.0, 10.1, 10.2):
        senses.hear("odometry", 0, ros.odometry(now + 0j, 0, now), now, now)
    for number in (1, 0):
        assert senses.frame(0) is None and not senses.has_range
        senses.hear("camera", number, ros.image(np.full((4, 4, 3), number, np.uint8), "rgb8", 10.09), 10.2, 10.2)
        senses.hear("depth", number, ros.image(np.ones((4, 4), np.float32), "32FC1", 10.09), 10.2, 10.2)
    frame = senses.frame(0)
    assert frame.pose.position == 10.1 and frame.read()[0][0, ::4, 0].tolist() == [0, 1] and senses.has_range


def test_it_gives_up(ros):
    bench = Bench(ros, [Action.LEFT] * 9, "drive.max_steps=2")
    bench.run(5)
    assert bench.pilot.task == "gave up" and np.degrees(bench.yaw) == pytest.approx(20, abs=1)


def test_the_control_loop_does_not_import_torch():
    code = "import sys, tsgm.cli, tsgm.robot.pilot; sys.exit('torch' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_it_does_not_drive_on_a_laser_that_is_blind_ahead(ros):
    bench = Bench(ros, [Action.FORWARD] * 3)
    bench.wall = np.nan
    assert not bench.run(2).any() and "too few ahead" in bench.pilot.status()["held_by"]
    with pytest.raises(TsgmError, match="straight ahead"):
        Bench(ros, [], "laser.mast=[[-170,170]]")


def test_a_late_scan_lengthens_the_stop_zone(ros):
    gone = []
    for delay in (0, 0.9):
        bench = Bench(ros, [Action.FORWARD])
        bench.wall, bench.delay = 0.45, delay
        bench.run(4)
        gone.append(bench.position.real)
    assert gone[1] < gone[0] - 0.05


def test_depth_that_cannot_see_low_things_does_not_arm_it(ros):
    ring = Bench(ros, [], "camera.yaws=[0,90,180,-90]", "camera.hfov=100").pilot.guard
    assert not ring.sees_low((120, 640)) and Bench(ros, []).pilot.guard.sees_low((128, 256))


def test_an_answer_from_before_an_emergency_stop_is_not_acted_on(ros):
    bench = Bench(ros, [])
    bench.run(0.2)
    answer = bench.pilot._waiting[0][0]
    for pressed in (True, False):
        bench.pilot.emergency(pressed)
    bench.pilot.arm(True)
    answer.set_result(Thought(Action.FORWARD, {}, None, None, None))
    assert bench.pilot.is_armed and not bench.run(2).any() and len(bench.asked) == 2


def test_a_jump_in_the_odometry_ends_the_move(ros):
    bench = Bench(ros, [Action.LEFT])
    bench.run(0.1)
    bench.yaw = -2.8
    assert not bench.run(3).any()
