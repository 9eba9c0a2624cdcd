"""RSVG's atlas as report.html draws it: a ring of places joined by arcs, and a table of what each holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsgm.core.categories import CATEGORIES

FAINTEST = 0.25
"""The least reachability that gets an arc."""


@dataclass(frozen=True)
class AtlasSketch:
    names: tuple[str, ...]
    """Of each kind of place."""
    reach: np.ndarray
    """(kinds, kinds)."""
    holdings: np.ndarray
    """(kinds, categories) object nodes."""


def lay_out(atlas: AtlasSketch) -> dict[str, Any]:
    """Kinds of one name lie together, and are numbered. Points are on the unit circle."""
    order = np.argsort(atlas.names, kind="stable")
    names, reach = [atlas.names[kind] for kind in order], atlas.reach[order][:, order]
    shares = atlas.holdings[order] / atlas.holdings.sum(0).clip(1)
    points = np.exp(2j * np.pi * (np.arange(len(names)) + 0.5) / len(names)) * -1j
    places = [
        {
            "name": f"{name} {names[: index + 1].count(name)}" if names.count(name) > 1 else name,
            "point": points[index],
            "shares": shares[index],
        }
        for index, name in enumerate(names)
    ]
    pairs = np.argwhere(np.triu(reach) >= FAINTEST)
    arcs = [(places[first], places[second], reach[first, second]) for first, second in pairs]
    return {"places": places, "arcs": arcs, "categories": CATEGORIES, "faintest": FAINTEST}
