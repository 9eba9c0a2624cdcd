"""What a real robot adds to an agent's step: a laser, odometry, a wide body, blocked moves and standing still."""

import math
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, ImageGoal, Laser, Observation, Odometry, Rig, TsgmError
from tsgm.core.poses import from_plane, quaternion_from_yaw
from tsgm.perception.panorama import FAR, Panorama
from tsgm.perception.ranges import laser_points, widened

PANORAMA = Panorama(Rig())
BEARINGS = PANORAMA.directions.angle()
SCANNER = Rig(yaws=(135, 45, -45, -135), hfov=90, width=90, height=1, elevation=0.3)


@pytest.fixture(scope="module")
def loaded():
    return Agent.load()


@pytest.fixture
def agent(loaded, see, spots):
    loaded.reset(ImageGoal(*see(spots[np.linalg.norm(spots - spots[1], axis=1).argmax()], 0)))
    return loaded


@pytest.fixture(scope="module")
def see(look):
    def one(position, yaw):
        views = look([position], [yaw])
        return views.rgb[0], views.depth[0]

    return one


def points_of(ranges, degrees, origin=(0, 0)):
    return laser_points(Laser(np.array([ranges], float), np.radians(degrees), origin), PANORAMA)[0]


def test_a_laser_fills_the_columns_that_it_covers_and_no_others():
    degrees = np.arange(-90, 91, 2)
    points = points_of([2] * len(degrees), degrees)
    assert points[BEARINGS.abs() < 1.5].abs().tolist() == pytest.approx([2] * int((BEARINGS.abs() < 1.5).sum()))
    assert not points[BEARINGS.abs() > 1.62].any()


@pytest.mark.parametrize("nothing", [np.nan, np.inf, 0, -1])
def test_a_beam_without_a_return_marks_nothing(nothing):
    assert not points_of([nothing] * 3, [-1, 0, 1]).any()


def test_a_laser_is_read_from_where_it_is_mounted():
    points = points_of([1], [450], origin=(0.3, 0))
    assert complex(points[points.abs().argmax()]) == pytest.approx(0.3 + 1j, abs=1e-5)
    assert float(points_of([-np.inf], [0], origin=(0.2, 0)).abs().max()) == pytest.approx(0.25)


def test_a_door_that_the_usual_body_passes_is_shut_to_a_wide_one():
    along, aside = 1 / BEARINGS.cos(), BEARINGS.tan()
    wall = torch.where((along > 0) & (aside.abs() > 0.25), along, FAR).clamp(max=FAR)[None]
    ahead = int(PANORAMA.sector_directions.real.argmax())
    room = [float(PANORAMA.clearance(widened(wall, radius, PANORAMA))[0, ahead]) for radius in (0.1, 0.18, 0.35)]
    assert room[0] == room[1] > 9 and 0.8 < room[2] < 1


@pytest.mark.parametrize("field_of_view", [360, 180])
def test_a_laser_measures_a_move_that_was_not_the_one_asked_for(agent, house, see, spots, field_of_view):
    shift, turn = 0.15 + 0.05j, 0.06
    for position, yaw, action in [(spots[1], 0, Action.STOP), (spots[1] + from_plane(shift), turn, Action.FORWARD)]:
        ranges = house.render([position], quaternion_from_yaw([yaw]), SCANNER).depth[0, 0] * SCANNER.column_stretch()
        bearings = SCANNER.column_bearings()
        ranges[abs(bearings) > math.radians(field_of_view / 2)] = np.nan
        agent.step(Observation(see(position, yaw)[0], laser=Laser(ranges, bearings)), action)
    assert agent.pose == pytest.approx((shift.real, shift.imag, turn), abs=0.01)


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_motion_that_is_no_action_is_measured_or_guessed(agent, see, spots, has_depth):
    first, second = (see(*pose)[: 1 + has_depth] for pose in [(spots[1], 0), (spots[1] + from_plane(0.3j), 2)])
    for odometry, slack in [(Odometry(0, 0.3, 2), 0.01), (None, 0.02 if has_depth else 0.15)]:
        agent.reset(None)
        agent.step(Observation(*first))
        agent.step(Observation(*second, odometry=odometry), guess_motion=not odometry)
        assert agent.pose == pytest.approx((0, 0.3, 2), abs=slack)


@pytest.mark.parametrize("has_depth", [True, False])
@pytest.mark.parametrize("told_by", ["action", "odometry", "nothing"])
def test_standing_still_under_noise_and_flicker_adds_nothing(agent, see, spots, has_depth, told_by):
    rng, (rgb, depth) = np.random.default_rng(0), see(spots[1], 0)
    agent.step(Observation(rgb, depth * has_depth))
    objects = agent.memory.num_objects
    for _ in range(15):
        noisy = (rgb * rng.uniform(0.6, 1.2) + rng.normal(0, 12, rgb.shape)).clip(0, 255).astype(np.uint8)
        view = noisy, has_depth * depth * rng.normal(1, 0.03, depth.shape)
        if told_by == "action":
            agent.step(Observation(*view), Action.STOP)
        elif told_by == "nothing":
            agent.step(Observation(*view), guess_motion=True)
        else:
            agent.step(Observation(*view, odometry=Odometry(*rng.normal(0, 3e-4, 3))))
    assert (agent.memory.num_places, agent.memory.num_objects, len(agent.memory.album)) == (1, objects, 1)
    assert agent.pose == pytest.approx((0, 0, 0), abs=0.005)


def test_a_step_that_is_blocked_by_nothing_visible_is_not_tried_again(agent, see, spots):
    yaw, tried, action = 0.0, [], Action.STOP
    while len(tried) < 4:
        turn = 0.19 * ((action == Action.LEFT) - (action == Action.RIGHT))
        yaw += turn
        tried += [yaw] * (action == Action.FORWARD)
        view = Observation(*see(spots[1], yaw), odometry=Odometry(0, 0, turn))
        action = agent.step(view, blocked=action == Action.FORWARD)
        assert action != Action.STOP and abs(yaw) < 30
    apart = abs(np.angle(np.exp(1j * np.subtract.outer(tried, tried))))
    assert apart[np.triu_indices(4, 1)].min() > math.radians(24)


def test_a_blocked_turn_is_not_tried_again(agent, see, spots):
    view = Observation(*see(spots[1], 0), odometry=Odometry(0, 0, 0))
    agent.step(view)
    assert agent.step(view, Action.LEFT, blocked=True) != Action.LEFT
    assert agent.step(view, Action.RIGHT, blocked=True) == Action.FORWARD


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        ({"laser": [1.0]}, "must be Laser"),
        ({"laser": Laser([1, 2], [0])}, "one bearing for each range"),
        ({"laser": Laser([1, 2], [0, 90])}, "not degrees"),
        ({"laser": Laser([900, 2000], [0, 1])}, "millimetres"),
        ({"laser": Laser([1], [0], (np.nan, 0))}, "origin"),
        ({"odometry": Odometry(0, np.nan, 0)}, "three finite numbers"),
    ],
)
def test_a_bad_reading_is_refused_and_costs_nothing(agent, see, spots, sensor, message):
    with pytest.raises(TsgmError, match=message):
        agent.step(Observation(*see(spots[1], 0), **sensor))
    assert agent.memory.num_places == 0


def test_a_radius_in_centimetres_is_refused():
    with pytest.raises(TsgmError, match="metres"):
        Agent.load(radius=30)


def test_an_agent_trained_without_memory_guesses_its_motion_too(loaded, see, spots):
    navigator = copy(loaded.navigator)
    navigator.config = replace(navigator.config, memory=False)
    agent = Agent(navigator)
    agent.reset(None)
    for position, yaw in [(spots[1], 0), (spots[1] + from_plane(0.3j), 2)]:
        agent.step(Observation(*see(position, yaw)), guess_motion=True)
    assert agent.pose == pytest.approx((0, 0.3, 2), abs=0.02)


def test_a_new_goal_that_keeps_the_pose_counts_the_move_just_made(agent, see, spots):
    moves = {Action.FORWARD: (0.25, 0), Action.LEFT: (0, 0.19), Action.RIGHT: (0, -0.19)}
    ahead, turn = moves[agent.act(*see(spots[1], 0))]
    agent.reset(ImageGoal(*see(spots[2], 0)), keep=True)
    agent.act(*see(spots[1] + from_plane(ahead + 0j), turn))
    assert agent.pose == pytest.approx((ahead, 0, turn), abs=0.02)
