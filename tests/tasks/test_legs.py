import gzip
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from tsgm import Action, TsgmError
from tsgm.evaluation.drivers import ContestantDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.reports.summary import summarise
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.episodes import MOST_GOALS, Episode
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.round_trips import HOME, LEG, sample_round_trip
from tsgm.tasks.walk import Walk

EXACT = Protocol(motion=Motion(noise=0))
STOP, FORWARD, ABOUT = [Action.STOP], [Action.FORWARD], [Action.LEFT] * 18


class Script:
    def __init__(self, actions):
        self.actions, self.resets = iter(actions), []

    def reset(self, goal, keep=False):
        self.resets.append(keep)

    def act(self, rgb, depth):
        return next(self.actions)


@pytest.fixture
def episode(hall):
    """2 m ahead, 2 m more, and 4 m back."""
    start, *goals = [(0, float(hall.navmesh.snap(np.zeros(3))[1]), z) for z in (0, -2, -4, 0)]
    return Episode("0", "hall.glb", start, 0, goals[0], other_goals=tuple(goals[1:]))


def result_of(hall, episode, agent, protocol=EXACT):
    return run_episodes(ContestantDriver(agent), [episode], lambda _: hall, protocol)[0][0]


def test_each_leg_is_scored_from_where_the_one_before_ended(hall, episode):
    agent = Script(FORWARD * 10 + STOP + FORWARD * 9 + STOP + ABOUT + FORWARD * 19 + STOP)
    result = result_of(hall, episode, agent, replace(EXACT, max_steps=38))
    assert agent.resets == [False, True, True]
    assert [leg["shortest_distance"] for leg in result.legs] == pytest.approx([2, 1.5, 4.75], abs=1e-3)
    assert [leg["spl"] for leg in result.legs] == pytest.approx([0.8, 2 / 3, 1], abs=1e-3)
    assert (result.success, result.spl, result.steps) == pytest.approx((1, 8 / 9.5, 59), abs=1e-3)


def test_a_wrong_stop_ends_the_episode_and_fails_the_later_legs(hall, episode):
    result = result_of(hall, episode, Script(FORWARD * 8 + STOP + FORWARD * 2 + STOP))
    assert (result.success, result.spl, result.failure) == (0, 0, "stopped short")
    assert result.distance_to_goal == pytest.approx(1.5 + 4, abs=1e-3)
    summary = summarise([result, result_of(hall, replace(episode, other_goals=()), Script(STOP))])
    assert [(leg["episodes"], leg["begun"], leg["success"]) for leg in summary["legs"]] == [
        (1, 1, 1),
        (1, 1, 0),
        (1, 0, 0),
    ]
    assert (summary["progress"], summary["ppl"]) == pytest.approx((1 / 3, 1 / 3 * 2 / 2.5), abs=1e-3)


def test_an_agent_whose_reset_takes_only_a_goal_starts_each_leg_afresh(hall, episode):
    class Plain(Script):
        def reset(self, goal):
            self.resets.append(goal.rgb.shape)

    result_of(hall, episode, agent := Plain(FORWARD * 8 + STOP * 2))
    assert agent.resets == [(64, 252, 3)] * 2


def test_a_later_goals_photo_does_not_depend_on_where_the_agent_stopped(hall, episode):
    def second_leg(steps):
        walk = Walk(hall, episode, EXACT, np.random.default_rng(0))
        for action in FORWARD * steps + STOP:
            walk.step(action)
        return walk.next_leg()

    assert second_leg(6).goal_yaw == second_leg(8).goal_yaw != second_leg(8).earlier.goal_yaw


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        (((1, 0, 1), (8, 0, 0)), "leg 3 of episode 0 .*no path leads"),
        (((0, 0, 50),), "leg 2 of episode 0 .*its goal"),
        (((1, 0, 1),) * MOST_GOALS, "give at most 100"),
    ],
)
def test_a_faulty_later_goal_is_refused_at_the_start(hall, episode, goals, message):
    with pytest.raises(TsgmError, match=message):
        Walk(hall, replace(episode, other_goals=goals), EXACT, np.random.default_rng(0))


@pytest.mark.parametrize("goals", [2, 4])
def test_a_round_trip_ends_near_its_start_and_is_written_as_memonav_has_it(house, tmp_path, goals):
    episode = sample_round_trip(house, np.random.default_rng(goals), goals)
    assert len(episode.leg_distances) == goals and all(LEG[0] <= leg <= LEG[1] for leg in episode.leg_distances)
    assert math.dist(episode.other_goals[-1], episode.start_position) < HOME
    write_episodes([episode], path := tmp_path / "trips.json.gz")
    (record,) = json.loads(gzip.decompress(path.read_bytes()))["episodes"]
    assert len(record["goals"]) == len(record["info"]["geodesic_distance"]) == goals
    assert record["info"]["geodesic_distance_sum"] == pytest.approx(sum(episode.leg_distances))
    (read,) = read_episodes(path)
    assert (read.other_goals, read.leg_distances) == (episode.other_goals, episode.leg_distances)


def test_memonavs_own_legs_are_read(shared):
    episode = read_episodes(shared / "data/episodes/memonav_2goal/Denmark.json.gz")[0]
    assert episode.leg_distances == pytest.approx((4.3277, 4.0323), abs=1e-3)
    assert episode.onward.start_position == episode.goal_position and episode.onward.onward is None
