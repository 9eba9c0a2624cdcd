import json

import numpy as np
import pytest
import torch
from safetensors.torch import save, save_file

from tsgm import Agent, ImageGoal, Memory, Observation, Odometry, TsgmError
from tsgm.core.actions import LEVEL_ACTIONS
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
        ("links.poses.heading", lambda headings: 0 * headings, "not of length 1"),
        ("places.edges", lambda edges: edges.triu(), "one-way"),
        ("objects.scores", lambda scores: scores.flip(1), "after an unused slot"),
        ("places.positions", lambda positions: positions + 1e30, "a number over"),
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


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_safe_to_go_by(agent, saved, look, spots, fuzz, tmp_path):
    intact, (tensors, header) = saved.read_bytes(), read_tensors(saved, "memory")
    end = 8 + int.from_bytes(intact[:8], "little")
    views = look(spots[:2], np.zeros(2))

    def spoil():
        """The checksum would stop nearly all, so most copies get a new one, as from a faulty writer."""
        changed, kind, name = dict(tensors), fuzz.rng.integers(6), fuzz.choose(list(FORMS))
        if kind == 0:
            return fuzz.bytes(intact, end)
        if kind == 1:
            text = json.dumps(fuzz.document(json.loads(intact[8:end]))).encode()
            return len(text).to_bytes(8, "little") + text + intact[end:]
        if kind == 2:  # One of the sizes is another, wherever it appears.
            size, length = fuzz.choose(["N", "M", "K", "L", "P", "O", "rows"]), fuzz.choose([0, 1, 3, 4, 70])
            for name, (_, form) in FORMS.items():
                for axis in (axis for axis, one in enumerate(form) if one == size):
                    changed[name] = changed[name].index_select(axis, torch.arange(length) % changed[name].shape[axis])
        else:
            changed[name] = tensors[name].clone()
            where = fuzz.choose([slice(None), fuzz.rng.integers(min(tensors[name].numel(), 4))])
            value = torch.tensor(fuzz.choose([0, 1, 3, 4, -1, 0.6, 99, 9e6, -9e6, 3e38, torch.nan]))
            changed[name].view(-1)[where] = value.to(tensors[name].dtype)
        return save(changed, {"tsgm": json.dumps(header | {"sha256": tensors_hash(changed)})})

    def use(_):
        actions = [agent.act(views.rgb[0], views.depth[0]) for _ in range(2)]
        assert set(actions) <= set(LEVEL_ACTIONS) and np.isfinite(agent.pose or 0).all()

    goal = ImageGoal(views.rgb[1], views.depth[1])
    fuzz.run(tmp_path / "home.safetensors", 80, spoil, lambda path: agent.reset(goal, path), use)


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
