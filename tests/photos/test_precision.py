from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tsgm.perception import SelectionConfig
from tsgm.perception.detector import Detections
from tsgm.photos.annotations import Album, Photo
from tsgm.photos.contest import resampled, tune
from tsgm.photos.precision import Matches, coco_scores, subsets


def album_of(*photos):
    """Each photo is its boxes, their categories, and which are ignored."""
    made = [
        Photo(id, Path(), np.array(boxes, np.float32), np.array(kinds), np.array(ignored, bool), "")
        for id, (boxes, kinds, ignored) in enumerate(photos)
    ]
    return Album(Path(), made, {"chair": 62, "table": 3, "absent": 9})


def test_a_crowd_is_two_overlapping_objects_of_one_category():
    pair = [[0, 0, 10, 10], [0, 0, 10, 5.5]]
    members = subsets(album_of((pair, [0, 0], [0, 0]), (pair, [0, 1], [0, 0]), (pair, [0, 0], [0, 1])))
    assert list(members) == ["all", "crowd3", "crowd4", "crowd5"]
    assert members["crowd5"].tolist() == [True, False, False]


@pytest.mark.parametrize(("stray", "wanted"), [([60, 10, 70, 20], 1), ([20, 10, 30, 20], 0.5)])
def test_a_box_in_an_ignored_region_is_no_mistake(stray, wanted):
    album = album_of(([[0, 0, 10, 10], [50, 0, 150, 100]], [0, 0], [0, 1]))
    found = Detections(torch.tensor([[stray, [0.0, 0, 10, 10]]]), torch.zeros(1, 2).long(), torch.tensor([[0.9, 0.8]]))
    assert coco_scores(album, found, subsets(album))["all"]["ap"] == pytest.approx(wanted)
    found.scores[:] = 0
    assert coco_scores(album, found, subsets(album))["all"]["ap"] == 0
    assert Matches.of(album, found).average_precision(np.ones(1)) == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_ap_is_pycocotools_on_subsets_and_resamples(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (12, 6, 2))
    boxes, kinds = (
        np.concatenate([corners, corners + rng.uniform(20, 40, corners.shape)], 2),
        rng.integers(2, size=(12, 6)),
    )
    album = album_of(*zip(boxes, kinds, rng.random((12, 6)) < 0.2, strict=True))
    guesses = np.tile(boxes, (1, 3, 1)) + rng.normal(0, 2, (12, 18, 4))
    names = np.where(rng.random((12, 18)) < 0.8, np.tile(kinds, 3), rng.integers(3, size=(12, 18)))
    found = Detections(*map(torch.tensor, (guesses, names, rng.uniform(-0.2, 1, (12, 18)).clip(0))))
    members, matches = subsets(album) | {"odd": np.arange(12) % 2 == 1}, Matches.of(album, found)
    for name, scores in coco_scores(album, found, members).items():
        assert 0 < matches.average_precision(members[name]) == pytest.approx(scores["ap"])

    drawn = rng.integers(12, size=12).tolist()
    again = replace(album, photos=[replace(album.photos[row], id=id) for id, row in enumerate(drawn)])
    wanted = coco_scores(again, found.select(drawn), subsets(again))["all"]["ap"]
    assert matches.average_precision(np.bincount(drawn, minlength=12)) == pytest.approx(wanted)


def test_photos_of_one_scene_are_resampled_together():
    draws = resampled(["a", "b", "a", "c"], 50)
    assert (draws[:, 0] == draws[:, 2]).all() and (draws[:, 1:].sum(1) == 3).all() and draws[:, 0].std() > 0


def test_tuning_follows_a_ridge():
    def score(config):
        return -((config.decay - 3) ** 2) - (config.min_area - config.decay) ** 2 / 2

    best = tune(SelectionConfig(), {"min_area": range(6), "decay": range(6)}, score)
    assert (best.decay, best.min_area) == (3, 3)
