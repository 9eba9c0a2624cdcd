"""How a kernel is started on a GPU."""

import warnings
from functools import cache, partial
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
    stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
    launch_grid(function, count, as_arrays(arguments, partial(cuda.as_cuda_array, sync=False)), stream)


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
