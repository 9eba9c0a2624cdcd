from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from tsgm import TsgmError
from tsgm.core.batch import Batch, padded
from tsgm.houses import split_houses
from tsgm.memory.graph import GraphConfig
from tsgm.policy.navigator import AgentConfig, Navigator
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.env import EnvConfig, TrainingEnv
from tsgm.tasks.protocol import Protocol
from tsgm.training.config import PRESETS
from tsgm.training.losses import direction, head_losses, teach

ROWS = 3


def environment(paths, size, config):
    pool = ScenePool(paths, SimulatorConfig(), Protocol().body, Protocol().rig)
    return TrainingEnv(pool, Protocol(), size, np.random.default_rng(0), config, torch.device("cpu"))


AGENTS = {name: preset.agent for name, preset in PRESETS.items()} | {"vgm": AgentConfig(reader="vgm")}


@pytest.fixture(scope="module", params=AGENTS)
def navigator(request, encoders):
    torch.manual_seed(0)
    return Navigator(AGENTS[request.param], encoders)


@pytest.fixture(scope="module")
def walked(navigator, house):
    """The goals, and each step's observation and record, of a walk behind the teacher."""
    env = environment([house.path], ROWS, EnvConfig(("hard",), without_depth=0, without_goal_depth=0))
    goals, steps = env.goals(torch.arange(ROWS)), []
    goals.depth[0] = 0
    state, previous = navigator.start(goals), torch.zeros(ROWS, dtype=torch.long)
    for _ in range(24):
        observation, labels = env.observe()
        inputs, output, state = navigator.step(state, observation, previous)
        steps.append((observation, teach(inputs, output.predictions, labels, 1, 1.0, navigator.encoders.panorama)))
        previous = steps[-1][1].teacher_action.clamp(min=1)
        env.step(previous)
    return goals, steps


@torch.no_grad()
def predict(navigator, inputs):
    policy = navigator.policy
    predictions = policy(inputs, policy.encode_goal(inputs.goal), policy.initial_state(inputs.goal))[0].predictions
    return predictions.get("direction", predictions.get("action"))


def test_every_weight_of_the_policy_learns_and_none_of_the_encoders(navigator, walked):
    sum(sum(head_losses(step).values()) + step.predictions["value"].sum() for _, step in walked[1]).backward()
    assert [
        name for name, weight in navigator.policy.named_parameters() if weight.grad is None or not weight.grad.any()
    ] == []
    assert all(weight.grad is None for weight in navigator.encoders.parameters())


@torch.no_grad()
def test_stored_inputs_replay_to_the_same_predictions(navigator, walked):
    """So there is no dropout, the stored graphs are those of their own steps, and so are the previous actions."""
    goal = walked[1][0][1].inputs.goal
    code, state = navigator.policy.encode_goal(goal), navigator.policy.initial_state(goal)
    for _, step in walked[1]:
        output, state = navigator.policy(step.inputs, code, state)
        torch.testing.assert_close(output.predictions, step.predictions, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_row_alone_behaves_as_it_does_in_a_batch(navigator, walked):
    rows = [int(walked[1][-1][1].inputs.recall.places.count.argmax())]

    def alone(batch):
        return type(batch)(batch.rgb[rows], batch.depth[rows])

    state = navigator.start(alone(walked[0]))
    for observation, step in walked[1]:
        _, output, state = navigator.step(state, alone(observation), step.inputs.previous_action[rows])
    assert state.graph.places.count == step.inputs.recall.places.count[rows] > 1
    torch.testing.assert_close(output.predictions["value"], step.predictions["value"][rows], atol=1e-3, rtol=0)


def test_the_order_and_number_of_slots_do_not_matter(navigator, walked):
    def shuffled(tensor):
        return padded(tensor, tensor.shape[1] + 3).flip(1)

    def reslotted(percept):
        return replace(percept, detections=percept.detections.map(shuffled), objects=shuffled(percept.objects))

    inputs = walked[1][-1][1].inputs
    recall = replace(inputs.recall, objects=inputs.recall.objects.map(shuffled))
    other = replace(inputs, view=reslotted(inputs.view), goal=reslotted(inputs.goal), recall=recall)
    torch.testing.assert_close(predict(navigator, other), predict(navigator, inputs), atol=1e-5, rtol=0)


def test_places_objects_and_the_previous_action_each_reach_the_decision(navigator, walked):
    inputs = walked[1][-1][1].inputs
    places, objects = inputs.recall.places, inputs.recall.objects
    others = (
        replace(inputs, recall=replace(inputs.recall, places=replace(places, embeddings=-places.embeddings))),
        replace(inputs, recall=replace(inputs.recall, objects=replace(objects, scores=0 * objects.scores))),
        replace(inputs, previous_action=0 * inputs.previous_action),
    )
    reached = [bool((predict(navigator, other) - predict(navigator, inputs)).abs().max() > 1e-4) for other in others]
    assert reached == [True, navigator.config.reader != "vgm", True]


def test_without_memory_the_graph_does_not_reach_the_decision(navigator, walked):
    forgetful = Navigator(replace(navigator.config, memory=False), navigator.encoders)
    first, last = walked[1][0][1].inputs, walked[1][-1][1].inputs
    other = replace(last, recall=replace(first.recall, step=last.recall.step))
    torch.testing.assert_close(predict(forgetful, other), predict(forgetful, last))


@torch.no_grad()
def test_without_memory_nothing_but_the_recurrent_state_outlasts_a_step(navigator, walked):
    policy = Navigator(replace(navigator.config, memory=False), navigator.encoders).policy
    goal = walked[1][0][1].inputs.goal
    code, state = policy.encode_goal(goal), policy.initial_state(goal)
    for _, step in walked[1]:
        bare = policy(step.inputs, code, replace(policy.initial_state(goal), hidden=state.hidden))[0]
        output, state = policy(step.inputs, code, state)
    torch.testing.assert_close(output.predictions, bare.predictions)


def test_a_blanked_graph_shows_only_the_present_place(navigator, walked):
    blanked, previous = navigator.blanked(), torch.ones(ROWS, dtype=torch.long)
    state = blanked.start(walked[0])
    for observation, _ in walked[1]:
        inputs, state = blanked.observe(state, observation, previous)
    assert inputs.recall.places.count.max() == 1 < state.graph.places.count.max()
    assert navigator.config.graph.recalled_places > 1


def test_nan_stops_the_agent_loudly(navigator, walked):
    state = navigator.start(walked[0])
    with pytest.raises(TsgmError, match="NaN"):
        navigator.step(replace(state, goal_code=state.goal_code * torch.nan), walked[1][0][0], torch.zeros(ROWS).long())


def test_a_saved_navigator_is_the_same_one(navigator, walked, tmp_path):
    navigator.save(tmp_path / "agent.safetensors", {})
    loaded, inputs = Navigator.load(tmp_path), walked[1][-1][1].inputs
    assert (loaded.config, loaded.encoders.config) == (navigator.config, navigator.encoders.config)
    assert torch.equal(predict(loaded, inputs), predict(navigator, inputs))


def test_an_agent_trained_with_its_own_policy_is_not_run_with_ours(navigator, tmp_path):
    def saved_as(name):
        navigator.save(
            tmp_path / "agent.safetensors", {"provenance": {"settings": {"policy": name, "scene_names": []}}}
        )
        return tmp_path

    with pytest.raises(TsgmError, match=r"policy=Mine\("):
        Navigator.load(saved_as("Mine"))
    own = deepcopy(navigator.policy)
    assert Navigator.load(tmp_path, own).policy is own
    assert Navigator.load(saved_as(type(own).__name__)).config == navigator.config


@torch.no_grad()
def test_digests_replay_at_once_to_the_same_choices_and_values(navigator, walked):
    policy, goal = navigator.policy, walked[1][0][1].inputs.goal
    code, first = policy.encode_goal(goal), policy.initial_state(goal)
    state, outputs = first, []
    for _, step in walked[1]:
        output, state = policy(step.inputs, code, state)
        outputs.append(output)
    digests = Batch.joined([output.digest for output in outputs])
    replayed, hidden = policy.decide(digests, torch.cat([code] * len(outputs)), torch.randn_like(first.hidden))
    for name in ("choice", "value"):
        stepwise = torch.cat([output.predictions[name] for output in outputs])
        torch.testing.assert_close(replayed[name], stepwise, atol=1e-3, rtol=0)
    torch.testing.assert_close(hidden, state.hidden, atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_shipped_agent_explores_less_like_its_teacher_without_the_graph(house):
    """The goals are in another house and the teacher never finds its own, so both go on exploring."""
    navigator, losses, config = Navigator.load(), [], EnvConfig(without_depth=0, without_goal_depth=0)
    env, elsewhere = environment(split_houses("validation", 4), 8, config), environment([house.path], 8, config)
    env.walks.records["goal_position"][:, 1] += 100
    state, previous = navigator.start(elsewhere.goals(torch.arange(8))), torch.zeros(8, dtype=torch.long)
    forgetful = state.recurrent
    for _ in range(120):
        env.walks.records["distance"][:] = 100
        observation, labels = env.observe()
        inputs, output, state = navigator.step(state, observation, previous)
        only_here = state.graph.recall(inputs.reckoning.pose.position, GraphConfig(recalled_places=1))
        blanked, forgetful = navigator.policy(replace(inputs, recall=only_here), state.goal_code, forgetful)
        step = teach(inputs, {}, labels, 0, 1.0, navigator.encoders.panorama)
        losses.append([float(direction(one.predictions["direction"], step)) for one in (output, blanked)])
        previous = step.teacher_action.clamp(min=1)
        env.step(previous)
    with_graph, without = np.mean(losses, 0)
    assert with_graph < without - 0.01


def test_the_shortest_path_fades_from_the_advice_of_a_long_episode(navigator, walked):
    step = walked[1][0][1]
    labels = replace(step.labels, exploring_way=step.labels.shortest_way.roll(48, 1))

    def advice(at, shortest_share):
        later = replace(labels, steps=torch.full((ROWS,), at - 1))
        return teach(step.inputs, {}, later, shortest_share, 1.0, navigator.encoders.panorama).advice

    exploring, shortest = advice(1, 0), advice(1, 1)
    for at, share in (40, 0.5), (60, 0.25), (80, 0), (200, 0):
        torch.testing.assert_close(advice(at, 0.5), torch.lerp(exploring, shortest, share))


@torch.no_grad()
@pytest.mark.parametrize(
    ("walks", "is_training", "pull"), [(0, False, 0), (2, False, 1.5), (9, False, 3), (9, True, 0)]
)
def test_where_the_floor_is_worn_the_agent_keeps_to_its_last_course(look, spots, walks, is_training, pull):
    """It has walked ahead from here so often, and its latest step was to the left."""
    navigator, view = Navigator.load().train(is_training), look(spots[:1], [0])
    state = navigator.start(view)
    headings = state.recurrent.trail.poses.heading = torch.zeros_like(state.recurrent.trail.poses.heading)
    headings[0, 0], headings[0, 10 : 10 + walks] = 1j, 1
    pulls = navigator.step(state, view, torch.tensor([0]))[1].digest.pull[0]
    torch.testing.assert_close(pulls[:-1], pull * navigator.encoders.panorama.sector_directions.imag)
    assert pulls[-1] == 0
