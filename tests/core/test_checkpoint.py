import pytest
import torch

from tsgm import TsgmError
from tsgm.core.checkpoint import load_weights, read_tensors, weights_hash, write_tensors
from tsgm.core.files import atomic


@pytest.fixture
def saved(tmp_path):
    write_tensors(tmp_path / "file", "agent", {"weight": torch.ones(2, 3), "bias": torch.zeros(2)}, {"seed": 7})
    return tmp_path / "file"


def test_round_trip(saved):
    tensors, header = read_tensors(saved, "agent")
    layer = torch.nn.Linear(3, 2)
    before = weights_hash(layer)
    load_weights(layer, tensors, saved)
    assert header == {"kind": "agent", "version": 1, "seed": 7}
    assert layer(torch.ones(3)).tolist() == [3, 3]
    assert weights_hash(layer) != before


@pytest.mark.parametrize("layer", [torch.nn.Linear(4, 2), torch.nn.Linear(3, 2, bias=False), torch.nn.RNN(3, 2)])
def test_loading_is_strict(saved, layer):
    with pytest.raises(TsgmError, match="do not fit"):
        load_weights(layer, read_tensors(saved, "agent")[0], saved)


def test_nan_weights_are_refused(saved):
    with pytest.raises(TsgmError, match="NaN or infinite weights in weight"):
        load_weights(torch.nn.Linear(1, 1, bias=False), {"weight": torch.tensor([[torch.nan]])}, saved)


def test_other_files_are_refused(saved):
    with pytest.raises(TsgmError, match="kind 'agent'"):
        read_tensors(saved, "memory")
    saved.write_bytes(saved.read_bytes()[:-4])
    with pytest.raises(TsgmError, match="cut short"):
        read_tensors(saved, "agent")
    write_tensors(saved, "agent", {}, {"version": 2})
    with pytest.raises(TsgmError, match="upgrade tsgm"):
        read_tensors(saved, "agent")


def test_a_header_that_lacks_a_field_names_its_file(saved):
    with pytest.raises(TsgmError, match=r"file is damaged.*no 'encoders'"):
        read_tensors(saved, "agent")[1]["encoders"]


def test_files_that_borrow_from_each_other_are_read_once(tmp_path):
    for name, other in ("ab", "ba"):
        write_tensors(tmp_path / name, "agent", {f"encoders.{name}": torch.ones(1)}, {"encoders_in": other})
    assert set(read_tensors(tmp_path / "a", "agent")[0]) == {"encoders.a", "encoders.b"}


def test_a_failed_write_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(OSError, match="full"), atomic(saved) as partial:
        partial.write_text("half")
        raise OSError("the disk is full")
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]
