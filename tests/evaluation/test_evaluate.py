import json

import numpy as np
import pytest

from tsgm import Action, Agent, ImageGoal
from tsgm.evaluation.drivers import ContestantDriver, NavigatorDriver
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.evaluation.runner import run_episodes
from tsgm.tasks.benchmark import Benchmark, Data
from tsgm.tasks.episode_files import write_episodes
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import generate_episodes


def read(out):
    lines = (out / "episodes.jsonl").read_text().splitlines()
    return json.loads((out / "metrics.json").read_text()), [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def episodes(house):
    return generate_episodes([house.path], 6, 0)


def test_the_demo_finds_its_goals_and_writes_every_file(tsgm, tmp_path):
    printed = tsgm("demo", "--out", tmp_path).out
    metrics, results = read(tmp_path)
    assert metrics["episodes"] == len(results) == 30
    assert metrics["spl"] == pytest.approx(np.mean([result["spl"] for result in results]))
    assert metrics["success"] >= 0.8 and metrics["random"]["success"] <= 0.1
    assert f"{100 * metrics['success']:.1f}" in printed and "random" in printed
    assert metrics["settings"]["seen_in_training"] == []
    assert (tmp_path / "report.html").read_text().count("data:video/mp4") == 3


@pytest.mark.parametrize("depth", ["all", "views", "none"])
def test_batching_does_not_change_what_the_agent_does(house, episodes, depth):
    agent = Agent.load()
    batched = NavigatorDriver(agent.navigator, depth)
    batched.batch_size = 4
    protocol = Protocol(max_steps=25)
    together, alone = (
        run_episodes(one, episodes, lambda _: house, protocol)[0] for one in (batched, ContestantDriver(agent, depth))
    )
    assert together == alone
    assert len({result.steps for result in alone}) > 1


def test_a_researchers_agent_is_given_pictures_and_nothing_else(house, episodes, tmp_path):
    class Quitter:
        def reset(self, goal):
            assert isinstance(goal, ImageGoal) and [name for name, one in vars(goal).items() if one is not None] == [
                "rgb",
                "depth",
            ]

        def act(self, rgb, depth):
            assert (rgb.shape, depth.shape) == ((64, 252, 3), (64, 252))
            return Action.STOP

    write_episodes(episodes, tmp_path / "episodes.json")
    benchmark = Benchmark(data=Data(str(tmp_path / "episodes.json"), str(house.path.parent)))
    summary = evaluate(EvaluateConfig(tmp_path, benchmark, limit=4), Quitter())
    assert (summary["Quitter"]["episodes"], summary["Quitter"]["success"]) == (4, 0)
    assert summary["Quitter"]["distance_to_goal"] == pytest.approx(
        np.mean([one.geodesic_distance for one in episodes[:4]]), abs=1e-3
    )


@pytest.mark.parametrize(("depth", "given"), [("all", [True, 2]), ("views", [False, 2]), ("none", [False, 1])])
def test_a_benchmark_can_withhold_depth(house, tmp_path, depth, given):
    class Spy(list):
        def reset(self, goal):
            self.append(goal.depth is not None)

        def act(self, *pictures):
            self.append(len(pictures))
            return Action.STOP

    write_episodes(generate_episodes([house.path], 1, 0), tmp_path / "episodes.json")
    benchmark = Benchmark(depth=depth, data=Data(str(tmp_path / "episodes.json"), str(house.path.parent)))
    evaluate(EvaluateConfig(tmp_path, benchmark, videos=0), spy := Spy())
    assert spy == given


@pytest.mark.parametrize(("agent", "limit", "least"), [(["--agent", "expert"], 60, 0.99), ([], 12, 0.6)])
def test_the_reference_homes(tsgm, reference_home, tmp_path, agent, limit, least):
    paths = "--episodes", reference_home / "episodes.json.gz", "--scenes", reference_home, "--out", tmp_path
    tsgm("evaluate", *paths, *agent, "--limit", limit, "--videos", 0)
    assert read(tmp_path)[0]["success"] >= least


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--agent", "exprt"], "rsvg, expert, random or a run"),
        (["--episodes", "it's: [mine].json"], r"folder of scenes that it's: \[mine\].json needs"),
        (["--limit", 0], "limit must be more than 0"),
        (["rig.width=32"], "encoders were trained for"),
        (["rig.elevation=1.25"], "encoders were trained for"),
        (["motion.turn_angle=30"], "made for motion.turn_angle from 7 to 13"),
        (["device=gpu"], "device must be one of auto, cpu, cuda"),
        (["simulator.memory_budget=0.0001"], "too small for .*house.*: raise it above"),
        (["motion.noize=0"], "did you mean 'motion.noise'"),
    ],
)
def test_a_mistake_gets_a_message(tsgm, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        tsgm("evaluate", "--out", tmp_path, *arguments)
