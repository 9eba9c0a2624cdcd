import subprocess
import sys

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, ImageGoal, Observation, TsgmError
from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.memory.stored import Memory
from tsgm.policy.shipped import SHIPPED


@pytest.fixture(scope="module")
def views(look, spots):
    batch = look(spots[:4], np.zeros(4))
    return list(zip(batch.rgb, batch.depth, strict=True))


@pytest.fixture
def agent(views):
    agent = Agent.load()
    agent.reset(ImageGoal(*views[0]))
    return agent


@pytest.mark.parametrize(("in_goal", "in_view"), [(True, True), (False, True), (False, False), (True, False)])
def test_it_stops_at_the_goal_and_not_elsewhere_with_depth_or_without(agent, views, look, spots, in_goal, in_view):
    elsewhere = spots[np.linalg.norm(spots - spots[0], axis=1).argmax()]
    seen = look([spots[0], elsewhere], [2.0, 2.0])
    for row, should_stop in enumerate((True, False)):
        agent.reset(ImageGoal(*views[0][: 1 + in_goal]))
        view = (seen.rgb[row], seen.depth[row])[: 1 + in_view]
        assert (agent.act(*view) is Action.STOP) == should_stop


def test_a_depth_image_without_readings_is_no_depth(agent, views):
    def remembered(*view):
        agent.reset(ImageGoal(*views[0]))
        agent.act(*view)
        return agent.memory.graph

    remembered(views[1][0]).map(torch.testing.assert_close, remembered(views[1][0], np.full((64, 252), np.nan)))


def test_standing_still_adds_no_places(agent, views):
    for _ in range(5):
        agent.step(Observation(*views[1]), previous_action=Action.STOP)
    assert agent.memory.num_places == 1


def test_a_memory_is_saved_whole_and_forgotten_on_reset(agent, views, tmp_path):
    for view in views:
        agent.act(*view)
    memory = agent.memory
    memory.save(str(tmp_path / "home.safetensors"))
    loaded = Memory.load(tmp_path / "home.safetensors")
    assert loaded.num_places == memory.num_places > 1 and loaded.num_objects == memory.num_objects > 0
    assert loaded.encoders_hash == weights_hash(agent.navigator.encoders)
    loaded.graph.map(torch.testing.assert_close, memory.graph)
    agent.reset(ImageGoal(*views[0]))
    assert (agent.memory.num_places, agent.memory.num_objects) == (0, 0)


@pytest.mark.parametrize("hole", [np.nan, np.inf, -1])
def test_sensors_own_forms_give_the_same_memory(agent, views, hole):
    def remembered(rgb, depth):
        agent.reset(ImageGoal(rgb, depth))
        agent.act(rgb, depth)
        return agent.memory.graph

    rgb, depth = views[1]
    missing = np.arange(252) < 40
    rgba = np.dstack([rgb, np.full((64, 252), 255, np.uint8)])
    clean = remembered(rgb[..., ::-1].copy()[..., ::-1], np.where(missing, 0, depth))
    clean.map(
        torch.testing.assert_close, remembered(rgba, np.where(missing, hole, depth).astype(np.float64)[..., None])
    )


def test_bad_input_is_refused_and_costs_the_episode_nothing(agent, views):
    rgb, depth = views[1]
    for call, message in [
        (lambda: agent.act(rgb / 255, depth), "uint8"),
        (lambda: agent.act(rgb[None], depth), r"shape \(64, 252, 3\)"),
        (lambda: agent.act(rgb, (1000 * depth).astype(np.uint16)), "float metres"),
        (lambda: agent.step(Observation(rgb, depth), previous_action=7), "previous_action"),
        (lambda: agent.act(rgb, 1000 * depth), "millimetres"),
        (lambda: agent.act(rgb, depth.clip(0, 10) / 10), "scaled to 0-1"),
        (lambda: agent.step((rgb, depth)), "takes Observation"),
        (lambda: agent.reset(rgb), "ImageGoal"),
        (lambda: Agent.load().act(rgb, depth), "no goal yet"),
        (lambda: Agent.load(task="dance"), "imagegoal"),
        (lambda: Agent.load(device="gpu"), "auto, cpu or cuda"),
    ]:
        with pytest.raises(TsgmError, match=message):
            call()
    assert agent.memory.num_places == 0
    agent.act(rgb, depth)
    assert agent.memory.num_places == 1


def test_the_shipped_weights_are_small_and_say_what_made_them():
    header = read_tensors(SHIPPED["imagegoal"], "agent")[1]
    assert sum(path.stat().st_size for path in SHIPPED["imagegoal"].parent.iterdir()) < 10e6
    for origin in (header["provenance"], header["encoders_provenance"]):
        assert len(origin["commit"]) == 12 and origin["frames"] > 0 and "seed" in origin
    assert header["provenance"]["settings"]["scenes"] is None


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("tsgm.cli", "torch"), ("tsgm.cli", "numba"), ("tsgm.agent", "tsgm.sim"), ("tsgm.perception.encoders", "timm")],
)
def test_imports_stay_light(module, heavy):
    subprocess.run([sys.executable, "-c", f"import sys, {module}; assert {heavy!r} not in sys.modules"], check=True)
