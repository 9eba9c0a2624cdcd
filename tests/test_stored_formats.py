"""Files of format version 1, which users have. When one of these fails, mend the reader and never the fixture."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, ImageGoal, Memory, ObjectGoal
from tsgm.core.checkpoint import read_tensors, tensors_hash, weights_hash
from tsgm.perception.encoders import Encoders
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.walk import Walk
from tsgm.training.config import load_train_config
from tsgm.training.train import train


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).parent / "fixtures" / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def in_torch(monkeypatch):
    """Exporting these encoders would take longer than all the tests."""
    monkeypatch.setattr(Encoders, "on_onnx", False)


@pytest.fixture(scope="module")
def agent(folder):
    return Agent.load(folder / "agent.safetensors", device="cpu")


@pytest.mark.parametrize(("name", "digest"), [("agent", "ab09637f44ac5a0e"), ("rsvg", "5a62944f83a62153")])
def test_every_tensor_of_an_agent_is_taken_up(folder, name, digest):
    navigator = Agent.load(folder / f"{name}.safetensors", device="cpu").navigator
    assert tensors_hash(navigator.state_dict()).startswith(digest)
    assert (navigator.encoders.config.place_threshold, len(navigator.known_scenes)) == (0.92, 300)


def test_the_agent_finds_a_goal(agent, house):
    rng = np.random.default_rng(0)
    walk = Walk(house, sample_episode(house, rng, 2, 3), Protocol(max_steps=60), rng)
    agent.reset(goal_of(walk))
    while not walk.done:
        walk.step(agent.step(present_view(walk)))
    assert walk.measures().spl > 0.7


def test_the_agent_finds_itself_and_its_goal_in_the_memory(agent, folder):
    memory = Memory.load(folder / "memory.safetensors")
    assert (memory.num_places, memory.num_objects, len(memory.album)) == (4, 32, 5)
    assert memory.album.links.ends.tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]
    views = [(picture.rgb.numpy(), picture.depth.float().numpy()) for picture in memory.album.pictures]
    agent.reset(ImageGoal(*views[0]), memory)
    assert agent.act(*views[4]) in (Action.LEFT, Action.RIGHT)  # The goal is behind it.
    assert agent.pose == pytest.approx((3.0, -0.3, 0.61), abs=0.05)
    assert agent.is_following_map


def test_the_atlas_knows_where_things_are_and_its_agent_sets_out(folder, look, spots):
    agent = Agent.load(folder / "rsvg.safetensors", device="cpu")
    kinds, atlas = agent.navigator.config.kinds, agent.navigator.policy.atlas
    likeliest = [kinds[atlas.holdings[:, ObjectGoal(name).number].argmax()] for name in ("bed", "toilet", "oven")]
    assert likeliest == ["bedroom", "bathroom", "kitchen"]
    assert atlas.reach.shape == (20, 20) and torch.equal(atlas.reach, atlas.reach.T)
    agent.reset(ObjectGoal("toilet"))
    view = look(spots[:1], [0])
    assert agent.act(view.rgb[0], view.depth[0]) in (Action.FORWARD, Action.LEFT, Action.RIGHT)
    assert agent.memory.num_places == 1


def test_the_run_goes_on_with_its_optimiser(agent, folder, monkeypatch):
    monkeypatch.chdir(folder)  # Its settings name the agent that it started from.
    train(load_train_config(Path("run/config.yaml"), ["frames=8"]), Path("run"), workers=1)
    assert [json.loads(line)["frames"] for line in Path("run/progress.jsonl").read_text().splitlines()] == [4, 8]
    tensors = read_tensors(Path("run/checkpoint.safetensors"), "run")[0]
    assert {float(count) for name, count in tensors.items() if name.endswith("/step")} == {2}
    trained = Agent.load("run", device="cpu").navigator
    assert weights_hash(trained.encoders) == weights_hash(agent.navigator.encoders)
    assert weights_hash(trained.policy) != weights_hash(agent.navigator.policy)
