"""A memory seen from above, where the agent believes its places to be. It needs no scene, unlike `top_down`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tsgm.reports import drawing, palette
from tsgm.reports.top_down import ARROW, from_above, orbits

if TYPE_CHECKING:  # It imports torch, which a robot's control loop does without.
    from tsgm.memory.stored import Memory

LEAST_SPAN = 5.0
"""Metres. A small graph is not enlarged to fill the picture."""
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

    def draw(self, rows: int, columns: int) -> np.ndarray:
        """(rows, columns, 3) uint8, with the first heading up."""
        image = np.full((rows, columns, 3), palette.PANEL, np.uint8)
        if not len(self.places):
            return image
        here = [complex(*self.pose[:2])] if self.pose else []
        middle, span = drawing.bounds(from_above(np.array([*self.places, *here])))
        span += 1.5 + 1.5j
        scale = min(columns / max(span.real, LEAST_SPAN), rows / max(span.imag, LEAST_SPAN))

        def pixels(metres: np.ndarray | complex) -> np.ndarray:
            return (from_above(metres) - middle) * scale + complex(columns, rows) / 2

        if len(self.edges):
            drawing.lines(image, pixels(self.places[self.edges]), palette.MUTED)
        size = min(rows / 90, 4.5)
        if len(self.objects):
            drawing.dots(image, pixels(self.objects), palette.CATEGORY_COLOURS[self.categories], size / 2)
        drawing.dots(image, pixels(self.places), palette.PLACE, max(size, 1))
        if self.pose:
            drawing.dots(image, pixels(self.places[self.current]), palette.TEXT, max(size, 1))
            arrow = ARROW * max(size / 4.5, 0.33) * -1j * np.exp(-1j * self.pose[2])
            drawing.polygons(image, [pixels(here[0]) + arrow], palette.TRAIL)
        return image
