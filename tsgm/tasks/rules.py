"""The rules of a step, which one `Walk` runs as plain Python and a batch of `Walks` runs inside its kernel.

`walk` is that `Walk`, or a row of the batch, whose fields have the same names.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tsgm.core.kernels import shared
from tsgm.tasks.measures import Measures, efficiency, progress
from tsgm.tasks.noise import Move
from tsgm.tasks.protocol import Protocol

COLLISION_TOLERANCE = 1e-5
"""Square metres, as in habitat-sim."""
STALL_TOLERANCE = 0.01
"""Metres by which the distance to the goal must change for a step not to count as stalled."""
_TURN = math.tau


class Limits(NamedTuple):
    """A protocol's, with inf for none."""

    success_distance: float
    steps: float
    stall: float
    height: float

    @classmethod
    def of(cls, protocol: Protocol) -> "Limits":
        limits = protocol.success_distance, protocol.max_steps, protocol.stall_limit, protocol.height_limit
        return cls(*(math.inf if limit is None else float(limit) for limit in limits))


@shared
def aimed_at(position: Sequence[float], yaw: float, move: Move) -> tuple[float, float, float]:
    """Where a move would lead if there were no walls."""
    sine, cosine = math.sin(yaw), math.cos(yaw)
    x = position[0] - move.ahead * sine - move.leftward * cosine
    return x, position[1], position[2] - move.ahead * cosine + move.leftward * sine


@shared
def turned(yaw: float, move: Move) -> float:
    """From -pi to pi."""
    return yaw + move.turn - _TURN * round((yaw + move.turn) / _TURN)


@shared
def count_step(walk: Any, move: Move, moved: float, distance_before: float) -> None:
    """Once the walk has tried `move`, gone `moved` metres, and found its new distance."""
    walk.steps += 1
    walk.path_length += moved
    walk.collided = moved**2 + COLLISION_TOLERANCE < move.ahead**2 + move.leftward**2
    walk.collisions += walk.collided
    walk.stalled_steps = walk.stalled_steps + 1 if abs(walk.distance - distance_before) < STALL_TOLERANCE else 0


@shared
def is_over(walk: Any, limits: Limits) -> bool:
    has_climbed = abs(walk.position[1] - walk.start_height) > limits.height
    return walk.stopped or walk.steps >= limits.steps or walk.stalled_steps > limits.stall or has_climbed


@shared
def is_at_goal(walk: Any, limits: Limits) -> bool:
    return walk.distance < limits.success_distance


def measures(walk: Any, limits: Limits) -> Measures:
    success = float(walk.stopped and is_at_goal(walk, limits))
    weight = efficiency(walk.shortest_distance, walk.path_length)
    return Measures(
        success=success,
        spl=success * weight,
        soft_spl=progress(walk.shortest_distance, walk.distance) * weight,
        distance_to_goal=walk.distance,
        distance_to_success=max(walk.distance - limits.success_distance, 0.0),
        path_length=walk.path_length,
        shortest_distance=walk.shortest_distance,
        steps=walk.steps,
        collisions=walk.collisions,
    )
