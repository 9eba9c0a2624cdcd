import gzip
import json

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, Gait, ImageGoal, ObjectGoal, TsgmError
from tsgm.core.checkpoint import read_tensors, section
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.perception.encoders import Encoders
from tsgm.policy.shipped import SHIPPED
from tsgm.tasks.benchmark import load_benchmark
from tsgm.tasks.cameras import present_view
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.object_sampling import generate_object_episodes
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.walk import Walk
from tsgm.training.config import load_train_config
from tsgm.training.train import lone_stage


@pytest.fixture(scope="module")
def episode_file(house, tmp_path_factory):
    episodes = [one for one in generate_object_episodes([house.path], 18, 0) if one.geodesic_distance < 5]
    write_episodes(episodes[:4], path := tmp_path_factory.mktemp("objects") / "val.json.gz")
    return path


@pytest.mark.parametrize("name", ["Sofa", " couch ", "COUCH"])
def test_a_category_may_be_typed_as_people_do(name):
    assert ObjectGoal(name) == ObjectGoal("couch") and ObjectGoal("Potted Plant").category == "plant"
    assert ObjectGoal("tv_monitor").category == ObjectGoal("TV").category == "tv"


def test_a_wrong_goal_gets_the_right_ones():
    with pytest.raises(TsgmError, match="unknown category 'unicorn': use one of chair, couch, bed, toilet, tv, plant"):
        ObjectGoal("unicorn")
    agent = Agent.load(task="objectgoal")
    with pytest.raises(TsgmError, match=r"unknown category 'door': use one of chair.*washing_machine$"):
        agent.reset(ObjectGoal("door"))
    with pytest.raises(TsgmError, match="ObjectGoal"):
        agent.reset(ImageGoal(np.zeros((64, 252, 3), np.uint8)))
    with pytest.raises(TsgmError, match="task='objectgoal'"):
        Agent.load().reset(ObjectGoal("chair"))
    with pytest.raises(TsgmError, match="is an agent for imagegoal"):
        Agent.load(SHIPPED["imagegoal"], task="objectgoal")


def test_every_shipped_agent_has_the_same_encoders():
    photos, objects, rsvg = (section(read_tensors(path, "agent")[0], "encoders") for path in SHIPPED.values())
    assert all(torch.equal(tensor, objects[name]) for name, tensor in photos.items())
    assert objects.keys() == rsvg.keys() and all(torch.equal(tensor, rsvg[name]) for name, tensor in objects.items())


@pytest.mark.parametrize("motion", [Motion(), Motion(0.4, 30, noise=0)], ids=["own", "long"])
def test_the_shipped_agent_finds_objects_from_the_panorama_alone(house, episode_file, motion):
    agent, found = Agent.load(task="objectgoal", gait=Gait(motion.forward_step, motion.turn_angle)), 0
    for episode in read_episodes(episode_file)[:3]:
        walk = Walk(house, episode, Protocol("objectgoal", motion=motion, max_steps=200), np.random.default_rng(0))
        agent.reset(ObjectGoal(episode.categories[0]))
        while not walk.done:
            view = present_view(walk)
            walk.step(agent.act(view.rgb, view.depth))
        found += walk.measures().success
    assert found >= 2 and agent.memory.num_objects > 0


def test_the_command_knows_the_task_from_the_episodes_and_reports_by_category(tsgm, house, episode_file, tmp_path):
    data = "--episodes", episode_file, "--scenes", house.path.parent, "--workers", 1, "--videos", 1, "max_steps=40"
    assert "Distance to success" in tsgm("evaluate", *data, "--out", tmp_path, "true_detections=true").out
    metrics, page = json.loads((tmp_path / "metrics.json").read_text()), (tmp_path / "report.html").read_text()
    assert set(metrics["by_category"]) == {one.categories[0] for one in read_episodes(episode_file)}
    assert metrics["settings"]["success_distance"] == 0.1 and "tsgm (privileged) by category" in page

    (odd := tmp_path / "odd.json").write_text(json.dumps(_renamed(episode_file, "towel")))
    with pytest.raises(SystemExit, match=r"ask for towel.*data\.categories=\[chair,"):
        tsgm("evaluate", "--episodes", odd, *data[2:], "--out", tmp_path)
    with pytest.raises(SystemExit, match="is an agent for imagegoal, not objectgoal"):
        tsgm("evaluate", *data, "--out", tmp_path, "--agent", "imagegoal")


def _renamed(path, category):
    first = read_episodes(path)[0].categories[0]
    return json.loads(gzip.decompress(path.read_bytes()).decode().replace(f'{first}"', f'{category}"'))


def test_a_researchers_agent_gets_the_goal_and_the_sensors_that_it_asks_for(house, episode_file, tmp_path):
    class Nodder:
        uses_sensors, seen = True, ()

        def reset(self, goal):
            self.goal = goal

        def step(self, observation):
            self.seen += (observation,)
            return Action.LOOK_UP if len(self.seen) < 3 else Action.STOP

    benchmark = load_benchmark(None, [f"data.episodes={episode_file}", f"data.scenes={house.path.parent}"])
    evaluate(EvaluateConfig(tmp_path, benchmark, limit=1, videos=0), agent := Nodder())
    assert agent.goal == ObjectGoal(read_episodes(episode_file)[0].categories[0])
    assert [(one.front.tilt, one.front.depth.shape) for one in agent.seen] == [(30 * n, (120, 160)) for n in range(3)]


def test_imitation_reaches_every_weight_and_ppo_replays_what_was_done():
    config = load_train_config(None, ["houses=1", "environments=8", "warm_start=null"], "objectgoal")
    stage = lone_stage(config, "imitation")
    for _ in range(3):
        losses = stage.collect(0.0)
    sum(losses.values()).backward()
    assert not [name for name, weight in stage.setup.optimiser.weights.items() if not weight.grad.any()]
    stage = lone_stage(config, "ppo")
    rollout = stage.collect(6)
    replayed = rollout.replay(stage.policy, torch.arange(8))["choice"].log_softmax(1)
    chosen = replayed.gather(1, rollout.experience.choices.view(-1, 1)).view(6, 8)
    torch.testing.assert_close(chosen, rollout.experience.log_probabilities, atol=1e-3, rtol=0)


def test_the_chain_from_segmenter_to_agent_runs(tsgm, tmp_path):
    small = "houses=1", "validation_houses=1", "validation_views=2", "batch=4"
    assert "iou" in tsgm("segmenter", "--out", tmp_path / "eyes", "--frames", 8, *small).out
    assert (
        Agent.load(task="objectgoal").navigator.encoders.config
        == Encoders.load(tmp_path / "eyes" / "encoders.safetensors").config
    )
    common = "train", "objectgoal", "--frames", 96, "--workers", 1, "houses=1", "environments=4"
    tsgm(*common, "--out", tmp_path / "run")
    assert Agent.load(tmp_path / "run").navigator.config.task == "objectgoal"
    with pytest.raises(SystemExit, match="add one with `tsgm segmenter`"):
        tsgm(*common, "--out", tmp_path / "blind", f"encoders={SHIPPED['imagegoal']}")
    with pytest.raises(SystemExit, match="tsgm atlas"):
        tsgm(*common, "--out", tmp_path / "rsvg", "--from", "rsvg")
    with pytest.raises(SystemExit, match="unknown category 'sofaa'"):
        tsgm(*common, "--out", tmp_path / "typo", "ppo.env.categories=[sofaa]")
    with pytest.raises(SystemExit, match="not for objectgoal: use compact or clip"):
        tsgm(*common, "--out", tmp_path / "paper", "preset=paper")
