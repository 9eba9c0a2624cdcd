"""Weights that other programs saved. Two of their formats are pickles, which could run any code if simply loaded."""

import pickle
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import TENSOR_BYTES, check_file

OLD_TORCH = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"
"""How a .pth file began before it was a zip archive."""


def read_foreign_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a .pkl, .pth or .safetensors file, from under its key `model` if it has one."""
    require(path.is_file(), f"{path} is not a file: give the path of a .pkl, .pth or .safetensors file")
    require(path.suffix.lower() in _READERS, f"{path} must end in one of {', '.join(_READERS)}, to tell its format")
    check_file(path, TENSOR_BYTES)
    try:
        stored = _READERS[path.suffix.lower()](path)
    except _RefusedError as error:
        raise TsgmError(
            f"{path} {error}, so loading it could run code. If you trust it, save its tensors alone as .safetensors"
        ) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        cause = f"{path} is cut short or is not a {path.suffix} file of plain weights ({type(error).__name__})"
        raise TsgmError(f"{cause}: copy it again") from error
    stored = stored.get("model", stored) if isinstance(stored, Mapping) else None
    named = stored.items() if isinstance(stored, Mapping) else ()
    values = {name: value.tensor if isinstance(value, _Array) else value for name, value in named}
    tensors = {name: value for name, value in values.items() if isinstance(name, str) and isinstance(value, Tensor)}
    require(tensors, f"{path} holds no weights: it must map names to tensors, at its top or under the key 'model'")
    return tensors


class _RefusedError(Exception):
    """Raised with what is wrong with a file."""


def _not_plain(what: str) -> _RefusedError:
    return _RefusedError(f"holds more than plain weights ({what})")


class _Type:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        if code not in ("b1", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"):
            raise _not_plain(f"an array of type {code!r}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for `numpy.ndarray`, whose own unpickling can be made to take raw bytes for pointers."""

    tensor: Tensor | None = None

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, data = state
        data = _latin1(data) if isinstance(data, str) else data  # Python 2 wrote bytes as text.
        self.tensor = _from_bytes(data, kind, shape, "F" if is_fortran else "C")


def _from_bytes(data: bytes, kind: _Type, shape: Any = (), order: Any = "C", axes: Any = None) -> Tensor:
    array = np.frombuffer(data, kind.dtype).reshape(shape, order="C" if axes else order)
    return torch.from_numpy((array.transpose(axes) if axes else array).astype(array.dtype.newbyteorder("="), "C"))


def _latin1(text: str = "", *_: object) -> bytes:
    return text.encode("latin1")


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": _latin1,
            "__builtin__.bytes": _latin1,
            "numpy.dtype": _Type,
            "numpy.ndarray": _Array,
            "numpy.core.multiarray._reconstruct": _Array,
            "numpy.core.multiarray.scalar": lambda kind, data: _from_bytes(data, kind),
            "numpy.core.numeric._frombuffer": _from_bytes,
        }
        if (key := f"{module}.{name}".replace("numpy._core", "numpy.core")) not in allowed:
            raise _not_plain(f"{module}.{name}")
        return allowed[key]


def _read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArrayUnpickler(file, encoding="latin1").load()


def _read_torch(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(len(OLD_TORCH)) == OLD_TORCH:
            raise _RefusedError("has the format from before torch 1.6, which torch no longer checks")
    try:
        return torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if refused := re.search(r"GLOBAL (\S+)", str(error)):
            raise _not_plain(refused[1]) from error
        raise


_READERS: dict[str, Callable[[Path], Any]] = {
    ".pkl": _read_pickle,
    ".pth": _read_torch,
    ".pt": _read_torch,
    ".safetensors": load_file,
}
