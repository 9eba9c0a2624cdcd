import json

import numpy as np
import pytest

from tsgm import Agent
from tsgm.evaluation.drivers import ContestantDriver, NavigatorDriver
from tsgm.evaluation.robots import RobotDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.reports.frames import FramePainter
from tsgm.tasks.benchmark import Benchmark
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.round_trips import sample_round_trip


@pytest.fixture(scope="module")
def agent():
    return Agent.load(device="cpu")


@pytest.fixture(scope="module")
def trips(house):
    return [sample_round_trip(house, np.random.default_rng(seed), 2) for seed in range(2)]


def test_the_shipped_agent_walks_back_and_a_batch_does_as_one_agent_does(house, agent, trips):
    results, (replay,) = run_episodes(RobotDriver(agent, Benchmark()), trips, lambda _: house, Protocol(), [0])
    assert all(result.success and result.legs[1]["spl"] > 0.7 for result in results)
    batch, _ = run_episodes(RobotDriver(agent, Benchmark()), trips[:1], lambda _: house, Protocol())
    alone, _ = run_episodes(ContestantDriver(agent), trips[:1], lambda _: house, Protocol())
    assert alone[0].legs == batch[0].legs

    painter, turn = FramePainter(replay), results[0].legs[0]["steps"]
    first, last_of_first, second = (painter.draw(step)[painter.layout.goal] for step in (0, turn - 1, turn))
    assert (first == last_of_first).all() and (first != second).any()


@pytest.mark.parametrize("keeps", [True, False])
def test_the_graph_goes_on_to_the_next_goal_only_if_it_is_kept(house, agent, trips, keeps):
    driver = NavigatorDriver(agent.navigator)
    driver.keeps_memory = keeps
    _, replays = run_episodes(driver, trips, lambda _: house, Protocol(max_steps=130), [0, 1])
    turns = [(one.moments, goal.first_step) for one in replays for goal in one.later_goals]
    assert turns
    for moments, turn in turns:
        before, after = (moments[step].graph.place_steps.tolist() for step in (turn - 1, turn))
        assert len(before) > 1 and after == (before if keeps else [turn])


def test_the_commands_write_each_leg(tsgm, house, tmp_path):
    path, scenes = tmp_path / "trips.json.gz", house.path.parent
    tsgm("episodes", "generate", "--task", "multigoal", "--scenes", scenes, "--count", 4, "--out", path)
    common = "--episodes", path, "--scenes", scenes, "--videos", 0, "--workers", 1
    assert "4 of 4" in tsgm("evaluate", "--agent", "expert", "--out", tmp_path, *common).out
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [(leg["success"], leg["spl"] > 0.95) for leg in metrics["legs"]] == [(1, True)] * 3
    assert metrics["random"]["legs"][2]["begun"] == 0 and "goal by goal" in (tmp_path / "report.html").read_text()
