import json
import shutil

import pytest
import torch

from tsgm import Agent
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.training.atlas import place_losses
from tsgm.training.contrastive import Prototypes
from tsgm.training.strolls import room_type

SMALL = "views=24", "kinds=3", "updates=20", "batch=16"


@pytest.fixture(autouse=True)
def without_export(monkeypatch):
    monkeypatch.setattr(Encoders, "on_onnx", False)


def test_it_makes_an_agent_whose_places_are_named_for_rooms(tsgm, tmp_path):
    tsgm("atlas", "--out", tmp_path, "houses=1", *SMALL)
    navigator = Agent.load(tmp_path).navigator
    rooms = json.loads(split_houses("train", 1)[0].with_suffix(".objects.json").read_text())["rooms"]
    assert set(navigator.config.kinds) <= {room_type(room["name"]) for room in rooms}
    atlas = navigator.policy.atlas
    assert atlas.reach.max() == 1
    assert torch.equal(atlas.reach, atlas.reach.T)
    assert atlas.holdings.sum() > 10
    with pytest.raises(SystemExit, match="already holds an agent"):
        tsgm("atlas", "--out", tmp_path, "houses=1", *SMALL)


def test_scenes_need_no_labels(tsgm, tmp_path):
    for suffix in (".glb", ".navmesh"):
        shutil.copy(split_houses("train", 1)[0].with_suffix(suffix), tmp_path / f"mine{suffix}")
    tsgm("atlas", "--out", tmp_path / "run", "--scenes", tmp_path, *SMALL)
    navigator = Agent.load(tmp_path / "run").navigator
    assert [name.split()[0] for name in navigator.config.kinds] == ["near"] * 3
    assert "mine" in navigator.known_scenes


def test_encoders_without_a_segmenter_are_explained(tsgm, tmp_path):
    with pytest.raises(SystemExit, match="tsgm segmenter"):
        tsgm("atlas", "--out", tmp_path, "encoders=imagegoal")


def test_each_loss_is_low_only_when_its_own_pairs_agree():
    axes, rooms = torch.eye(2), torch.tensor([1, 2, 1, 2])
    prototypes = Prototypes(axes, torch.full((2,), 0.1))

    def high(queries, twins):
        return {name for name, loss in place_losses(axes[queries], axes[twins], rooms, prototypes).items() if loss > 1}

    assert high([0, 1, 0, 1], [0, 1]) == set()
    assert high([0, 1, 1, 0], [0, 1]) == {"room"}
    assert high([0, 1, 0, 1], [1, 0]) == {"rotation", "cluster"}


def test_rooms_of_one_type_have_one_name():
    assert [room_type(name) for name in ("Living room #2", "living_room", "Unnamed")] == [*["living room"] * 2, ""]
