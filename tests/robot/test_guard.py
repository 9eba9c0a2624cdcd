import numpy as np
import pytest

from tsgm import Laser, TsgmError
from tsgm.core.config import load_config
from tsgm.core.files import packaged
from tsgm.robot.config import RobotConfig
from tsgm.robot.guard import Guard

ROUND = Guard(load_config(RobotConfig(), None, ["body.radius=0.3"]))
JACKAL = Guard(load_config(RobotConfig(), packaged("robots") / "jackal.yaml"))


@pytest.mark.parametrize(
    ("guard", "point", "ahead", "turn", "blocks"),
    [
        (ROUND, 0.44, 0.1, 0, True),
        (ROUND, 0.46, 0.1, 0, False),
        (ROUND, 0.2 + 0.3j, 0.1, 0, True),
        (ROUND, 0.2 + 0.36j, 0.25, 0, False),
        (ROUND, -0.32, 0.1, 0, False),  # It may leave,
        (ROUND, 0.32, 0, 0.2, False),  # and a circle may always turn.
        (JACKAL, 0.4 + 0.2j, 0.1, 0, True),  # A corner, outside the circle of its width.
        (JACKAL, 0.4 + 0.3j, 0.25, 0, False),  # Inside the circle of its corners.
        (JACKAL, 0.24j, 0.25, 0, False),  # Along a wall.
        (JACKAL, 0.2 + 0.3j, 0, 0.17, True),
        (JACKAL, 0.2 + 0.3j, 0, -0.17, False),
        (JACKAL, -0.2 + 0.3j, 0, -0.17, True),  # Its tail swings out.
    ],
)
def test_the_stop_zone_follows_the_footprint(guard, point, ahead, turn, blocks):
    assert guard.blocks(np.array([point, 5j]), ahead, turn) == blocks


def test_the_zone_grows_with_speed():
    assert ROUND.stopping_distance(0.2, 0.5) == pytest.approx(0.2 * 0.5 + 0.04)


def test_a_laser_that_is_too_near_to_measure_is_touching_and_one_with_no_reading_is_blind():
    bearings = np.array([0, np.pi / 2])
    assert ROUND.laser_obstacles(Laser(np.array([np.inf, 1]), bearings, (0.1, 0))) == pytest.approx([0.1 + 1j])
    assert ROUND.touching(ROUND.laser_obstacles(Laser(np.array([-np.inf, 1]), bearings))) == 0
    assert ROUND.laser_obstacles(Laser(np.full(2, np.nan), bearings)) is None


def test_depth_ignores_the_floor_and_the_deck_but_sees_a_low_box():
    down = -np.sin(np.pi / 2 - np.pi * (np.arange(180) + 0.5) / 180)[:, None].repeat(360, 1)

    def plane(height):
        ranges = np.where(down > 0, (0.88 - height) / down, np.nan)
        return ranges, ranges * np.sqrt(1 - down**2)

    (floor, _), (deck, deck_reach), (lid, lid_reach) = plane(0), plane(0.3), plane(0.2)
    depth = np.where(deck_reach < 0.28, deck, floor)
    assert not len(ROUND.depth_obstacles(depth))
    depth[:, 170:190] = np.where((lid_reach > 0.4) & (lid_reach < 0.7), lid, depth)[:, 170:190]
    assert ROUND.blocks(ROUND.depth_obstacles(np.nan_to_num(1000 * depth).astype(np.uint16)), 0.1)
    assert ROUND.touching(ROUND.depth_obstacles(np.full((90, 180), 0.15))) is not None
    assert ROUND.depth_obstacles(np.zeros((90, 180), np.uint16)) is None
    with pytest.raises(TsgmError, match="millimetres"):
        ROUND.depth_obstacles(1000 * depth)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("drive.speed=20", "at most 1.0 metres"),
        ("drive.turn_speed=45", "radians"),
        ("body.radius=18", "in metres"),
        ("safety.margin=-1", "more than 0"),
        ("body.footprint=[[1,1],[2,1],[2,2]]", "around"),
        ("body.footprint=[[1,1],[-1,-1]]", "three or more"),
        ("camera.mast=[[170]]", "pairs"),
        ("camera.hfov=90", "both yaws and hfov"),
        ("topics.camera=[a,b]", "camera.yaws"),
    ],
)
def test_unsafe_settings_are_refused(setting, reason):
    with pytest.raises(TsgmError, match=reason):
        load_config(RobotConfig(), None, [setting])


def test_the_agent_plans_for_the_stop_zone():
    assert JACKAL.robot.clearance == pytest.approx(np.hypot(0.254, 0.215))
    assert load_config(RobotConfig(), packaged("robots") / "turtlebot4.yaml").clearance == pytest.approx(0.225)
