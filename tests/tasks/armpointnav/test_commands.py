import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tsgm.core.checkpoint import read_tensors
from tsgm.core.files import PACKAGE
from tsgm.evaluation.doctor import check_data
from tsgm.houses import split_houses
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.armpointnav.arm import BODY, RIG, at_rest, between
from tsgm.tasks.armpointnav.errand import Errand, Rules
from tsgm.tasks.armpointnav.policy import SHIPPED, ArmPolicy
from tsgm.tasks.armpointnav.runner import run_errands
from tsgm.tasks.armpointnav.sampling import generate_errands
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.episodes import DIFFICULTIES


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for house in split_houses("validation", 2):
        for file in house.parent.glob(f"{house.stem}.*"):
            shutil.copy(file, folder)
    return folder


@pytest.fixture(scope="module")
def episodes(scenes):
    return generate_errands(sorted(scenes.glob("*.glb")), 30, 0, scenes, SimulatorConfig())


@pytest.fixture(scope="module")
def file(episodes, tmp_path_factory):
    write_episodes(episodes, path := tmp_path_factory.mktemp("episodes") / "errands.json.gz")
    return path


@pytest.fixture
def errands(scenes, episodes):
    sims = {path.name: SimulatorConfig().open(path, BODY, RIG) for path in scenes.glob("*.glb")}
    return [Errand(sims[episode.scene], episode, Rules()) for episode in episodes]


def test_drawn_items_rest_where_they_are_put(errands):
    for errand in errands:
        shortest, longest = DIFFICULTIES[errand.episode.difficulty]
        assert shortest <= errand.episode.geodesic_distance <= longest
        far_above = at_rest((0, 50, 0), 0)
        for _ in range(5):
            errand.world.push(between(far_above, far_above))
        assert errand.world.poses[:, :3] == pytest.approx(errand.laid_out[:, :3], abs=2e-3)


def test_episodes_come_back_from_their_file(episodes, file):
    for written, read in zip(episodes, read_episodes(file), strict=True):
        assert (read.task, read.details, read.goal_position) == ("armpointnav", written.details, written.goal_position)


@pytest.mark.parametrize(("agent", "least"), [("expert", 0.9), ("shipped", 0.3)])
def test_the_expert_and_the_shipped_agent_reach_their_targets(errands, agent, least):
    run_errands(ArmPolicy.load() if agent == "shipped" else agent, errands)
    assert np.mean([errand.result().success for errand in errands]) >= least


def test_generate_inspect_and_evaluate(tsgm, scenes, tmp_path):
    file = tmp_path / "errands.json"
    tsgm("episodes", "generate", "--task", "armpointnav", "--scenes", scenes, "--count", 3, "--out", file)
    assert json.loads(tsgm("episodes", "inspect", file, "--json").out)["episodes"] == 3
    assert check_data(None, file, scenes)[0] == "ok"
    options = "--episodes", file, "--scenes", scenes, "--agent", "expert"
    printed = tsgm("evaluate", *options, "--out", tmp_path / "one", "--videos", 1, "--workers", 1).out
    assert "undisturbed" in printed
    metrics = json.loads((tmp_path / "one" / "metrics.json").read_text())
    assert metrics["success"] >= metrics["success_without_disturbance"] > metrics["random"]["success"] == 0
    assert (tmp_path / "one" / "report.html").read_text().count("data:video/mp4") == 1
    tsgm("evaluate", *options, "--out", tmp_path / "two", "--videos", 0, "--workers", 2)
    assert (tmp_path / "one" / "episodes.jsonl").read_text() == (tmp_path / "two" / "episodes.jsonl").read_text()


def test_training_logs_sgc_resumes_and_gives_an_agent(tsgm, scenes, file, tmp_path):
    run = tmp_path / "run"
    command = "train", "armpointnav", "--out", run, "--auxiliary", "sgc", f"scenes={scenes}", "environments=4"
    tsgm(*command, "--frames", 32)
    assert "Resuming" in tsgm(*command, "--frames", 64).err
    lines = [json.loads(line) for line in (run / "progress.jsonl").read_text().splitlines()]
    assert [line["frames"] for line in lines] == [16, 32, 48, 64]
    assert all(line["loss/sgc"] > 0 for line in lines)
    assert read_tensors(run / "agent.safetensors", "armpointnav")[0].keys() == ArmPolicy().state_dict().keys()
    options = "--episodes", file, "--scenes", scenes, "--limit", 1, "--videos", 0, "max_steps=3"
    assert "was trained on" in tsgm("evaluate", "--agent", run, "--out", tmp_path / "scores", *options).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "armpointnav", "--auxiliary", "cpca"], "auxiliary must be one of sgc"),
        (["train", "armpointnav", "--from", "imagegoal"], "give a tsgm armpointnav file"),
        (["train", "imagegoal", "--from", SHIPPED], "give a tsgm agent file"),
        (["evaluate", "task=armpointnav", "max_stepz=3"], "did you mean 'max_steps'"),
        (["evaluate", "--agent", "armpointnav", "sliding=2"], "sliding must be true or false"),
        (["evaluate", "task=armpointnv"], "use imagegoal.*armpointnav"),
    ],
)
def test_mistakes_are_named(tsgm, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        tsgm(*arguments, "--out", tmp_path / "out")


def test_no_other_code_knows_of_the_task():
    outside = [path for path in PACKAGE.rglob("*.py") if path.parent != Path(SHIPPED).parent]
    assert not [path for path in outside if re.search("armpointnav|mujoco", path.read_text(), re.IGNORECASE)]
