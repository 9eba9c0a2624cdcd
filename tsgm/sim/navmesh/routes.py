"""Shortest paths. They bend only at corners that jut into the free space, so they lie in those corners' sight graph."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.errors import TsgmError
from tsgm.core.kernels import allocating, device, kernel
from tsgm.core.plane import squared
from tsgm.sim.addresses import matrix_at, vector_at
from tsgm.sim.navmesh.sight import END, MOST_WEDGES, WEDGE, Sites, look, place, settle
from tsgm.sim.navmesh.surface import Surface, spot_of, surface_at

WAYPOINT_GAP = 0.1
"""Metres. A corner nearer than this gives no steady direction, so the next one is the waypoint."""
STRAIGHT = -1
"""In place of a corner: go straight to the target."""


class Graph(NamedTuple):
    """Which of C corners see each other, in compressed rows."""

    starts: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray


class Ways(NamedTuple):
    """`Routes`, laid out for the kernels."""

    surface: Surface
    sites: Sites
    """C corners, then P targets."""
    remaining: np.ndarray
    """(C, P) metres."""
    onward: np.ndarray
    """(C, P) the next corner, or STRAIGHT."""


WAYS_ARRAYS = len(Surface._fields) + len(Sites._fields) + 2


class Sight(NamedTuple):
    """What can be walked to in a straight line from one point."""

    eye: np.ndarray
    """(3,)."""
    lengths: np.ndarray
    """Metres to each site; inf for one out of sight."""
    corners: np.ndarray
    """Those in sight, then END."""


def as_point(point: ArrayLike) -> np.ndarray:
    """A (3,) float64 copy, which kernels may overwrite."""
    copy = np.array(point, dtype=np.float64)
    if copy.shape != (3,):
        raise TsgmError(f"a point must be three numbers (x, y, z), not an array of shape {copy.shape}")
    return copy


def join_corners(surface: Surface, points: np.ndarray) -> tuple[Sites, Graph]:
    corners, wedges, row = place(surface, points), np.empty(MOST_WEDGES, WEDGE), np.empty(len(points))
    ends, lengths = [np.empty(0, np.int64)], [np.empty(0)]
    for polygon, point in zip(corners.polygons, corners.points, strict=True):
        look(surface, corners, polygon, point, wedges, row)
        ends.append(np.flatnonzero(row < np.inf))
        lengths.append(row[ends[-1]])
    return corners, Graph(np.cumsum([len(seen) for seen in ends]), np.concatenate(ends), np.concatenate(lengths))


class Routes:
    """The shortest paths from anywhere to P fixed targets. Holds 8 bytes per corner and target."""

    def __init__(self, surface: Surface, corners: Sites, graph: Graph, targets: ArrayLike) -> None:
        points = np.array(targets, dtype=np.float64, order="C")
        if points.ndim != 2 or points.shape[1] != 3:
            raise TsgmError(f"targets must have the shape (P, 3), not {points.shape}")
        count, sites = len(corners.points), place(surface, points, corners)
        shape = count, len(points)
        self._ways = Ways(surface, sites, np.full(shape, np.inf, np.float32), np.full(shape, STRAIGHT, np.int32))
        wedges, lengths = np.empty(MOST_WEDGES, WEDGE), np.empty(count)
        for target in range(len(points)):
            look(surface, corners, sites.polygons[count + target], sites.points[count + target], wedges, lengths)
            spread(graph, lengths, target, self._ways.remaining, self._ways.onward)

    def distances(self, position: ArrayLike) -> np.ndarray:
        """(P,) geodesic metres; inf where there is no path."""
        return self.waypoints(position)[0]

    def waypoints(self, position: ArrayLike, gap: float = WAYPOINT_GAP) -> tuple[np.ndarray, np.ndarray]:
        """(P,) distances, and (P, 3) the first corner of each path that is over `gap` metres away, or else its target.

        The line to a waypoint can graze a corner that was passed over, so a body that cannot slide needs a small gap.
        """
        distances, sites = self._set_out(as_point(position), float(gap))
        return distances, self._ways.sites.points[sites]

    def path(self, position: ArrayLike, target: int) -> np.ndarray:
        """(K, 3) from `position` through each corner to the target of that index; K = 0 if there is no path."""
        eye, (_, sites, remaining, onward) = as_point(position), self._ways
        distances, firsts = self._set_out(eye, 0.0)
        if distances[target] == np.inf:
            return np.empty((0, 3))
        corners, corner = [], firsts[target] if firsts[target] < len(remaining) else STRAIGHT
        while corner != STRAIGHT:
            corners.append(corner)
            corner = onward[corner, target]
        return np.vstack([eye, sites.points[[*corners, len(remaining) + target]]])

    def arrays(self) -> list[np.ndarray]:
        """In the order that `ways_at` expects."""
        surface, sites, *tables = self._ways
        return [*surface, *sites, *tables]

    @property
    def room(self) -> int:
        """How long a `Sight`'s lengths and corners must be. That also leaves room for the queue of a step."""
        return max(len(self._ways.sites.points) + 1, len(self._ways.surface.sides))

    def _set_out(self, eye: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
        """Each path's length, and the site of its waypoint."""
        count = self._ways.remaining.shape[1]
        distances, sites = np.empty(count), np.empty(count, np.int64)
        sight = Sight(eye, np.empty(self.room), np.empty(self.room, np.int64))
        _route_all(self._ways, sight, np.empty(MOST_WEDGES, WEDGE), gap, distances, sites)
        return distances, sites


@allocating
def spread(graph: Graph, lengths: np.ndarray, target: int, remaining: np.ndarray, onward: np.ndarray) -> None:
    """Dijkstra's search from the corners that see the target at `lengths`, into its column of the (C, P) tables."""
    heap = [(np.inf, STRAIGHT)]
    for corner in range(len(lengths)):
        if lengths[corner] < np.inf:
            heappush(heap, (lengths[corner], corner))
    while len(heap) > 1:
        length, corner = heappop(heap)
        if length > lengths[corner]:
            continue
        remaining[corner, target] = length
        for line in range(graph.starts[corner], graph.starts[corner + 1]):
            other, total = graph.ends[line], length + graph.lengths[line]
            if total < lengths[other]:
                lengths[other], onward[other, target] = total, corner
                heappush(heap, (total, other))


@kernel
def _route_all(
    ways: Ways, sight: Sight, wedges: np.ndarray, gap: float, distances: np.ndarray, sites: np.ndarray
) -> None:
    look_around(ways, sight, wedges)
    for target in range(len(sites)):
        distances[target], sites[target] = route(ways, sight, target, gap)


@device
def ways_at(table: np.ndarray) -> Ways:
    """From the table of `Placed(routes.arrays())`."""
    points, polygons = matrix_at(table[8], np.float64), vector_at(table[9], np.int64)
    sites = Sites(points, polygons, vector_at(table[10], np.int64), vector_at(table[11], np.int64))
    return Ways(surface_at(table), sites, matrix_at(table[12], np.float32), matrix_at(table[13], np.int32))


@device
def look_around(ways: Ways, sight: Sight, wedges: np.ndarray) -> None:
    """Settle the sight's eye, and fill in the rest."""
    look(ways.surface, ways.sites, settle(ways.surface, sight.eye), sight.eye, wedges, sight.lengths)
    seen = 0
    for corner in range(len(ways.remaining)):
        if sight.lengths[corner] < np.inf:
            sight.corners[seen] = corner
            seen += 1
    sight.corners[seen] = END


@device
def route(ways: Ways, sight: Sight, target: int, gap: float) -> tuple[float, int]:
    """The metres to a target, and the site of the first corner on the way that is over `gap` away, or else its own."""
    own = len(ways.remaining) + target
    distance, via, seen = sight.lengths[own], STRAIGHT, 0
    while sight.corners[seen] != END:
        corner = sight.corners[seen]
        total = sight.lengths[corner] + ways.remaining[corner, target]
        if total < distance:
            distance, via = total, corner
        seen += 1
    while via != STRAIGHT and squared(spot_of(ways.sites.points[via]) - spot_of(sight.eye)) <= gap * gap:
        via = ways.onward[via, target]
    return distance, own if via == STRAIGHT else via
