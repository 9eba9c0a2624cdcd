"""Where a body can stand, and the questions that a simulator asks about it."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.errors import require
from tsgm.core.poses import to_plane
from tsgm.core.rig import Body
from tsgm.sim.navmesh.polygons import UNUSED, closed, components, jutting_corners
from tsgm.sim.navmesh.region import Region
from tsgm.sim.navmesh.routes import Graph, Routes, as_point, join_corners
from tsgm.sim.navmesh.sight import Sites
from tsgm.sim.navmesh.surface import NOWHERE, WALL, Surface, locate, step


class Navmesh:
    """Convex polygons on which the body's centre may stand. Points are (3,) metres in Habitat's frame.

    `vertices` is (V, 3). `polygons` is (N, 6) vertex indices, counter-clockwise from above and padded with -1, and
    `neighbours` (N, 6) names the polygon across each edge, or -1. Heights come from the (T, 3, 3) `triangles`, of
    which each polygon in turn has `triangle_counts` (N,). `body` and `cell_height` say how it was baked.
    """

    def __init__(
        self,
        vertices: np.ndarray,
        polygons: np.ndarray,
        neighbours: np.ndarray,
        triangles: np.ndarray,
        triangle_counts: np.ndarray,
        body: Body,
        cell_height: float,
    ) -> None:
        # Files hold float32, and a mesh must answer the same before and after it is cached.
        self.vertices = vertices.astype(np.float32).astype(np.float64)
        self.triangles = triangles.astype(np.float32).astype(np.float64)
        self.polygons, self.neighbours, self.triangle_counts = polygons, neighbours, triangle_counts
        self.body, self.cell_height = body, cell_height

        owners, edges = np.nonzero(neighbours != WALL)
        islands = components(len(polygons), owners, neighbours[owners, edges])
        self.triangle_islands = np.repeat(islands, triangle_counts)
        spokes = self.triangles[:, 1:] - self.triangles[:, :1]
        self._triangle_areas = np.linalg.norm(np.cross(spokes[:, 0], spokes[:, 1]), axis=1) / 2
        self.island_areas = np.bincount(self.triangle_islands, self._triangle_areas)

        outlines = self.vertices[closed(polygons)]
        self._surface = Surface(
            outlines=to_plane(outlines),
            sides=(polygons != UNUSED).sum(axis=1),
            neighbours=np.ascontiguousarray(neighbours, dtype=np.int64),
            boxes=np.hstack([outlines.min(axis=1), outlines.max(axis=1)]),
            islands=islands,
            triangle_starts=np.concatenate([[0], np.cumsum(triangle_counts, dtype=np.int64)]),
            triangle_spots=to_plane(self.triangles),
            triangle_heights=self.triangles[..., 1].copy(),
        )

    def snap(self, point: ArrayLike) -> np.ndarray:
        """The nearest point of the mesh; NaN if no polygon is within 2 m sideways and 4 m up or down."""
        _, spot, height = locate(self._surface, as_point(point))
        return np.array([-spot.imag, height, -spot.real])

    def island_of(self, point: ArrayLike) -> int:
        """The connected piece that `point` snaps to, as an index of `island_areas`; -1 if it snaps to none."""
        polygon = locate(self._surface, as_point(point))[0]
        return NOWHERE if polygon == NOWHERE else int(self._surface.islands[polygon])

    def try_step(self, start: ArrayLike, target: ArrayLike, sliding: bool = True) -> np.ndarray:
        """The position reached. As in Habitat, that is `start` if `target` snaps to another island or to none."""
        position = as_point(start)
        step(self._surface, position, as_point(target), bool(sliding), np.empty(len(self.polygons), np.int64))
        return position

    def routes_to(self, targets: ArrayLike) -> Routes:
        """Prepare the shortest paths from anywhere to (P, 3) targets."""
        return Routes(self._surface, *self._corner_graph, targets)

    def region(self, points: ArrayLike, tolls: ArrayLike = 0) -> Region:
        """Prepare the distance from anywhere to the nearest of (P, 3) points, each made further by (P,) metres."""
        return Region(self._surface, *self._corner_graph, points, tolls)

    def geodesic_distance(self, start: ArrayLike, end: ArrayLike) -> float:
        """Metres along the shortest path; inf if there is none."""
        return float(self.routes_to(as_point(end)[None]).distances(start)[0])

    def shortest_path(self, start: ArrayLike, end: ArrayLike) -> np.ndarray:
        """(K, 3): the start, each corner and the end. K = 0 if there is no path."""
        return self.routes_to(as_point(end)[None]).path(start, 0)

    def sample(self, rng: np.random.Generator, count: int, island: int | None = None) -> np.ndarray:
        """(count, 3) points, uniform by area over one island or over all."""
        areas = self._triangle_areas
        if island is not None:
            last = len(self.island_areas) - 1
            require(0 <= island <= last, f"there is no island {island}: this navmesh has islands 0 to {last}")
            areas = areas * (self.triangle_islands == island)
        chosen = self.triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
        return np.einsum("pv,pvc->pc", rng.dirichlet(np.ones(3), count), chosen)

    @cached_property
    def _corner_graph(self) -> tuple[Sites, Graph]:
        return join_corners(self._surface, jutting_corners(self.vertices, self.polygons, self.neighbours))
