import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tsgm.core.errors import TsgmError
from tsgm.core.foreign_weights import read_foreign_weights

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5.5
ARRAYS = {
    "plain": GRID,
    "fortran": np.asfortranarray(GRID),
    "permuted": GRID.transpose(1, 0, 2),
    "big_endian": GRID.astype(">f8"),
    "half": GRID.astype(np.float16),
    "count": np.array(7),
    "scalar": np.float32(0.5),
    "empty": GRID[:0],
}


class Touch:
    """Unpickling this makes an empty file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_of_arrays_reads_as_it_was_written(tmp_path, protocol):
    stored = {"model": OrderedDict(ARRAYS), "__author__": "someone"}
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(stored, protocol))
    tensors = read_foreign_weights(path)
    assert {name: (one.shape, one.tolist()) for name, one in tensors.items()} == {
        name: (one.shape, one.tolist()) for name, one in ARRAYS.items()
    }


def test_a_pickle_from_numpy_1_under_python_2_is_read(tmp_path):
    data = np.array([1.5, -2], "<f4").tobytes()
    dtype = b"cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    content = b"\x80\x02}U\x01w" + array + b"(K\x01K\x02\x85" + dtype + b"\x89U\x08" + data + b"tbs."
    (path := tmp_path / "old.pkl").write_bytes(content)
    assert read_foreign_weights(path)["w"].tolist() == [1.5, -2]


@pytest.mark.parametrize("name", ["bare.pth", "checkpoint.PTH", "bare.safetensors"])
def test_torch_files_are_read(tmp_path, name):
    tensors, path = {"weight": torch.from_numpy(GRID)}, tmp_path / name
    if name.endswith(".safetensors"):
        save_file(tensors, path)
    else:
        torch.save(tensors if "bare" in name else {"model": tensors, "iteration": 9}, path)
    torch.testing.assert_close(read_foreign_weights(path), tensors)


@pytest.mark.parametrize("name", ["model.pkl", "model.pth", "legacy.pth"])
def test_code_in_a_pickle_is_refused_and_not_run(tmp_path, name):
    path, stored = tmp_path / name, {"extra": Touch(tmp_path / "touched"), "model": {}}
    if name.endswith(".pkl"):
        path.write_bytes(pickle.dumps(stored))
    else:
        torch.save(stored, path, _use_new_zipfile_serialization=name != "legacy.pth")
    cause = "has the format from before" if name == "legacy.pth" else "holds more than plain weights"
    with pytest.raises(TsgmError, match=f"{name} {cause}"):
        read_foreign_weights(path)
    assert not (tmp_path / "touched").exists()


def test_torchs_old_format_is_named_whichever_torch_is_installed(tmp_path):
    torch.save({"weight": torch.ones(2)}, path := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(TsgmError, match=r"before torch 1\.6.*save its tensors alone"):
        read_foreign_weights(path)


def test_an_array_of_objects_is_refused(tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps({"weight": np.array([None])}))
    with pytest.raises(TsgmError, match="an array of type 'O8'"):
        read_foreign_weights(path)


@pytest.mark.parametrize("suffix", [".pkl", ".pth", ".safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", pickle.dumps({"model": [1.0] * 9}, 2)[:60]])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (path := tmp_path / f"model{suffix}").write_bytes(content)
    with pytest.raises(TsgmError, match=f"model{suffix} is cut short"):
        read_foreign_weights(path)


@pytest.mark.parametrize("stored", [[1, 2], {"model": 3}, {"iteration": 9}])
def test_a_pickle_without_weights_is_named(tmp_path, stored):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(stored))
    with pytest.raises(TsgmError, match="holds no weights"):
        read_foreign_weights(path)
