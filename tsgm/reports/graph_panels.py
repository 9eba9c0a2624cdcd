"""A video's two graphs, each in a panel of its own, with the decoder's attention on their nodes."""

import cv2
import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.reports import drawing, palette
from tsgm.reports.records import Attention, GraphSketch

LISTED = 24
"""How many objects their panel has room to name."""
HALO = 110
"""Pixels of radius for all of the attention. A halo's area is its share, on one scale at every step."""
BAR = np.s_[-34:-24, 12:-12]
_NODE, _APART = 9, 27  # Pixels: a place's radius, and the least distance between two.
_NUDGES = (np.arange(0, 120, 4)[:, None] * np.exp(2j * np.pi * np.arange(24) / 24)).ravel()
_BESIDE = 24 * np.exp(2j * np.pi * np.arange(8) / 8)
_LEAST_WRITTEN, _WRITTEN_PLACES = 0.01, 5
_LEAST_SPAN = 3.0  # Metres. A small graph is not enlarged to fill the panel.


def lay_out_places(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """(N,) complex metres, `right + 1j * down` -> pixels of the panel.

    A place that would cover an earlier one takes the nearest free spot, so that none moves as the graph grows.
    """
    middle, span = drawing.bounds(positions)
    scale = min((columns - 100) / max(span.real, _LEAST_SPAN), (rows - 120) / max(span.imag, _LEAST_SPAN))
    points, centre = (positions - middle) * scale, complex(columns / 2, rows / 2 - 6)
    for place in range(1, len(points)):
        spots = points[place] + _NUDGES
        spots = spots[(abs(spots.real) < columns / 2 - 30) & (abs(spots.imag) < rows / 2 - 44)]
        points[place] = spots[_clearance(spots, points[:place]).clip(max=_APART).argmax()]
    return points + centre


def draw_places(panel: np.ndarray, graph: GraphSketch, points: np.ndarray) -> None:
    """`points` holds each place's pixel."""
    if graph.attention:
        _draw_halos(panel, points, graph.attention.places)
    drawing.lines(panel, points[graph.edges], palette.PLACE, 2)
    _draw_nodes(panel, points, np.arange(len(points)), graph)
    if graph.attention:
        taken, shares = list(points), graph.attention.places
        for place in np.argsort(-shares)[: min(_WRITTEN_PLACES, (shares >= _LEAST_WRITTEN).sum())]:
            spots = points[place] + _BESIDE
            taken.append(spots[_clearance(spots, np.array(taken)).round().argmax()])
            drawing.centred_text(panel, _percent(shares[place]), taken[-1], palette.ATTENTION, 12)
        _draw_shares(panel, graph.attention)
    _draw_title(panel, "Place graph", len(graph.recalled_places), len(points))


def draw_objects(panel: np.ndarray, graph: GraphSketch) -> None:
    """The recalled objects in a ring, each tied to its place. Those of one place, or of two joined ones, are linked."""
    rows, columns = panel.shape[:2]
    listed = np.sort(graph.recalled_objects[:LISTED])
    listed = listed[np.argsort(graph.object_places[listed], kind="stable")]
    places, homes = np.unique(graph.object_places[listed], return_inverse=True)
    centre, turns = complex(columns / 2, rows / 2 + 12), (np.arange(len(listed)) + 0.5) / max(len(listed), 1)
    # Clockwise from the top, with rows evenly apart so that names do not touch.
    sides, heights = np.where(turns <= 0.5, 1, -1), (1 - abs(4 * turns - 2)) * (rows / 2 - 22)
    points = centre + sides * (84 + 28 * abs(np.sin(2 * np.pi * turns))) + 1j * heights
    ways = -1j * np.exp(2j * np.pi * np.bincount(homes, turns) / np.bincount(homes)) * (len(places) > 1)
    hubs = centre + 62 * ways.real + 98j * ways.imag

    if graph.attention:
        _draw_halos(panel, points, graph.attention.objects[listed])
    drawing.lines(panel, np.column_stack([points, hubs[homes]]), palette.MUTED)
    edges = graph.edges[np.isin(graph.edges, places).all(1)]
    drawing.lines(panel, hubs[np.searchsorted(places, edges)], palette.PLACE, 2)
    _draw_nodes(panel, hubs, places, graph)
    drawing.dots(panel, points, palette.CATEGORY_COLOURS[graph.object_categories[listed]], 5)
    for node, point, side in zip(listed, points, sides, strict=True):
        name, y = CATEGORIES[graph.object_categories[node]].replace("_", " "), int(point.imag) - 8
        x = int(point.real) + 11 * side
        drawing.text(panel, name, x, y, palette.TEXT, 12, right=side < 0)
        if graph.attention and (share := graph.attention.objects[node]) >= _LEAST_WRITTEN:
            x += side * (drawing.text_width(name, 12) + 4)
            drawing.text(panel, _percent(share), x, y, palette.ATTENTION, 12, right=side < 0)
    title = "Object graph" + f", the latest {LISTED}" * (len(graph.recalled_objects) > LISTED)
    _draw_title(panel, title, len(graph.recalled_objects), len(graph.object_places))


def _draw_title(panel: np.ndarray, title: str, recalled: int, stored: int) -> None:
    drawing.text(panel, title, 12, 7, palette.TEXT, 14)
    drawing.text(panel, f"{recalled} of {stored} recalled", panel.shape[1] - 12, 8, palette.MUTED, right=True)


def _clearance(spots: np.ndarray, points: np.ndarray) -> np.ndarray:
    return abs(spots[:, None] - points).min(1)


def _draw_nodes(panel: np.ndarray, points: np.ndarray, places: np.ndarray, graph: GraphSketch) -> None:
    is_recalled = np.isin(places, graph.recalled_places)
    drawing.circles(panel, points[places == graph.current], _NODE + 3, palette.TEXT)
    for colour, own in ((palette.PLACE, is_recalled), (palette.MUTED, ~is_recalled)):
        drawing.circles(panel, points[own], _NODE, colour)
    for point, place in zip(points, places, strict=True):
        drawing.centred_text(panel, str(place), point, palette.BACKGROUND, 12 if place < 100 else 10)


def _draw_halos(panel: np.ndarray, points: np.ndarray, shares: np.ndarray) -> None:
    if not len(points):
        return
    (middle, size), radii = drawing.bounds(points), HALO * np.sqrt(shares)
    reach = size / 2 + (radii.max() + 2) * (1 + 1j)
    left, top = max(int((middle - reach).real), 0), max(int((middle - reach).imag), 0)
    patch = panel[top : int((middle + reach).imag) + 1, left : int((middle + reach).real) + 1]
    tinted = patch.copy()
    drawing.circles(tinted, points - complex(left, top), radii, palette.ATTENTION)
    cv2.addWeighted(patch, 0.65, tinted, 0.35, 0, patch)


def _draw_shares(panel: np.ndarray, attention: Attention) -> None:
    """One bar for all of the attention, so that nodes never look more heeded than they are."""
    parts = (
        ("places", attention.places.sum(), palette.PLACE),
        ("objects", attention.objects.sum(), palette.ATTENTION),
        ("null node (reads nothing)", attention.null, palette.MUTED),
    )
    bar, done, y = panel[BAR], 0.0, len(panel) - 21
    drawing.text(panel, "Attention:", 12, y, palette.TEXT)
    for (name, share, colour), x in zip(parts, (84, 180, 284), strict=True):
        bar[:, round(done * bar.shape[1]) : round((done + share) * bar.shape[1])] = colour
        drawing.text(panel, f"{name} {_percent(share)}", x, y, colour)
        done += share


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%"
