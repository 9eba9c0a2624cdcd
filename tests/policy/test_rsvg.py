import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, ObjectGoal
from tsgm.core.ablations import RsvgConfig
from tsgm.evaluation.drivers import NavigatorDriver
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate_conditions
from tsgm.evaluation.runner import run_episodes
from tsgm.evaluation.suites import Suite
from tsgm.perception.encoders import Encoders
from tsgm.policy.rsvg.chart import WALL
from tsgm.reports.intervals import paired_ratio
from tsgm.tasks.benchmark import load_benchmark
from tsgm.tasks.cameras import present_view
from tsgm.tasks.walk import Walk

BENCHMARK = load_benchmark(None, ["data.categories=[toilet,bed]"], "objectgoal")


@pytest.fixture(autouse=True)
def without_export(monkeypatch):
    monkeypatch.setattr(Encoders, "on_onnx", False)


@pytest.fixture(scope="module")
def episodes(house):
    drawn = BENCHMARK.draw([house.path], 12, 0, house.path.parent)
    return sorted(drawn, key=lambda episode: episode.geodesic_distance)[:3]


@pytest.mark.parametrize(
    "motion", [{}, {"forward_step": 0.4, "turn_angle": 30.0, "sliding": False, "noise": 0.0}], ids=["ours", "paper"]
)
def test_it_finds_objects(house, episodes, motion):
    protocol = replace(BENCHMARK.protocol, motion=replace(BENCHMARK.motion, **motion), max_steps=200)
    navigator = Agent.load("rsvg", gait=protocol.motion.gait).navigator
    results, _ = run_episodes(NavigatorDriver(navigator), episodes, lambda _: house, protocol)
    assert [result.success for result in results] == [True] * 3


def test_one_look_is_not_enough_to_stop(house, episodes):
    walk, agent = Walk(house, episodes[0], BENCHMARK.protocol, np.random.default_rng(0)), Agent.load("rsvg")
    goal = ObjectGoal(episodes[0].categories[0])
    agent.reset(goal)
    while not walk.done:
        walk.step(agent.step(present_view(walk)))
    assert walk.measures().success
    agent.reset(goal)
    assert agent.step(present_view(walk)) != Action.STOP


@torch.inference_mode()
def test_each_ablation_changes_its_own_part(look, spots):
    navigator, count = Agent.load("rsvg").navigator, 32
    views, stood = look(spots[:count], np.zeros(count)), torch.zeros(count, dtype=torch.long)

    def first_step(**settings):
        navigator.policy.config = RsvgConfig(**settings)
        return navigator.step(navigator.start([ObjectGoal("toilet").number] * count), views, stood)[2].recurrent

    whole, again, fixed = first_step(), first_step(), first_step(update=False)
    assert torch.equal(whole.subgoal, again.subgoal)
    assert (fixed.relations.holdings == navigator.policy.atlas.holdings).all()
    assert (whole.relations.holdings != fixed.relations.holdings).flatten(1).any(1).float().mean() > 0.9
    for subgoals in ("geometry", "random"):
        other = first_step(subgoals=subgoals)
        assert not torch.equal(other.subgoal, whole.subgoal)
        assert torch.equal(other.chart.cells[:, WALL], whole.chart.cells[:, WALL])


def test_the_suite_compares_ablations_in_pairs_and_draws_the_atlas(tsgm, house, tmp_path):
    suite, scenes = Suite.named("rsvg"), house.path.parent
    tsgm("episodes", "generate", "--task", "objectgoal", "--scenes", scenes, "--count", 2, "--out", tmp_path / "e.json")
    settings = [f"data.episodes={tmp_path / 'e.json'}", f"data.scenes={scenes}", "max_steps=2"]
    configs = {
        name: EvaluateConfig(tmp_path / str(number), suite.load(settings, name), videos=0)
        for number, name in enumerate(suite.conditions)
    }
    rows = evaluate_conditions(configs, tmp_path, suite.agent)
    assert [row["episodes"] for row in rows.values()] == [2] * 6
    assert "First's gain in SPL" in (tmp_path / "table.md").read_text()
    assert json.loads((tmp_path / "1" / "metrics.json").read_text())["settings"]["rsvg"]["update"] is False
    page = (tmp_path / "0" / "report.html").read_text()
    assert page.count("<circle") == len(Agent.load("rsvg").navigator.config.kinds)
    assert ">bathroom" in page


def test_its_settings_are_refused_for_another_agent(tsgm, tmp_path):
    with pytest.raises(SystemExit, match="only for that agent"):
        tsgm("evaluate", "--out", tmp_path, "--agent", "expert", "rsvg.update=false")


def test_a_paired_ratio_ignores_what_the_episodes_share():
    scores = list(enumerate([0.1, 0.5, 0.0, 0.8]))
    assert paired_ratio([(episode, 1.2 * score) for episode, score in scores], scores) == pytest.approx([1.2] * 3)
    assert paired_ratio([(0, 0.2), (1, 0.4)], [(0, 0.2), (1, 0.2)]) == pytest.approx([1.5, 0, 7.853], abs=1e-3)
    assert paired_ratio(scores[::-1], scores) is None
