"""What an agent may see, as a flat dict of arrays, and the space of those."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from tsgm.core.categories import CATEGORIES
from tsgm.core.observations import Goal, ObjectGoal, Observation
from tsgm.tasks.benchmark import Benchmark
from tsgm.tasks.walk import MOST_TILT

_ANY_LENGTH = float(np.finfo(np.float32).max)
"""Metres. No length has a bound, but Gymnasium warns of an infinite one."""


def space_of(benchmark: Benchmark) -> spaces.Dict:
    found = _camera("", benchmark.rig.shape, has_depth=benchmark.depth != "none")
    if benchmark.task == "imagegoal":
        return spaces.Dict(found | _camera("goal_", benchmark.rig.shape, has_depth=benchmark.depth == "all"))
    found |= _camera("front_", (benchmark.front.height, benchmark.front.width), has_depth=benchmark.depth != "none")
    return spaces.Dict(
        **found,
        front_tilt=spaces.Box(-MOST_TILT, MOST_TILT, (1,)),
        gps=spaces.Box(-_ANY_LENGTH, _ANY_LENGTH, (2,)),
        compass=spaces.Box(-math.pi, math.pi, (1,)),
        goal_category=spaces.Discrete(len(CATEGORIES)),
    )


def readings(space: spaces.Dict, view: Observation, goal: Goal) -> dict[str, Any]:
    """Those that `space` has. They are copies, which the caller may change."""
    values = {"rgb": view.rgb, "depth": view.depth, "gps": view.gps, "compass": [view.compass]}
    if front := view.front:
        values |= {"front_rgb": front.rgb, "front_depth": front.depth, "front_tilt": [front.tilt]}
    if isinstance(goal, ObjectGoal):
        values |= {"goal_category": goal.number}
    else:
        values |= {"goal_rgb": goal.rgb, "goal_depth": goal.depth}
    return {name: np.array(values[name], one.dtype)[()] for name, one in space.items()}


def _camera(prefix: str, shape: tuple[int, int], has_depth: bool) -> dict[str, Any]:
    depth = {f"{prefix}depth": spaces.Box(0, _ANY_LENGTH, shape)} if has_depth else {}
    return {f"{prefix}rgb": spaces.Box(0, 255, (*shape, 3), np.uint8)} | depth
