import numpy as np
import pytest
import torch

from tsgm.memory.atlas import LEAST, Atlas, SceneGraph, importance, places_given, promise

CHAIR, BED, TOILET = 0, 2, 3


@pytest.fixture
def atlas():
    """Kinds 0 and 1 adjoin in one of the two scenes that have both; 1 and 2 in the only one."""
    first = [0, 0, 1, 2], [[0, 1], [1, 2], [0, 2], [2, 3]], [0, 1, 3, 2], [BED, BED, TOILET, CHAIR]
    second = [0, 1], np.zeros((0, 2), int), [0, 1], [CHAIR, BED]
    atlas = Atlas(3)
    atlas.gather([SceneGraph(*map(np.array, graph)) for graph in (first, second)])
    return atlas


def test_edges_count_once_a_scene_and_objects_each_time(atlas):
    assert atlas.reach.tolist() == [[0, 0.5, 0], [0.5, 0, 1], [0, 1, 0]]
    assert atlas.holdings[:, [CHAIR, BED, TOILET]].tolist() == [[1, 2, 0], [1, 1, 0], [0, 0, 1]]


def test_a_category_of_one_place_matters_most_and_an_unseen_one_not_at_all(atlas):
    weights = importance(places_given(atlas.holdings.numpy()))
    assert weights[TOILET] > weights[BED] > weights[CHAIR] > 0.1
    assert weights[-1] == pytest.approx(0, abs=1e-5)


def test_promise_is_the_best_product_along_a_path():
    reach = np.array([[0, 0.5, 0.1, 0], [0.5, 0, 0.8, 0], [0.1, 0.8, 0, 0], [0, 0, 0, 0]])
    assert promise(reach, np.array([0, 0, 1.0, 0])) == pytest.approx([0.4, 0.8, 1, LEAST], rel=1e-4)


def test_an_episode_counts_a_new_link_once_and_leaves_the_atlas_alone(atlas):
    found, nothing = torch.zeros(2, 2, atlas.holdings.shape[1], dtype=torch.bool)
    found[0, BED], relations = True, atlas.open(2)
    for _ in range(3):
        relations = relations.revised(atlas, torch.tensor([0, 0]), torch.tensor([2, 0]), found, nothing)
    assert relations.reach[0, 0, 2] == relations.reach[0, 2, 0] == pytest.approx(0.1)
    assert relations.holdings[0, 2, BED] == pytest.approx(0.2)
    assert atlas.reach[0, 2] == atlas.holdings[2, BED] == 0
    assert torch.equal(relations.reach[1], atlas.reach)
    assert torch.equal(relations.holdings[1], atlas.holdings)


def test_missing_the_goal_lets_another_place_win(atlas):
    missed, nothing = torch.zeros(2, 1, atlas.holdings.shape[1], dtype=torch.bool)
    missed[0, BED], relations, here, targets = True, atlas.open(1), torch.tensor([0]), []
    for _ in range(200):
        targets.append(int(relations.holdings[0, :, BED].argmax()))
        relations = relations.revised(atlas, here, here, nothing, missed)
    assert (targets[0], targets[-1]) == (0, 1)
    assert relations.holdings[0, :, BED].tolist() == [0, 1, 0]
