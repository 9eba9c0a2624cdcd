from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize, one_hot

from tsgm.memory.graph import Graph, GraphConfig
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.detector import Detections
from tsgm.perception.encoders import EncoderConfig, Encoders, Percept
from tsgm.perception.pose import Pose
from tsgm.policy.mixer import Links

PAPER_RULE = GraphConfig(None, None, None)
ENCODERS = Encoders(EncoderConfig(slots=4, place_threshold=0.75, object_threshold=0.8))
PLACES = normalize(torch.randn(500, 128, generator=torch.Generator().manual_seed(0)))


def see(graph, place, objects=(), position=0, config=PAPER_RULE):
    """One step for a graph of one row. Each object is (identity, category, score)."""
    identities, categories, scores = map(torch.tensor, zip(*objects, *[(0, 0, 0.0)] * (4 - len(objects)), strict=True))
    detections = Detections(torch.zeros(1, 4, 4), categories[None], scores[None])
    embedding = PLACES[place] if isinstance(place, int) else place
    view = Percept(*[None] * 6, embedding[None], detections, one_hot(identities, 32).float()[None], None)
    pose = Pose(torch.tensor([complex(position)]), torch.tensor([1 + 0j]))
    graph.update(view, replace(Reckoning.start(1, ENCODERS.panorama), pose=pose), ENCODERS, config)
    return int(graph.places.current)


def edges(places):
    return places.edges[0].triu().nonzero().tolist()


@pytest.fixture
def graph():
    return Graph.empty(1, ENCODERS)


def test_a_loop_is_closed(graph):
    assert [see(graph, place) for place in (0, 0, 1, 2, 2, 0, 3)] == [0, 0, 1, 2, 2, 0, 3]
    assert edges(graph.places) == [[0, 1], [0, 2], [0, 3], [1, 2]]
    assert graph.places.first_seen[0, :4].tolist() == [0, 2, 3, 6]
    assert graph.places.last_seen[0, :4].tolist() == [5, 2, 4, 6]


def test_staying_keeps_the_embedding_and_returning_replaces_it(graph):
    similar = normalize(PLACES[0] + 0.3 * PLACES[9], dim=0)
    see(graph, 0), see(graph, similar)
    assert torch.equal(graph.places.embeddings[0, 0], PLACES[0])
    see(graph, 1), see(graph, similar)
    assert torch.equal(graph.places.embeddings[0, 0], similar)


def test_a_look_alike_far_away_is_a_new_place(graph):
    walk = [(0, 0), (1, 2), (0, 4), (1, 2.5), (0, 0.5)]
    assert [see(graph, place, position=x, config=GraphConfig()) for place, x in walk] == [0, 1, 2, 1, 0]


def test_there_is_no_cap_on_nodes(graph):
    for place in range(500):
        see(graph, place, [(place % 32, 1, 0.9)])
    assert (int(graph.places.count), int(graph.objects.count)) == (500, 500)
    assert edges(graph.places) == [[place, place + 1] for place in range(499)]
    assert see(graph, 7) == 7


def test_a_better_view_changes_only_the_matched_object(graph):
    for place in range(4):
        see(graph, place, [(place, place, 0.6)])
    see(graph, 4, [(3, 3, 0.9)])
    assert graph.objects.categories[0, :4].tolist() == [0, 1, 2, 3]
    assert graph.objects.scores[0, :5].tolist() == pytest.approx([0.6, 0.6, 0.6, 0.9, 0])
    assert graph.objects.places[0, :4].tolist() == [0, 1, 2, 4]


def test_a_worse_view_or_an_empty_frame_changes_no_object(graph):
    see(graph, 0, [(5, 1, 0.8)])
    before = graph.objects.map(torch.clone)
    see(graph, 1, [(5, 1, 0.4)]), see(graph, 2)
    torch.testing.assert_close(vars(graph.objects), vars(before))


def test_an_object_matches_only_its_own_category_near_its_own_place(graph):
    see(graph, 0, [(5, 1, 0.8)]), see(graph, 1, [(5, 2, 0.8)]), see(graph, 2, [(5, 1, 0.9)])
    assert graph.objects.places[0, : int(graph.objects.count)].tolist() == [0, 1, 2]


def test_the_best_of_two_views_of_one_object_wins(graph):
    see(graph, 0, [(5, 1, 0.4)]), see(graph, 0, [(5, 1, 0.6), (5, 1, 0.9), (5, 1, 0.7)])
    assert graph.objects.scores[0, :2].tolist() == pytest.approx([0.9, 0])


@pytest.mark.parametrize(
    ("second", "place"), [([(7, 1, 0.9), (8, 1, 0.9)], 1), ([(1, 1, 0.9), (8, 1, 0.9)], 0), ([], 0)]
)
def test_strange_objects_veto_a_familiar_place(graph, second, place):
    see(graph, 0, [(1, 1, 0.9), (2, 1, 0.9), (3, 1, 0.9)])
    assert see(graph, 0, second) == place


def random_views(rng, rows, steps):
    """Noisy views of 40 places, with look-alikes far apart, each with some of its own objects or of strangers."""
    for _ in range(steps):
        places = torch.from_numpy(rng.integers(40, size=rows))
        for _ in range(rng.integers(1, 3)):
            embeddings = normalize(PLACES[places] + 0.04 * torch.from_numpy(rng.normal(size=(rows, 128))).float())
            identities = (places[:, None] + torch.arange(4) + 9 * torch.from_numpy(rng.random((rows, 1)) < 0.3)) % 32
            scores = torch.from_numpy(rng.uniform(0.4, 1, (rows, 4)) * (rng.random((rows, 4)) < 0.8)).float()
            positions = torch.from_numpy(rng.choice([0, 1, 2j, 5], rows)).to(torch.complex64)
            yield embeddings, identities, scores, positions


def take_in(graph, config, embeddings, identities, scores, positions):
    detections = Detections(torch.zeros(len(scores), 4, 4), identities % 3, scores)
    view = Percept(*[None] * 6, embeddings, detections, one_hot(identities, 32).float(), None)
    reckoning = replace(Reckoning.start(len(scores), ENCODERS.panorama), pose=Pose(positions, 0 * positions + 1))
    graph.update(view, reckoning, ENCODERS, config)


@pytest.mark.parametrize(
    ("seed", "config"), list(enumerate([PAPER_RULE, GraphConfig(1.5, 5, 3), GraphConfig(object_veto=False)]))
)
def test_on_random_walks_each_row_is_the_graph_of_its_own_walk(seed, config):
    batch, alone = Graph.empty(3, ENCODERS), Graph.empty(1, ENCODERS)
    walked, previous = set(), 0
    for step, view in enumerate(random_views(np.random.default_rng(seed), 3, 120)):
        before = alone.map(torch.clone)
        take_in(batch, config, *view), take_in(alone, config, *(one[1:2] for one in view))
        embedding, identities, scores, position = (one[1] for one in view)
        places, objects = (one.map(lambda tensor: tensor[0]) for one in (alone.places, alone.objects))
        count, here, earlier = int(places.count), int(places.current), int(before.places.count)

        # The agent is at a node that looks like its view and is near, and adds one only if no other will do.
        is_near = (places.positions - position).abs() <= (config.match_radius or np.inf)
        fits = (before.places.embeddings[0, :earlier] @ embedding > 0.75) & is_near[:earlier]
        if count == earlier:
            assert fits[here]
        else:
            assert (count, here) == (earlier + 1, earlier)
            assert set(fits.nonzero().flatten().tolist()) <= ({previous} if config.object_veto else set())
        walked, previous = walked | ({tuple(sorted((previous, here)))} if here != previous else set()), here
        assert set(map(tuple, edges(alone.places))) == walked and torch.equal(places.edges, places.edges.T)
        assert places.last_seen[here] == step and (places.first_seen[:count].diff() > 0).all()

        # No object is lost or seen worse, and each detection has a node at or beside this place.
        known, total = int(before.objects.count), int(alone.objects.count)
        assert (objects.scores[:known] >= before.objects.scores[0, :known]).all() and objects.scores[:total].all()
        assert torch.equal(objects.embeddings[:known], before.objects.embeddings[0, :known])
        is_beside = (objects.places == here) | places.edges[here, objects.places]
        for identity, score in zip(identities, scores, strict=True):
            assert (objects.scores * is_beside * objects.embeddings[:, identity]).max() >= score

        recall = alone.recall(position[None], config)
        order = torch.searchsorted(places.first_seen[:count], recall.places.first_seen[0])
        assert order[0] == here and len(set(order.tolist())) == min(count, config.recalled_places or count)
        assert torch.equal(recall.places.edges[0], places.edges[order][:, order])

    assert count > 16 and total > 32  # Both have outgrown their first slots.
    for own, others in ((alone.places, batch.places), (alone.objects, batch.objects)):
        torch.testing.assert_close(*(vars(type(own).joined([own, others]).select([row])) for row in (0, 2)))


def test_the_three_affinities(graph):
    for place in range(3):
        see(graph, place, [(place, 0, 0.9)], position=place)
    recall = graph.recall(torch.tensor([2 + 0j]), PAPER_RULE)
    links = Links.of(recall.places.edges, recall.objects.places, recall.objects.scores > 0)
    places, attached, objects = (matrix[0].int().tolist() for matrix in vars(links).values())
    assert places == objects == [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    assert attached == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


def test_recall_takes_the_nearest_places_and_is_not_changed_later(graph):
    for place in range(6):
        see(graph, place, [(place, place, 0.9)], position=place)
    recall = graph.recall(torch.tensor([1.2 + 0j]), GraphConfig(recalled_places=3))
    see(graph, 1, [(1, 1, 1.0)], position=1)
    assert recall.places.positions.tolist() == [[5, 1, 2]]
    assert edges(recall.places) == [[1, 2]]
    assert recall.places.last_seen.tolist() == [[5, 1, 2]]
    assert (recall.objects.categories.tolist(), recall.objects.places.tolist()) == ([[5, 2, 1]], [[0, 2, 1]])
