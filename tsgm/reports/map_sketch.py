"""Where an agent believes its places and objects to be. A robot's control loop reads this, so it imports little."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tsgm.memory.stored import Memory

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
ORBIT = 0.02
"""Metres for each pixel of the spiral on which a place's objects are laid."""


@dataclass(frozen=True)
class MapSketch:
    """Points are complex metres, `ahead + 1j * left`, from where the memory began."""

    places: np.ndarray
    """(N,)."""
    edges: np.ndarray
    """(E, 2) int."""
    current: int
    objects: np.ndarray
    """(M,), each beside its place."""
    categories: np.ndarray
    """(M,) int."""
    pose: tuple[float, float, float] | None
    """The agent's x, y and yaw; None while it has not found itself in this memory."""

    @classmethod
    def of(cls, memory: "Memory", pose: tuple[float, float, float] | None) -> "MapSketch":
        places, objects = memory.graph.places, memory.graph.objects
        points, stored = places.positions[places.used].numpy(), objects.scores > 0
        homes, edges = objects.places[stored].numpy(), np.argwhere(np.triu(places.edges[0].numpy()))
        around = points[homes] + ORBIT * orbits(homes)
        return cls(points, edges, int(places.current), around, objects.categories[stored].numpy(), pose)


def orbits(places: np.ndarray) -> np.ndarray:
    """(M,) each object's place -> (M,) pixel offsets on a sunflower spiral, which stay put as objects are added."""
    order = np.argsort(places, kind="stable")
    rank = np.empty(len(places))
    rank[order] = np.arange(len(places)) - np.searchsorted(places[order], places[order])
    return np.sqrt(120 + 10 * rank) * np.exp(1j * _GOLDEN_ANGLE * (rank + places))
