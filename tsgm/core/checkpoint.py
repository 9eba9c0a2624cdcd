"""Stored tensors: safetensors files with a JSON header that names their kind and format version."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic
from tsgm.core.limits import TENSOR_BYTES, check_file

FORMAT_VERSION = 1


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path, durable=True) as partial:
        partial.write_bytes(save(plain, {"tsgm": json.dumps({"kind": kind, "version": FORMAT_VERSION, **header})}))


def read_tensors(path: Path, *kinds: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file that must be of one of `kinds`."""
    tensors, header = _read(path, kinds)
    if lender := header.pop("encoders_in", None):  # Shipped agents share theirs.
        beside = path.parent / Path(str(lender)).name
        require(beside.is_file() and beside != path, f"{path} has its encoders in {beside.name}: copy that beside it")
        tensors |= {name: one for name, one in _read(beside, ("agent",))[0].items() if name.startswith("encoders.")}
    return tensors, header


class _Header(dict[str, Any]):
    path: Path

    def __missing__(self, key: str) -> NoReturn:
        raise TsgmError(f"{self.path} is damaged (its header has no '{key}'): copy it again")


def _read(path: Path, kinds: tuple[str, ...]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    require(path.is_file(), f"{path} is not a file: give the path of a .safetensors file that tsgm wrote")
    check_file(path, TENSOR_BYTES)
    try:
        with safe_open(path, "pt") as file:
            header = _checked_header(json.loads((file.metadata() or {}).get("tsgm", "{}")), path, kinds)
            return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118
    except TsgmError:
        raise
    except (SafetensorError, ValueError, TypeError, RuntimeError) as error:  # The last two are torch's, for a shape.
        cause = str(error).partition("\n")[0]
        raise TsgmError(f"{path} is cut short or is not a safetensors file ({cause}): copy it again") from error


def _checked_header(fields: Any, path: Path, kinds: tuple[str, ...]) -> _Header:
    kind = fields.get("kind") if isinstance(fields, dict) and isinstance(fields.get("version"), int) else None
    require(kind is not None, f"{path} was not written by tsgm: give a tsgm {kinds[0]} file")
    require(kind in kinds, f"{path} is a file of kind '{kind}': give a tsgm {kinds[0]} file")
    require(fields["version"] <= FORMAT_VERSION, f"{path} has format version {fields['version']}: upgrade tsgm")
    header = _Header(fields)
    header.path = path
    return header


def section(tensors: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The tensors under `name.`, without that prefix."""
    return {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(f"{name}.")}


def load_weights(module: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Fill every tensor of `module`, or fail: half-loaded weights would still give plausible scores."""
    broken = [name for name, tensor in tensors.items() if not tensor.isfinite().all()]
    require(not broken, f"{path} holds NaN or infinite weights in {', '.join(broken[:3])}: use an earlier checkpoint")
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise TsgmError(f"the weights in {path} do not fit the network that its header describes: {error}") from error


def weights_hash(module: nn.Module, but: tuple[str, ...] = ()) -> str:
    """Without the tensors whose names begin with any of `but`."""
    weights = module.state_dict().items()
    return tensors_hash({name: tensor.float() for name, tensor in weights if not name.startswith(but)})


def tensors_hash(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()
