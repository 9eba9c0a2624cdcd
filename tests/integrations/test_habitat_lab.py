import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from omegaconf import OmegaConf

from tsgm import Action, Agent, Simulator, TsgmError
from tsgm.core.config import load_config
from tsgm.core.files import packaged
from tsgm.core.poses import yaw_from_quaternion
from tsgm.sim.habitat.host import skip_lighting_maps
from tsgm.tasks.benchmark import Benchmark, load_benchmark
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.expert import expert_action
from tsgm.tasks.object_sampling import generate_object_episodes
from tsgm.tasks.sampling import generate_episodes
from tsgm.tasks.walk import Walk

habitat = pytest.importorskip("habitat", reason="habitat-lab is absent: see docs/habitat.md")
lab = pytest.importorskip("tsgm.integrations.habitat_lab")
IMAGEGOAL = packaged("habitat_configs") / "imagegoal.yaml"
OTHER_RULES = """
motion.noise=0 motion.sliding=false motion.turn_angle=7.5 goal_heading=episode snap_to_navmesh=true rig.hfov=30.5
"""


@pytest.fixture(scope="module")
def episode_file(house, tmp_path_factory):
    path = tmp_path_factory.mktemp("episodes") / "test.json.gz"
    first, second = (replace(one, goal_yaw=1.0) for one in generate_episodes([house.path], 2, 0))
    sunk = {end: tuple(np.subtract(getattr(second, end), (0, 0.1, 0))) for end in ("start_position", "goal_position")}
    write_episodes([first, replace(second, **sunk)], path)
    return path


@pytest.fixture(scope="module")
def data(house, episode_file):
    return [f"data.episodes={episode_file}", f"data.scenes={house.path.parent}"]


@pytest.fixture(autouse=True)
def quick_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skip_lighting_maps()


def test_a_script_that_imports_habitat_first_registers_nothing_until_it_asks(data):
    script = """
import sys, habitat, habitat_sim
tables = habitat.registry.mapping, habitat_sim.registry._mapping
def count():
    return sum(len(names) for table in tables for names in table.values())
before = count()
import tsgm.integrations.habitat_lab as lab
assert count() == before
with habitat.Env(lab.make_config(overrides=sys.argv[1:])) as env:
    assert count() > before and env.reset()["goal_rgb"].shape == (64, 252, 3)
"""
    subprocess.run([sys.executable, "-c", script, *data], check=True)


def test_habitat_labs_own_loader_reads_our_episode_files(house, episode_file):
    settings = {"data_path": str(episode_file), "split": "", "scenes_dir": str(house.path.parent)}
    dataset = habitat.make_dataset("PointNav-v1", config=OmegaConf.create(settings | {"content_scenes": ["*"]}))
    for theirs, ours in zip(dataset.episodes, read_episodes(episode_file), strict=True):
        assert theirs.scene_id == str(house.path)
        assert_allclose([theirs.start_position, theirs.goals[0].position], [ours.start_position, ours.goal_position])


@pytest.mark.parametrize("path", sorted(packaged("habitat_configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_benchmark_file_gives_a_config(path):
    config, benchmark = lab.make_config(path).habitat, load_benchmark(path)
    assert config.simulator.habitat_sim_v0.allow_sliding == benchmark.motion.sliding
    assert config.task.measurements.success.success_distance == benchmark.success_distance
    if benchmark.task == "imagegoal":
        assert config.task.lab_sensors.goal_rgb.heading == benchmark.goal_heading
    else:
        assert config.simulator.agents.main_agent.sim_sensors.depth.hfov == benchmark.front.hfov


@pytest.mark.parametrize("settings", [[], OTHER_RULES.split()], ids=["default", "other"])
def test_an_env_sees_and_moves_as_our_own_episodes_do(house, episode_file, data, settings):
    protocol = load_config(Benchmark(), IMAGEGOAL, settings)
    sim = Simulator.open(house.path, "habitat")
    with habitat.Env(lab.make_config(IMAGEGOAL, data + settings)) as env:
        for episode in read_episodes(episode_file):
            walk, seen = Walk(sim, episode, protocol, np.random.default_rng(episode.seed)), env.reset()
            for action in [Action.LEFT] * 2 + [Action.FORWARD] * 14 + [Action.RIGHT] * 3 + [Action.STOP]:
                walk.step(action)
                seen = env.step(int(action))
                state = env.sim.get_agent_state()
                assert_allclose(state.position, walk.position, atol=0.01)
                yaw = yaw_from_quaternion([*state.rotation.imag, state.rotation.real])
                assert abs(np.exp(1j * yaw) - np.exp(1j * walk.yaw)) < 1e-4
            for name, view in (("panoramic", present_view(walk)), ("goal", goal_of(walk))):
                assert np.abs(seen[f"{name}_rgb"].astype(int) - view.rgb).mean() < 0.5
                assert np.isclose(seen[f"{name}_depth"][..., 0], view.depth, atol=0.01).mean() > 0.99
                assert all(env.observation_space[key].contains(seen[key]) for key in (f"{name}_rgb", f"{name}_depth"))
            assert env.episode_over
            assert env.get_metrics()["collisions"]["count"] == walk.collisions
            assert env.get_metrics()["distance_to_goal"] == pytest.approx(walk.distance, rel=0.1)


def test_habitat_benchmark_scores_the_agent(data, tmp_path):
    OmegaConf.save(lab.make_config(IMAGEGOAL, [*data, "max_steps=12"]), tmp_path / "lab.yaml")
    benchmark, agent = habitat.Benchmark(str(tmp_path / "lab.yaml")), lab.HabitatAgent()
    try:
        metrics = benchmark.evaluate(agent)
    finally:
        benchmark._env.close()
    assert 0 <= metrics["spl"] <= metrics["success"] <= 1 and 0 < metrics["distance_to_goal"] < 15
    assert agent.agent.memory.num_places > 0


def test_the_agent_takes_the_radius_of_the_config_or_else_keeps_its_own():
    assert lab.HabitatAgent(Agent.load(radius=0.3)).agent.navigator.radius == 0.3
    assert lab.HabitatAgent(config=lab.make_config(IMAGEGOAL, ["body.radius=0.25"])).agent.navigator.radius == 0.25


def test_mistakes_are_named():
    with pytest.raises(TsgmError, match="lack panoramic_rgb"):
        lab.HabitatAgent().act({"rgb": None})
    with pytest.raises(TsgmError, match=r"simulator\.up"):
        lab.make_config(IMAGEGOAL, ["simulator.up=y"])
    for setting, name in (("stall_limit=50", "stall_limit"), ("depth=none", "depth"), ("robot.tour=1", "robot")):
        with pytest.raises(TsgmError, match=f"has no {name} setting"):
            lab.make_config(IMAGEGOAL, [setting])


def test_an_unreachable_goal_is_named(house, episode_file, tmp_path):
    write_episodes([replace(read_episodes(episode_file)[0], goal_position=(500, 0, 500))], tmp_path / "far.json")
    config = lab.make_config(overrides=[f"data.episodes={tmp_path / 'far.json'}", f"data.scenes={house.path.parent}"])
    with habitat.Env(config) as env, pytest.raises(TsgmError, match="no path leads"):
        env.reset()


@pytest.fixture(scope="module")
def object_file(house, tmp_path_factory):
    path = tmp_path_factory.mktemp("objects") / "test.json.gz"
    write_episodes(generate_object_episodes([house.path], 2, 0), path)
    return path


def test_habitat_labs_own_loader_reads_our_object_episodes(house, object_file):
    settings = {"data_path": str(object_file), "split": "", "scenes_dir": str(house.path.parent)}
    dataset = habitat.make_dataset("ObjectNav-v1", config=OmegaConf.create(settings | {"content_scenes": ["*"]}))
    for theirs, ours in zip(dataset.episodes, read_episodes(object_file), strict=True):
        assert theirs.object_category == ours.categories[0] in dataset.category_to_task_category_id
        for goal, target in zip(theirs.goals, ours.targets, strict=True):
            assert_allclose([view.agent_state.position for view in goal.view_points], target.view_points)


@pytest.mark.parametrize("backend", ["embedded", "habitat"])
def test_an_object_env_senses_and_scores_as_our_own_episodes_do(house, object_file, backend):
    settings = [f"data.episodes={object_file}", f"data.scenes={house.path.parent}", "motion.turn_angle=30"]
    protocol, sim = load_benchmark(None, settings), Simulator.open(house.path, backend)
    with habitat.Env(lab.make_config(None, settings)) as env:
        for episode in read_episodes(object_file):
            walk, seen = Walk(sim, episode, protocol, np.random.default_rng(episode.seed)), env.reset()
            assert seen["objectgoal"] == [goal_of(walk).number]
            for action in [Action.LOOK_UP, Action.LEFT, Action.FORWARD, Action.LOOK_DOWN, Action.LOOK_DOWN]:
                walk.step(action)
                seen, ours = env.step(int(action)), present_view(walk, all_sensors=True)
                assert_allclose([*seen["gps"], *seen["compass"]], [*ours.gps, ours.compass], atol=0.01)
                assert np.isclose(seen["depth"][..., 0], ours.front.depth, atol=0.02).mean() > 0.98
                assert np.isclose(seen["panoramic_depth"][..., 0], ours.depth, atol=0.02).mean() > 0.98
            while not walk.done:
                walk.step(action := expert_action(walk))
                env.step(int(action))
            assert env.get_metrics()["success"] == walk.measures().success == 1
            assert env.get_metrics()["spl"] == pytest.approx(walk.measures().spl, abs=0.1)


@pytest.mark.parametrize("name", ["objectgoal", "rsvg"])
def test_the_object_agents_act_in_an_env(house, object_file, name):
    config = lab.make_config(None, [f"data.episodes={object_file}", f"data.scenes={house.path.parent}"])
    agent = lab.HabitatAgent(Agent.load(name), config)
    with habitat.Env(config) as env:
        seen = env.reset()
        for _ in range(25):
            seen = seen if env.episode_over else env.step(agent.act(seen))
    assert np.linalg.norm(seen["gps"]) > 0.5
