"""The way to the nearest of many points, such as the view points of an object goal."""

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.kernels import kernel
from tsgm.sim.navmesh.routes import STRAIGHT, Graph, as_point, spread
from tsgm.sim.navmesh.sight import MOST_WEDGES, WEDGE, Sites, look, place, settle
from tsgm.sim.navmesh.surface import Surface


class Region:
    """One search serves all the points, where `Routes` makes one for each. A way counts its point's `tolls` too."""

    def __init__(self, surface: Surface, corners: Sites, graph: Graph, points: ArrayLike, tolls: ArrayLike) -> None:
        self._surface, self._sites = surface, place(surface, np.array(points, np.float64, order="C"), corners)
        count = self._corners = len(corners.points)
        lengths, self._last = np.full(count, np.inf), np.zeros(count, np.int64)
        self._tolls = np.full(len(self._sites.points) - count, tolls, float)
        scratch = np.empty(MOST_WEDGES, WEDGE), np.empty(count)
        _see_corners(surface, corners, self._sites, self._tolls, *scratch, lengths, self._last)
        self._remaining, self._onward = np.full((count, 1), np.inf, np.float32), np.full((count, 1), STRAIGHT, np.int32)
        spread(graph, lengths, 0, self._remaining, self._onward)

    def distance(self, position: ArrayLike) -> float:
        """Geodesic metres to the nearest point; inf if there is no path to any."""
        return float(self._lengths(position).min())

    def nearest(self, position: ArrayLike) -> tuple[float, int]:
        """That distance, and the index of that point."""
        lengths = self._lengths(position)
        site = int(lengths.argmin())
        if site >= self._corners:
            return float(lengths.min()), site - self._corners
        while self._onward[site, 0] != STRAIGHT:
            site = self._onward[site, 0]
        return float(lengths.min()), int(self._last[site])

    def _lengths(self, position: ArrayLike) -> np.ndarray:
        """Of the way that sets out straight for each site."""
        lengths = np.empty(len(self._sites.points))
        _look_from(self._surface, self._sites, as_point(position), np.empty(MOST_WEDGES, WEDGE), lengths)
        lengths[: self._corners] += self._remaining[:, 0]
        lengths[self._corners :] += self._tolls
        return lengths


@kernel
def _see_corners(
    surface: Surface,
    corners: Sites,
    sites: Sites,
    tolls: np.ndarray,
    wedges: np.ndarray,
    seen: np.ndarray,
    least: np.ndarray,
    last: np.ndarray,
) -> None:
    """For each corner, the nearest of the points in sight of it and how far that is."""
    for site in range(len(seen), len(sites.points)):
        look(surface, corners, sites.polygons[site], sites.points[site], wedges, seen)
        for corner in range(len(seen)):
            total = seen[corner] + tolls[site - len(seen)]
            if total < least[corner]:
                least[corner], last[corner] = total, site - len(seen)


@kernel
def _look_from(surface: Surface, sites: Sites, eye: np.ndarray, wedges: np.ndarray, lengths: np.ndarray) -> None:
    look(surface, sites, settle(surface, eye), eye, wedges, lengths)
