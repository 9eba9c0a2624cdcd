"""Run a frozen network in ONNX Runtime. On a CPU that is up to eight times faster than torch, whatever the batch."""

import hashlib
import logging
import os
import warnings
from collections.abc import Sequence
from functools import lru_cache
from importlib import metadata
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tsgm.core.checkpoint import weights_hash
from tsgm.core.disk_cache import keep
from tsgm.core.files import PACKAGE, atomic, cache_folder
from tsgm.core.progress import console

Axes = Sequence[tuple[int, ...]]
LIBRARIES = ("torch", "torchvision", "timm", "onnxscript")
"""Those that define layers, or translate them."""

# ONNX Runtime would otherwise report its use to its makers. It reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Exported:
    """`network` takes batches like `examples` and gives a tuple of batches. `settings` is all else that shapes it.

    `free` has the axes whose sizes vary, for as many of the first inputs as have any.
    """

    def __init__(self, network: nn.Module, examples: Sequence[Tensor], settings: object, free: Axes = ()) -> None:
        forms = [
            (example.dtype, [None if axis in axes else size for axis, size in enumerate(example[:1].shape)])
            for example, axes in zip(examples, chain(free, repeat(())), strict=False)
        ]
        key = hashlib.sha256(repr((weights_hash(network), settings, forms, _code(network))).encode()).hexdigest()
        path = cache_folder() / "networks" / f"{key[:32]}.onnx"
        if path.is_file():
            self.model = path.read_bytes()
        else:
            self.model = _export(network, examples, free)
            keep(path, self._write)

    def __call__(self, *batches: Tensor) -> list[Tensor]:
        session = _session(self.model, torch.get_num_threads())
        arrays = {f"batch{number}": batch.contiguous().numpy() for number, batch in enumerate(batches)}
        rows = [session.run(None, {name: arrays[name][row, None] for name in arrays}) for row in range(len(batches[0]))]
        return [torch.from_numpy(np.concatenate(parts)) for parts in zip(*rows, strict=True)]

    def _write(self, path: Path) -> None:
        with atomic(path, durable=True) as partial:
            partial.write_bytes(self.model)


def _code(network: nn.Module) -> list[str]:
    """Any change counts in a subpackage that defines one of the layers, and in those that all of them stand on."""
    homes = [type(layer).__module__.split(".") for layer in network.modules()]
    names = {"core", "perception", *(home[1] for home in homes if home[0] == "tsgm")}
    files = sorted(file for name in names for file in (PACKAGE / name).rglob("*.py"))
    sources = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return sources + [metadata.version(name) for name in LIBRARIES]


def _export(network: nn.Module, examples: Sequence[Tensor], free: Axes) -> bytes:
    console.print("Preparing a network for this CPU, which is done once.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        inputs, shapes = tuple(example[:1].clone() for example in examples), torch.export.ShapesCollection()
        for tensor, axes in zip(inputs, free, strict=False):
            shapes[tensor] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        names, varying = [f"batch{number}" for number in range(len(inputs))], shapes.dynamic_shapes(network, inputs)
        program = torch.onnx.export(
            network.eval(), inputs, input_names=names, dynamic_shapes=varying, verbose=False, dynamo=True
        )
    assert program is not None
    return program.model_proto.SerializeToString()


@lru_cache(4)
def _session(model: bytes, threads: int) -> Any:
    """Kept apart from `Exported`, which can then be pickled."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Torch's threads need the cores next.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
