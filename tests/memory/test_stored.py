import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tsgm import Agent, ImageGoal, Memory, Observation, Odometry, TsgmError
from tsgm.core.checkpoint import read_tensors, tensors_hash, write_tensors
from tsgm.memory.stored import FORMS
from tsgm.policy.shipped import SHIPPED


@pytest.fixture(scope="module")
def agent():
    return Agent.load()


@pytest.fixture(scope="module")
def saved(agent, look, spots, tmp_path_factory):
    views, path = look(spots[:4], np.zeros(4)), tmp_path_factory.mktemp("maps") / "home.safetensors"
    agent.reset(None)
    for rgb, depth in zip(views.rgb, views.depth, strict=True):
        agent.step(Observation(rgb, depth, odometry=Odometry(3, 0, 0)))
    agent.memory.save(path)
    return path


def test_a_memory_that_is_loaded_and_saved_again_is_the_same_file(saved, tmp_path):
    memory = Memory.load(saved)
    memory.save(tmp_path / "again.safetensors")
    assert memory.num_places == len(memory.album) == 4
    assert (tmp_path / "again.safetensors").read_bytes() == saved.read_bytes()


def test_an_empty_memory_is_as_good_as_none(agent, tmp_path):
    agent.reset(None)
    agent.memory.save(tmp_path / "empty.safetensors")
    agent.reset(None, tmp_path / "empty.safetensors")
    assert agent.pose == (0, 0, 0)


def test_the_manual_names_every_tensor(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "maps.md").read_text()
    assert [name for name in FORMS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("links.ends", None, "links.ends is missing"),
        ("extra", lambda _: torch.zeros(1), "extra is unknown"),
        ("places.edges", lambda edges: edges[:, 1:], "places.edges is torch.bool of shape"),
        ("places.count", lambda count: count.float(), "places.count is torch.float32"),
        ("places.count", lambda count: count + 99, "places.count is out of range"),
        ("places.current", lambda current: current + 4, "places.current is out of range"),
        ("objects.places", lambda places: places - 1, "objects.places is out of range"),
        ("links.ends", lambda ends: ends + 1, "links.ends is out of range"),
        ("links.ends", lambda ends: ends.clamp(max=2), "leave a gap"),
        ("links.lengths", lambda lengths: -lengths, "links.lengths is out of range"),
        ("keyframes.poses.position", lambda positions: positions * torch.nan, "NaN"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused_even_with_the_right_checksum(saved, tmp_path, name, change, message):
    tensors, header = read_tensors(saved, "memory")
    old = tensors.pop(name, None)
    tensors |= {name: change(old)} if change else {}
    write_tensors(tmp_path / "odd", "memory", tensors, header | {"sha256": tensors_hash(tensors)})
    with pytest.raises(TsgmError, match=f"odd is damaged.*{message}"):
        Memory.load(tmp_path / "odd")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-9999] + bytes([data[-9999] ^ 1]) + data[-9998:], "checksum"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 7'), "upgrade tsgm"),
        (lambda data: data.replace(b"encoders_hash", b"encoders_hush"), "names no encoders"),
        (lambda data: SHIPPED["imagegoal"].read_bytes(), "kind 'agent'"),
    ],
)
def test_a_damaged_file_is_refused_and_the_episode_goes_on(agent, saved, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(saved.read_bytes()))
    agent.reset(None, saved)
    with pytest.raises(TsgmError, match=message):
        agent.reset(None, tmp_path / "bad")
    assert agent.memory.num_places == 4


@pytest.mark.parametrize("header", [[], {"kind": "memory"}, {"kind": "memory", "version": "1"}])
def test_a_header_of_another_form_is_not_ours(tmp_path, header):
    save_file({"step": torch.zeros(1)}, tmp_path / "other", {"tsgm": json.dumps(header)})
    with pytest.raises(TsgmError, match="not written by tsgm"):
        Memory.load(tmp_path / "other")


def test_a_memory_from_other_encoders_is_refused_but_a_segmenter_makes_no_difference(saved):
    other = Agent.load()
    other.navigator.encoders.segmenter = torch.nn.Linear(2, 2)
    other.reset(None, saved)
    assert other.memory.num_places == 4
    other = Agent.load()
    other.navigator.encoders.from_fine.bias += 0.01
    with pytest.raises(TsgmError, match=r"home\.safetensors was made by other encoders"):
        other.reset(None, saved)


def test_mistaken_calls_say_what_to_do(agent, saved, tmp_path):
    view = ImageGoal(np.zeros((64, 252, 3), np.uint8))
    agent.reset(None)
    agent.step(view)
    for call, message in [
        (lambda: agent.step(view), "previous_action, odometry or guess_motion"),
        (lambda: agent.reset(view, saved, keep=True), "not both"),
        (lambda: agent.reset(view, memory=7), "a Memory or a path"),
        (lambda: agent.reset(view, tmp_path / "missing"), "not a file"),
        (lambda: agent.memory.save(tmp_path), "is a folder"),
    ]:
        with pytest.raises(TsgmError, match=message):
            call()
