import numpy as np
import pytest
import torch

from tsgm import Agent
from tsgm.evaluation.drivers import NavigatorDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.memory.graph import GraphConfig
from tsgm.policy import decoder
from tsgm.policy.navigator import AgentConfig, Navigator
from tsgm.reports.frames import FramePainter
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import generate_episodes


@pytest.fixture(scope="module")
def episodes(house):
    return generate_episodes([house.path], 3, 0)[1:]


def test_the_attention_drawn_is_what_the_step_used_on_the_nodes_that_it_read(house, episodes, monkeypatch):
    navigator, used, checked = Agent.load(device="cpu").navigator, [], []
    navigator.config = AgentConfig(graph=GraphConfig(recalled_places=2, recalled_objects=5))

    def attend(queries, keys, values, in_use, real=decoder.attend):
        """Values that name their nodes make the real attention tell its weights."""
        names = torch.eye(keys.shape[1])[None, :, None].expand(*keys.shape[:3], -1)
        used.append(real(queries, keys, names, in_use).unflatten(2, (decoder.HEADS, -1)).mean((1, 2)))
        return real(queries, keys, values, in_use)

    class Checked(NavigatorDriver):
        def act(self, walks):
            used.clear()
            return super().act(walks)

        def sketch(self, row):
            graph, recall, stored = (
                super().sketch(row),
                self.inputs.recall.select([row]),
                self.state.graph.select([row]),
            )
            places, objects, attention = graph.recalled_places, graph.recalled_objects, graph.attention
            assert torch.equal(stored.places.positions[0, places], recall.places.positions[recall.places.used])
            assert torch.equal(stored.objects.scores[0, objects], recall.objects.scores[recall.objects.scores > 0])
            shares = used[0][row][torch.cat([recall.places.used[0], recall.objects.scores[0] > 0])].numpy()
            assert np.append(attention.places[places], attention.objects[objects]) == pytest.approx(shares, abs=1e-5)
            assert attention.null == pytest.approx(1 - shares.sum(), abs=1e-5)
            assert attention.null + attention.places.sum() + attention.objects.sum() == pytest.approx(1, abs=1e-5)
            checked.append(len(graph.place_steps) > len(places) and len(graph.object_places) > len(objects) > 1)
            return graph

    monkeypatch.setattr(decoder, "attend", attend)
    common = episodes, lambda _: house, Protocol(max_steps=30)
    filmed, _ = run_episodes(Checked(navigator), *common, [0, 1])
    assert any(checked) and filmed == run_episodes(NavigatorDriver(navigator), *common)[0]


@pytest.mark.parametrize("config", [AgentConfig(reader="vgm"), AgentConfig(memory=False)])
def test_an_agent_without_that_decoder_is_filmed_without_attention(house, episodes, encoders, config):
    driver = NavigatorDriver(Navigator(config, encoders).eval())
    _, (replay,) = run_episodes(driver, episodes[:1], lambda _: house, Protocol(max_steps=2), [0])
    assert replay.moments[0].graph.attention is None and replay.moments[0].graph.recalled_places.tolist() == [0]
    assert FramePainter(replay).draw(0).any()
