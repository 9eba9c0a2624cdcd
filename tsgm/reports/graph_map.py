"""A memory seen from above, where the agent believes its places to be. It needs no scene, unlike `top_down`."""

import numpy as np

from tsgm.reports import drawing, palette
from tsgm.reports.map_sketch import MapSketch
from tsgm.reports.top_down import ARROW, from_above

LEAST_SPAN = 5.0
"""Metres. A small graph is not enlarged to fill the picture."""


def draw_map(sketch: MapSketch, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 3) uint8, with the first heading up."""
    image = np.full((rows, columns, 3), palette.PANEL, np.uint8)
    if not len(sketch.places):
        return image
    here = [complex(*sketch.pose[:2])] if sketch.pose else []
    middle, span = drawing.bounds(from_above(np.array([*sketch.places, *here])))
    span += 1.5 + 1.5j
    scale = min(columns / max(span.real, LEAST_SPAN), rows / max(span.imag, LEAST_SPAN))

    def pixels(metres: np.ndarray | complex) -> np.ndarray:
        return (from_above(metres) - middle) * scale + complex(columns, rows) / 2

    if len(sketch.edges):
        drawing.lines(image, pixels(sketch.places[sketch.edges]), palette.MUTED)
    size = min(rows / 90, 4.5)
    if len(sketch.objects):
        drawing.dots(image, pixels(sketch.objects), palette.CATEGORY_COLOURS[sketch.categories], size / 2)
    drawing.dots(image, pixels(sketch.places), palette.PLACE, max(size, 1))
    if sketch.pose:
        drawing.dots(image, pixels(sketch.places[sketch.current]), palette.TEXT, max(size, 1))
        arrow = ARROW * max(size / 4.5, 0.33) * -1j * np.exp(-1j * sketch.pose[2])
        drawing.polygons(image, [pixels(here[0]) + arrow], palette.TRAIL)
    return image
