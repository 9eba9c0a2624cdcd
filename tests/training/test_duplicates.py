from dataclasses import replace

import pytest
import torch

from tsgm.houses import split_houses
from tsgm.perception import SelectionConfig
from tsgm.perception.detector import Detections
from tsgm.policy.navigator import Navigator
from tsgm.tasks.sampling import generate_episodes
from tsgm.training.duplicates import _record, count_nodes, f1


@pytest.fixture(scope="module")
def navigator():
    navigator = Navigator.load()
    navigator.encoders.on_onnx = False
    return navigator


@pytest.fixture(scope="module")
def steps(navigator):
    (path,) = split_houses("train", 1)
    return _record(navigator, generate_episodes([path], 2, 0), {path.name: path})


def test_nodes_are_counted_against_true_instances(navigator, steps):
    """One object under two boxes that look unlike, a second that is missed, and a box on nothing."""
    rows, sight = steps[0][0][:1], steps[0][1].select([0])
    boxes = torch.tensor([[[10.0, 10, 30, 30], [12, 10, 32, 30], [200, 0, 210, 9]]])
    sight = replace(
        sight,
        candidates=Detections(boxes, torch.zeros(1, 3).long(), torch.tensor([[0.9, 0.8, 0.7]])),
        embeddings=torch.eye(3, 32)[None],
        true_boxes=torch.tensor([[[10.0, 10, 30, 30], [100, 10, 130, 30]]]),
        instances=torch.tensor([[5, 8]]),
    )
    assert count_nodes(navigator, [(rows, sight)] * 2, SelectionConfig("nms")).tolist() == [[2, 1, 0, 1]]
    counts = count_nodes(navigator, [(rows, sight)] * 2, SelectionConfig("dpp"))
    assert counts.tolist() == [[2, 1, 1, 1]] and f1(counts[0]) == 0.4


def test_the_agents_rule_makes_a_better_graph_than_keeping_every_box(navigator, steps):
    own, none = navigator.encoders.config.selection, SelectionConfig("nms", overlap=1)
    assert f1(count_nodes(navigator, steps, own).sum(0)) > f1(count_nodes(navigator, steps, none).sum(0)) > 0.2
    assert navigator.encoders.config.selection == own
