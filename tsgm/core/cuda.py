"""How a kernel is started on a GPU."""

import warnings
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from tsgm.core.kernels import as_arrays

MOST_THREADS, ENOUGH_BLOCKS = 128, 2048

warnings.filterwarnings("ignore", ".*GPU under-utilization")  # Of a launch with few items, which nothing can cure.
vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 compiles nothing without it, and NumPy 2.5 dropped it.


def launch_on_cuda(function: Any, count: int, arguments: tuple) -> None:
    """On torch's stream and in torch's memory, so that nothing is copied or waited for."""
    held = []  # A copy that was made for this launch must not give its memory to the next such copy.

    def array_of(tensor: torch.Tensor) -> Any:
        held.append(tensor)
        return _array_at(tensor.data_ptr(), tensor.shape, tensor.dtype)

    launch_grid(function, count, as_arrays(arguments, array_of), _stream(torch.cuda.current_stream().cuda_stream))


_stream = cache(lambda handle: cuda.external_stream(handle))


@lru_cache(maxsize=16384)
def _array_at(address: int, shape: torch.Size, dtype: torch.dtype) -> Any:
    """numba takes longer to describe an array than to launch a kernel, and torch uses the same addresses again."""
    kind = np.dtype(str(dtype).removeprefix("torch."))
    description = {"data": (address, False), "shape": tuple(shape), "typestr": kind.str, "version": 2}
    array = cuda.from_cuda_array_interface(description)
    array.view = cache(array.view)  # For records.
    return array


def launch_grid(function: Any, count: int, arrays: tuple, stream: Any = 0) -> None:
    # The threads of a block take turns wherever their branches differ, so a few long items get a block each.
    threads = min(MOST_THREADS, -(-count // ENOUGH_BLOCKS))
    if count:
        entry_point(function)[-(-count // threads), threads, stream](arrays)


@cache
def entry_point(function: Any) -> Any:
    def run(arrays: tuple) -> None:
        function(cuda.grid(1), cuda.gridsize(1), *arrays)  # type: ignore[call-arg]

    return cuda.jit(run)
