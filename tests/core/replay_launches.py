"""Catch each kernel that training launches, and put it through CUDA's simulator or compiler. Prints a line for each.

This runs in a process of its own, since numba chooses between the two when it is imported. By hand:

    NUMBA_ENABLE_CUDASIM=1 python tests/core/replay_launches.py
    python tests/core/replay_launches.py  # needs the cuda extra; --ptxas also gives registers and local memory
"""

import os
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
import torch

from tsgm import Action
from tsgm.core import cuda, kernels
from tsgm.core.rig import Body, Rig
from tsgm.houses import split_houses
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import SHIPPED
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.env import EnvConfig, TrainingEnv
from tsgm.tasks.object_env import ObjectEnv
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.scene_graph import SceneGraph
from tsgm.training.losses import head_losses, teach

HOPPER = (9, 0)
launch_on_cpu, launches, compiled = kernels.launch_on_cpu, Counter(), set()


def name_of(function):
    return f"{function.__module__}.{function.__name__}"


def flat(arrays):
    return [leaf for one in arrays for leaf in (flat(one) if isinstance(one, tuple) else [one])]


def copies(arguments):
    return kernels.as_arrays(arguments, lambda tensor: tensor.clone().numpy())


def simulate(function, count, arguments):
    """With a CUDA thread for each item, a kernel must write the very bytes that one worker does."""
    launches[function] += 1
    if launches[function] > 4:
        return launch_on_cpu(function, count, arguments)
    arrays = copies(arguments)
    cuda.launch_grid(function, count, arrays)
    launch_on_cpu(function, count, arguments)
    for index, pair in enumerate(zip(flat(arrays), flat(copies(arguments)), strict=True)):
        assert len({np.asarray(one).tobytes() for one in pair}) == 1, f"{name_of(function)}: argument {index} differs"
    return print(name_of(function), count)


def compile_for_hopper(function, count, arguments):
    kinds = numba.typeof(copies(arguments))
    if (function, kinds) not in compiled:
        compiled.add((function, kinds))
        # numba asks the GPU what to compile called functions for.
        gpu = SimpleNamespace(compute_capability=HOPPER)
        with patch.object(import_module("numba.cuda.dispatcher"), "get_current_device", lambda: gpu):
            ptx, _ = numba.cuda.compile_ptx(cuda.entry_point(function).py_func, (kinds,), cc=HOPPER)
        print(name_of(function), assemble(ptx) if "--ptxas" in sys.argv else "", flush=True)
    launch_on_cpu(function, count, arguments)


def assemble(ptx):
    with NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        command = ["ptxas", "-v", "-arch=sm_90", file.name, "-o", os.devnull]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return ", ".join(re.findall(r"\d+ (?:bytes stack frame|bytes spill stores|registers)", report))


def walk(rig, navigator=None):
    """Two rows, which turn, step, and begin again. The second is given no depth."""
    scenes = ScenePool(split_houses("train", 1), SimulatorConfig(), Body(), rig)
    categories = navigator.config.categories[:6] if navigator else ()
    kind, protocol = (ObjectEnv, Protocol("objectgoal")) if categories else (TrainingEnv, Protocol(rig=rig))
    rng, config = np.random.default_rng(0), EnvConfig(categories=categories)
    env = kind(scenes, protocol, 2, rng, config, torch.device("cpu"), watched=not navigator)
    previous = torch.tensor([Action.STOP] * 2)
    state = navigator and navigator.start(env.goals(torch.arange(2)))
    for actions in torch.tensor([[Action.FORWARD, Action.LEFT], [Action.RIGHT, Action.FORWARD], [Action.STOP] * 2]):
        view, labels = env.observe()
        if not navigator:
            SceneGraph.of(labels.surroundings)
        else:
            view.depth[1] = 0
            inputs, output, state = navigator.step(state, view, previous)
            head_losses(teach(inputs, output.predictions, labels, 0.5, 1, navigator.encoders.panorama))
        env.step(previous := actions)


if __name__ == "__main__":
    kernels.launch_on_cpu = simulate if numba.config.ENABLE_CUDASIM else compile_for_hopper
    with patch("tsgm.sim.stage.RAY_DEVICES", ("cpu",)):
        walk(Rig(yaws=(0, 180), hfov=90, width=5, height=6))
    for task in ("imagegoal", "objectgoal"):
        shipped = Navigator.load(SHIPPED[task])
        shipped.encoders.on_onnx = False
        with torch.no_grad():
            walk(Rig(), shipped)
