import math

import pytest
import torch

from tsgm import TsgmError
from tsgm.policy.navigator import AgentConfig
from tsgm.policy.vgm import GraphConvolutions
from tsgm.tasks.footprints import Footprints


def test_the_convolutions_on_a_chain_of_three_places_and_an_unused_slot():
    layers = GraphConvolutions(1)
    for layer in layers.layers:
        layer.weight.data.fill_(1)
    edges = torch.zeros(1, 4, 4, dtype=torch.bool)
    edges[0, [0, 1, 1, 2], [1, 0, 2, 1]] = True
    side = 1 / math.sqrt(6)
    shares = torch.tensor([[1 / 2, side, 0], [side, 1 / 3, side], [0, side, 1 / 2]])
    nodes = torch.tensor([[[1.0], [0], [-5], [99]]])
    expected = shares @ (shares @ (shares @ nodes[0, :3]).relu()).relu()
    torch.testing.assert_close(layers(nodes, edges)[0, :3], expected)


def revisits(metres, footprints=None):
    footprints = footprints or Footprints(1, torch.device("cpu"))
    return [step for step, x in enumerate(metres) if footprints.add(torch.tensor([[x, 0.0, 0.0]]))]


def test_a_revisit_needs_over_ten_steps_and_a_time_away():
    assert revisits([0] * 30) == []
    assert revisits([0.3 * step for step in range(30)]) == []
    assert revisits([0] + [2] * 5 + [0.5] * 7) == [11, 12]


def test_a_new_episode_has_been_nowhere():
    footprints = Footprints(1, torch.device("cpu"))
    revisits([0] + [2] * 20, footprints)
    footprints.begin(torch.tensor([0]))
    assert revisits([0] * 3, footprints) == []


def test_only_the_compact_policy_takes_another_reader():
    with pytest.raises(TsgmError, match="reader=vgm is not for network=paper"):
        AgentConfig(network="paper", reader="vgm")
