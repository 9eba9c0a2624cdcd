import json
import math
from dataclasses import replace

import pytest
import torch

from tsgm import Agent, ObjectGoal, TsgmError
from tsgm.core.checkpoint import read_tensors, write_tensors
from tsgm.policy.clip import clip_features
from tsgm.policy.shipped import SHIPPED
from tsgm.tasks.scene_graph import SceneGraph
from tsgm.training.auxiliary import AUXILIARIES, Auxiliaries, Auxiliary, Sizes, sgc
from tsgm.training.auxiliary.backlog import Backlog
from tsgm.training.auxiliary.cpca import futures
from tsgm.training.config import load_train_config
from tsgm.training.probes import balanced_accuracies, free_around
from tsgm.training.train import lone_stage, train

SMALL = ["houses=1", "environments=4", "device=cpu", "validation.episodes=0"]


def stage_with(name, *settings, task="objectgoal", stage="imitation"):
    return lone_stage(load_train_config(None, [*SMALL, f"auxiliary=[{name}]", *settings], task), stage)


@pytest.mark.parametrize(
    ("name", "task", "settings"),
    [
        *((name, "objectgoal", []) for name in AUXILIARIES),
        ("sgc", "imagegoal", []),
        ("sgc", "imagegoal", ["preset=paper"]),
    ],
)
def test_each_loss_trains_its_own_networks_and_the_recurrent_unit(name, task, settings):
    stage = stage_with(name, *settings, "imitation.rollout=4", task=task)
    for _ in range(4 if name == "cpca" else 0):
        assert name not in stage.update(0.0)[1]
    stage.collect(0.0)[name].backward()
    learners = [key for key, one in stage.setup.optimiser.weights.items() if one.grad is not None and one.grad.any()]
    assert {f"auxiliaries.{key}" for key, _ in stage.setup.auxiliaries.named_parameters()} <= set(learners)
    assert any(key.startswith(("policy.recur.", "policy.place_stream.")) for key in learners)
    assert not any(key.startswith(("policy.heads.", "policy.actor.", "encoders.")) for key in learners)


@pytest.fixture(scope="module")
def surroundings():
    fleet = stage_with("sgc", "environments=10").fleet
    return fleet.env.observe()[1].surroundings


def test_the_contrast_is_of_a_fifth_of_the_steps_and_has_no_twin_for_a_negative(surroundings):
    loss = sgc.SceneGraphContrast(Sizes(8, 1))
    for layer in (loss.of_graph[1][2], loss.of_belief[2]):
        layer.weight.data.zero_()  # Every pair is then as alike as any other.
    assert loss(torch.randn(1, 10, 8), surroundings).item() == pytest.approx(sgc.WEIGHT * math.log(2), rel=1e-4)
    assert loss(torch.randn(2, 10, 8), surroundings.select([0] * 20)).item() == 0


def test_a_graphs_code_depends_on_its_edges_and_not_on_padding_or_order(surroundings):
    encoder, graph = sgc.GraphEncoder(), SceneGraph.of(surroundings)
    row = int((graph.kinds > 0).sum(1).argmin())
    alone = SceneGraph.of(surroundings.select([row]))
    turned = SceneGraph(alone.kinds.flip(1), alone.positions.flip(1), alone.edges.flip(1, 2))
    assert alone.kinds.shape[1] < graph.kinds.shape[1]
    torch.testing.assert_close(encoder(turned), encoder(graph)[[row]], atol=1e-5, rtol=0)
    assert not torch.allclose(encoder(replace(graph, edges=graph.edges.transpose(1, 2))), encoder(graph))


def test_a_future_ends_with_its_episode_and_with_the_notes():
    is_first = torch.tensor([[1, 0], [0, 0], [0, 1], [0, 0]]).bool()
    rows, is_known = futures(is_first, steps=2, horizon=3)
    assert torch.where(is_known, rows, -1).T.tolist() == [[2, 4, 6], [3, -1, -1], [4, 6, -1], [-1, -1, -1]]


class Patient(Auxiliary):
    horizon = 3

    def note(self, inputs, labels):
        return labels

    def forward(self, beliefs, notes):
        self.given = beliefs, notes
        return beliefs.sum()


@torch.no_grad()
def test_a_loss_with_a_horizon_gets_the_beliefs_that_were_held_then_and_all_the_steps_since():
    fleet, loss, beliefs = stage_with("").fleet, Patient(), []
    backlog = Backlog(Auxiliaries({"patient": loss}), fleet.navigator.policy, rollout=2)
    for rollout in range(4):
        for _ in range(2):
            before, (inputs, output, labels) = fleet.state, fleet.look()
            backlog.add(before, inputs, output, labels)
            beliefs.append(output.predictions["belief"])
            fleet.act(torch.tensor([0, 1, 2, 3]))
        assert bool(backlog.losses()) == (rollout >= 2)
    torch.testing.assert_close(loss.given[0], torch.stack(beliefs[2:4]), atol=1e-4, rtol=0)
    assert loss.given[1].steps.view(-1, 4)[:, 1].tolist() == [2, 3, 4, 5, 6, 7]


def test_the_command_logs_the_loss_in_both_stages_and_leaves_it_out_of_the_agent(tsgm, tiny, log_of, tmp_path):
    command = "train", "multion", "--out", tmp_path, "--workers", 1, *tiny, "validation.episodes=0", "environments=4"
    tsgm(*command, "--frames", 48, "--auxiliary", "sgc", "--auxiliary", "cpca")
    first, *_, last = log_of(tmp_path)
    assert "loss/sgc" in first and {"loss/sgc", "loss/cpca", "loss/policy"} <= last.keys()
    tensors, header = read_tensors(tmp_path / "agent.safetensors", "agent")
    assert tensors.keys() == read_tensors(SHIPPED["objectgoal"], "agent")[0].keys() and header["agent"]["carries_state"]
    tsgm(*command, "--frames", 56, "--auxiliary", "sgc", "--auxiliary", "cpca")
    assert log_of(tmp_path)[-1]["frames"] >= 56
    with pytest.raises(SystemExit, match="differs in auxiliary"):
        tsgm(*command, "--frames", 64)
    with pytest.raises(SystemExit, match="must be one of sgc, "):
        tsgm(*command, "--auxiliary", "scg")


def test_a_run_from_before_a_setting_existed_resumes(configured, tmp_path):
    train(configured("frames=8", "validation.episodes=0"), tmp_path)
    tensors, header = read_tensors(path := tmp_path / "checkpoint.safetensors", "run")
    del header["settings"]["auxiliary"], header["settings"]["agent"]["graph"]["object_veto"]
    write_tensors(path, "run", tensors, header)
    with pytest.raises(TsgmError, match="differs in auxiliary"):
        train(configured("frames=16", "validation.episodes=0", "auxiliary=[sgc]"), tmp_path)
    train(configured("frames=16", "validation.episodes=0"), tmp_path)
    assert read_tensors(path, "run")[1]["frames"] == 16


class Nearness(Auxiliary):
    def __init__(self, sizes):
        super().__init__()
        self.head = torch.nn.Linear(sizes.belief, 1)

    def note(self, inputs, labels):
        return labels

    def forward(self, beliefs, notes):
        return (self.head(beliefs).flatten() - notes.distance).abs().mean()


def test_a_researchers_own_loss_has_its_weights_in_the_checkpoint(configured, log_of, tmp_path):
    train(configured("frames=24", "validation.episodes=0"), tmp_path, auxiliaries={"nearness": Nearness})
    assert "loss/nearness" in log_of(tmp_path)[0] and "loss/nearness" in log_of(tmp_path)[-1]
    assert any("nearness.head" in name for name in read_tensors(tmp_path / "checkpoint.safetensors", "run")[0])


def test_an_agent_of_several_goals_carries_its_recurrent_state_on():
    navigator = stage_with("", task="multion").setup.navigator
    earlier, fresh = navigator.start([0]), navigator.start([1])
    earlier.recurrent.hidden += 1
    assert navigator.go_on(earlier, fresh).recurrent.hidden.all()
    assert not Agent.load(task="objectgoal").navigator.go_on(earlier, fresh).recurrent.hidden.any()


def test_the_papers_agent_trains_and_its_file_holds_no_clip(look, spots, log_of, tmp_path):
    views = look(spots[:1], [0])
    try:
        clip_features(torch.from_numpy(views.rgb))
    except TsgmError as error:
        pytest.skip(f"CLIP cannot be had here: {error}")
    settings = "preset=clip", "auxiliary=[sgc]", "frames=32", "ppo.rollout=4", "ppo.epochs=1"
    path = train(load_train_config(None, [*SMALL, *settings], "objectgoal"), tmp_path)
    assert "loss/sgc" in log_of(tmp_path)[-1] and abs(log_of(tmp_path)[0]["ppo/divergence"]) < 1e-4
    assert path.stat().st_size < 12e6
    agent = Agent.load(path)
    agent.reset(ObjectGoal("bed"))
    assert agent.act(views.rgb[0]) in range(4)


def test_a_probe_reads_what_is_there_and_guesses_at_what_is_not():
    torch.manual_seed(0)
    beliefs = torch.randn(2000, 12)
    truths = torch.stack([beliefs[:, 3] > 1.3, torch.rand(2000) < 0.2, torch.zeros(2000).bool()], 1)
    ((rare, unrelated, never),) = balanced_accuracies(beliefs, [truths], torch.arange(2000) % 5)
    assert rare > 0.93 and abs(unrelated - 0.5) < 0.1 and never.isnan()


def test_free_spots_turn_with_the_agent(house, spots):
    ahead, leftward = (torch.tensor(free_around(house, spots[0], yaw)).view(3, 12) for yaw in (0, math.pi / 2))
    assert ahead.any() and not ahead.all() and (ahead.roll(-3, 1) == leftward).all()


def test_the_probe_command_scores_and_draws(tsgm, tmp_path):
    tsgm("probe", "--agent", "objectgoal", "--out", tmp_path, "--frames", 240, "houses=5", "environments=24")
    scores = json.loads((tmp_path / "probes.json").read_text())["objectgoal"]
    assert scores.keys() == {"visible", "seen", "free"} and sum(scores["free"].values()) > 0.5 * len(scores["free"]) > 0
    assert "Seen so far" in (tmp_path / "probes.svg").read_text()


def test_adapting_changes_only_the_goal_codes_and_the_heads(tsgm, tiny, tmp_path):
    settings = (f"train.{one}" for one in (*tiny, "validation.episodes=2", "validation.max_steps=3"))
    printed = tsgm("adapt", "--agent", "objectgoal", "--out", tmp_path, "--frames", 16, "sets=1", "size=7", *settings)
    assert "wardrobe, shelf, desk, lamp, radiator, window, door" in printed.out
    (path,) = tmp_path.glob("*/agent1/ppo.safetensors")
    before, after = (read_tensors(one, "agent")[0] for one in (SHIPPED["objectgoal"], path))
    changed = {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"codes", "sector_heads", "heads", "critic"}
