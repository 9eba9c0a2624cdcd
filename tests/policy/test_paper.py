import numpy as np
import pytest
import torch
from torch import nn
from torchvision.ops import roi_align

from tsgm import Action, Agent
from tsgm.core.batch import Batch
from tsgm.memory.graph import GraphConfig
from tsgm.policy.interface import Replayable
from tsgm.policy.layers import JoinedMLP, QueryDecoder
from tsgm.policy.navigator import AgentConfig, Navigator
from tsgm.policy.paper.backbone import sample_boxes
from tsgm.policy.paper.digest import Sight, pack_embeddings, pack_image, unpack_embeddings, unpack_image
from tsgm.policy.paper.sizes import SIZE

ROWS, STEPS = 2, 9


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def navigator(encoders):
    torch.manual_seed(0)
    return Navigator(AgentConfig(network="paper", graph=GraphConfig(None, None, None)), encoders)


@pytest.fixture(scope="module")
@torch.no_grad()
def rollout(navigator, look, spots):
    """Each step's state before it and its output. Row 1 begins a new episode at step 5."""
    state, steps = navigator.start(look(spots[-ROWS:], np.zeros(ROWS))), []
    for step in range(STEPS):
        if step == 5:
            state = state.put(torch.tensor([1]), navigator.start(look(spots[-3:-2], np.zeros(1))))
        view = look(spots[ROWS * step : ROWS * (step + 1)], np.zeros(ROWS))
        before = state
        _, output, state = navigator.step(state, view, torch.tensor([Action.LEFT, step % 4]))
        steps.append((before, output))
    return steps, state


@pytest.mark.parametrize(("first", "together"), [(0, 64), (3, 5)])
@torch.no_grad()
def test_stored_steps_replay_at_once_to_the_stepwise_predictions(navigator, rollout, first, together, monkeypatch):
    monkeypatch.setattr("tsgm.policy.paper.reader.CPU_STEPS", together)
    (states, outputs), last = zip(*rollout[0][first:], strict=True), rollout[1]
    digest = Batch.joined([output.digest for output in outputs])
    codes = torch.cat([state.goal_code for state in states])
    predictions, hidden = navigator.policy.decide(digest, codes, states[0].recurrent.hidden)
    assert isinstance(navigator.policy, Replayable)
    assert digest.nodes.place_ages.count_nonzero(1).max() > 3
    assert digest.nodes.object_ages.count_nonzero(1).max() > 3
    for name, replayed in predictions.items():
        stepwise = torch.cat([output.predictions[name] for output in outputs])
        torch.testing.assert_close(replayed, stepwise, atol=1e-5, rtol=0)
    torch.testing.assert_close(hidden, last.recurrent.hidden, atol=1e-5, rtol=0)


@torch.inference_mode()
def test_a_loaded_agent_decides_the_same_in_onnx_runtime_as_its_graph_grows(navigator, rollout, tmp_path):
    navigator.save(tmp_path / "agent.safetensors", {})
    policy = Agent.load(tmp_path, device="cpu").navigator.policy
    for state, output in rollout[0]:
        predictions, _ = policy.decide(output.digest, state.goal_code, state.recurrent.hidden)
        torch.testing.assert_close(predictions, output.predictions, atol=1e-5, rtol=0)
    assert policy._exported


def test_only_the_critic_learns_from_the_value(navigator, rollout):
    state, output = rollout[0][-1]
    value = navigator.policy.decide(output.digest, state.goal_code, state.recurrent.hidden)[0]["value"]
    names, weights = zip(*navigator.policy.named_parameters(), strict=True)
    gradients = torch.autograd.grad(value.sum(), weights, allow_unused=True)
    learning = [name for name, gradient in zip(names, gradients, strict=True) if gradient is not None]
    assert learning == ["critic.weight", "critic.bias"]


@torch.no_grad()
def test_the_policy_reads_nearly_the_same_in_bfloat16(navigator, rollout):
    state, output = rollout[0][-1]
    code = navigator.policy.encode_sight(Sight.of(state.goal), bfloat16=True)
    predictions, _ = navigator.policy.decide(output.digest, code, state.recurrent.hidden, bfloat16=True)
    torch.testing.assert_close(predictions, output.predictions, atol=0.01, rtol=0)
    assert not torch.equal(predictions["action"], output.predictions["action"])


@torch.no_grad()
def test_a_place_reaches_the_decoder_at_its_full_width(navigator, rollout):
    """The published mixer passes all of it through four numbers."""
    state, output = rollout[0][-1]
    nodes = output.digest.nodes.select(100 * [0])
    nodes.places[:, 0] = pack_embeddings(torch.randn_like(nodes.places[:, :1], dtype=torch.float32))[:, 0]
    places, _ = navigator.policy.reader.nodes(nodes, state.goal_code[100 * [0], :SIZE])
    assert torch.linalg.matrix_rank(places[:, 0] - places[:, 0].mean(0), rtol=0.03) > 90


def test_packing_loses_little():
    depth = torch.tensor([[[0, 0.3, 1, 4, 9.9, 25]]])
    image = unpack_image(pack_image(torch.full((1, 1, 6, 3), 192, dtype=torch.uint8), depth))
    assert (image[0, :3] == 1).all()
    assert ((2 * image[:, 3] + 2 - depth.clamp(max=10)).abs() <= 0.0125 * depth.sqrt()).all()
    embeddings = nn.functional.normalize(torch.randn(2, 20, 512), dim=2)
    assert (unpack_embeddings(pack_embeddings(embeddings)) * embeddings).sum(2).min() > 0.9999
    assert not unpack_embeddings(pack_embeddings(torch.zeros(1, 1, 32))).any()


def test_boxes_are_sampled_as_by_roi_align_and_across_the_seam():
    features = torch.randn(2, 5, 16, 63)
    boxes = torch.tensor([[[3.2, 0, 20, 2], [55, 4.5, 70.5, 16]], [[0, 2, 1.5, 9], [62.5, 1, 125, 15]]])
    in_the_second_lap = list(boxes + torch.tensor([63, 0, 63, 0]))
    expected = roi_align(features.repeat(1, 1, 1, 3), in_the_second_lap, 7, sampling_ratio=1, aligned=True)
    sampled = sample_boxes(features, boxes).flatten(0, 1).permute(0, 3, 1, 2)
    torch.testing.assert_close(sampled, expected, atol=1e-3, rtol=0)


def test_the_decoder_is_a_standard_multi_head_attention_block():
    decoder, queries, nodes = QueryDecoder(32), torch.randn(3, 2, 32), torch.randn(3, 5, 32)
    used = torch.arange(5) < torch.tensor([[5], [2], [0]])
    standard = nn.MultiheadAttention(32, 4, add_zero_attn=True, batch_first=True)
    standard.in_proj_weight.data = torch.cat([decoder.query.weight, decoder.key.weight, decoder.value.weight])
    standard.in_proj_bias.data = torch.cat([decoder.query.bias, torch.zeros(64)])
    standard.out_proj.load_state_dict(decoder.output.state_dict())
    read = decoder.first_norm(queries + standard(queries, nodes, nodes, key_padding_mask=~used)[0])
    torch.testing.assert_close(decoder(queries, nodes, used), decoder.second_norm(read + decoder.feed_forward(read)))


def test_the_joined_mlp_is_an_mlp_on_the_concatenation():
    network, items, shared = JoinedMLP(3, 4, 8, 2), torch.randn(2, 5, 3), torch.randn(2, 4)
    whole = torch.cat([items, shared[:, None].expand(2, 5, 4)], 2)
    torch.testing.assert_close(network(items, shared), network.output(network.hidden(whole).relu()))
