"""Things built from simple solids.

A model's frame has x across its front, y up, and z from its back (0) towards whoever uses it.
Points of a floor plan are complex numbers, `x + 1j * z`, so that turning is multiplying.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from tsgm.houses.style import Paint

Span = tuple[float, float]
Point = tuple[float, float, float]

_QUAD = np.array([[0, 1, 2], [0, 2, 3]])
_SIDES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
_BOX_CORNERS = np.array(list(product((0, 1), (2, 3), (4, 5))))[np.ravel(_SIDES)]
_BOX_FACES = (_QUAD + 4 * np.arange(6)[:, None, None]).reshape(-1, 3)


def about(size: float, centre: float = 0.0) -> Span:
    return centre - size / 2, centre + size / 2


def divide(span: Span, count: int, gap: float = 0.0) -> list[Span]:
    """`count` equal pieces of `span`, `gap` apart."""
    step = (span[1] - span[0]) / count
    return [about(step - gap, span[0] + (index + 0.5) * step) for index in range(count)]


@dataclass(frozen=True)
class Pose:
    """Where a model's origin stands in the house, and the unit direction of its x axis."""

    at: complex = 0j
    direction: complex = 1 + 0j
    y: float = 0.0

    def moved(self, x: float = 0.0, z: float = 0.0, turn: complex = 1, y: float = 0.0) -> "Pose":
        """A pose given in this one's frame."""
        return Pose(self.at + self.direction * complex(x, z), self.direction * turn, self.y + y)

    def rotate(self, vectors: np.ndarray) -> np.ndarray:
        """(N, 3) -> (N, 3)."""
        cosine, sine = self.direction.real, self.direction.imag
        return vectors @ np.array([[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]])

    def apply(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) in the model's frame -> (N, 3) in the house's."""
        return self.rotate(points) + np.array([self.at.real, self.y, self.at.imag])


@dataclass(frozen=True)
class Surface:
    """The solids of a model that share a texture, joined."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    uv: np.ndarray | None
    texture: np.ndarray | None
    glows: bool


class Model:
    """Add solids, then read `surfaces` and `bounds`. The category is empty for structure."""

    def __init__(self, name: str, category: str = "other") -> None:
        self.name, self.category = name, category
        self.top: float | None = None
        """The height of the surface on which things may stand."""
        self._solids: list[tuple[Paint, np.ndarray, np.ndarray]] = []

    def mesh(self, paint: Paint, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._solids.append((paint, vertices, faces))

    def quad(self, paint: Paint, *corners: Point) -> None:
        """Seen only from the side where the corners run counter-clockwise."""
        self.mesh(paint, np.array(corners, dtype=float), _QUAD)

    def panel(self, paint: Paint, x: Span, y: Span, z: float) -> None:
        """A rectangle that faces the front."""
        self.quad(paint, (x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z))

    def disc(self, paint: Paint, x: float, y: float, z: float, radius: float) -> None:
        """A circle that faces the front."""
        rim = _circle(12) * radius + (x, y)
        self.mesh(paint, np.column_stack([rim, np.full(12, z)]), _fan(12))

    def box(self, paint: Paint, x: Span, y: Span, z: Span) -> None:
        self.mesh(paint, np.array([*sorted(x), *sorted(y), *sorted(z)], dtype=float)[_BOX_CORNERS], _BOX_FACES)

    def cushion(self, paint: Paint, x: Span, y: Span, z: Span) -> None:
        """A box with rounded edges."""
        (left, right), (back, front) = sorted(x), sorted(z)
        bevel = min(0.09, 0.3 * min(right - left, y[1] - y[0], front - back))
        rings = []
        for inset, height in ((0, y[0]), (0, y[1] - bevel), (bevel, y[1])):
            x0, x1, z0, z1 = left + inset, right - inset, back + inset, front - inset
            half = [(x1, z1 - bevel), (x1 - bevel, z1), (x0 + bevel, z1), (x0, z1 - bevel)]
            outline = half + [(x0 + x1 - across, z0 + z1 - along) for across, along in half]
            rings.append([(across, height, along) for across, along in outline])
        self._loft(paint, np.array(rings))

    def turned(
        self, paint: Paint, x: float, z: float, profile: Sequence[Span], sides: int = 8, stretch: float = 1.0
    ) -> None:
        """A shape from a lathe: `profile` lists (radius, height) from the bottom, and `stretch` scales it along z."""
        radii, heights = np.array(profile).T
        rings = np.empty((len(profile), sides, 3))
        rings[..., ::2] = radii[:, None, None] * (_circle(sides) * (1, stretch)) + (x, z)
        rings[..., 1] = heights[:, None]
        self._loft(paint, rings)

    def ball(self, paint: Paint, centre: Point, radius: float, height: float) -> None:
        profile = [(radius * r, centre[1] + height * y) for r, y in ((0.4, -0.5), (1, -0.2), (0.9, 0.25), (0.3, 0.5))]
        self.turned(paint, centre[0], centre[2], profile, sides=6)

    def rod(self, paint: Paint, start: Point, end: Point, thickness: float) -> None:
        """A square bar with open ends, at any slant."""
        dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
        level = (dx * dx + dz * dz) ** 0.5
        length = (level * level + dy * dy) ** 0.5
        x, z = (dx / level, dz / level) if level else (1.0, 0.0)
        axes = np.array([[x * dy / length, -level / length, z * dy / length], [-z, 0, x]])
        rings = np.array([start, end])[:, None] + _circle(4) @ axes * (0.7 * thickness)
        self.mesh(paint, rings.reshape(-1, 3), _tube(2, 4))

    def legs(self, paint: Paint, x: Span, z: Span, height: float, thickness: float, splay: float = 0.0) -> None:
        """One inside each corner; `splay` draws their tops in."""
        inset = thickness / 2 + 0.01
        for (across, inward), (along, backward) in product(zip(x, (1, -1), strict=True), zip(z, (1, -1), strict=True)):
            foot = (across + inward * inset, 0.0, along + backward * inset)
            self.rod(paint, foot, (foot[0] + inward * splay, height, foot[2] + backward * splay), thickness)

    def stretched(self, size: Point) -> "Model":
        """A copy that fills a box of that width, height and depth, with its back at z = 0."""
        copy, (low, high) = Model(self.name, self.category), np.transpose(self.bounds)
        for paint, vertices, faces in self._solids:
            copy.mesh(paint, ((vertices - low) / (high - low) - (0.5, 0, 0)) * size, faces)
        return copy

    def _loft(self, paint: Paint, rings: np.ndarray) -> None:
        count, sides, _ = rings.shape
        self.mesh(paint, np.concatenate([*rings, rings[0], rings[-1]]), _capped_tube(count, sides))

    @cached_property
    def bounds(self) -> tuple[Span, Span, Span]:
        """Its extent along x, y and z."""
        vertices = np.concatenate([vertices for _, vertices, _ in self._solids])
        x, y, z = zip(vertices.min(axis=0).tolist(), vertices.max(axis=0).tolist(), strict=True)
        return x, y, z

    @property
    def width(self) -> float:
        return self.bounds[0][1] - self.bounds[0][0]

    @property
    def height(self) -> float:
        return self.bounds[1][1]

    @property
    def depth(self) -> float:
        return self.bounds[2][1]

    @cached_property
    def surfaces(self) -> list[Surface]:
        groups: dict[tuple[int, bool], list] = {}
        for solid in self._solids:
            groups.setdefault((id(solid[0].texture), solid[0].glows), []).append(solid)
        return [_join(*zip(*solids, strict=True)) for solids in groups.values()]


def _join(paints: Sequence[Paint], points: Sequence[np.ndarray], triangles: Sequence[np.ndarray]) -> Surface:
    counts = [len(solid) for solid in points]
    vertices = np.concatenate(points)
    starts = np.repeat(np.cumsum(counts) - counts, [len(solid) for solid in triangles])
    faces = (np.concatenate(triangles) + starts[:, None]).astype(np.int32)
    first, second, third = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(second - first, third - first)[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    colours = np.repeat([paint.colour for paint in paints], counts, axis=0)
    uv = None
    if paints[0].texture is not None:
        uv = _project(vertices, normals) / np.repeat([paint.repeat for paint in paints], counts)[:, None]
    return Surface(vertices, faces, normals, colours, uv, paints[0].texture, paints[0].glows)


def _project(vertices: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(V, 2) metres: level faces are textured from above, and upright ones from the side."""
    x, y, z = vertices.T
    level = np.abs(normals[:, 1]) > 0.95
    return np.column_stack([np.where(level, x, x + z), np.where(level, z, -y)])


@cache
def _circle(sides: int) -> np.ndarray:
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


@cache
def _fan(sides: int) -> np.ndarray:
    return np.array([(0, corner, corner + 1) for corner in range(1, sides - 1)])


@cache
def _tube(rings: int, sides: int) -> np.ndarray:
    index = np.arange(rings * sides).reshape(rings, sides)
    after = np.roll(index, -1, axis=1)
    return quads_to_faces(np.stack([index[:-1], index[1:], after[1:], after[:-1]], axis=-1))


@cache
def _capped_tube(rings: int, sides: int) -> np.ndarray:
    caps = [_fan(sides) + rings * sides, _fan(sides)[:, ::-1] + (rings + 1) * sides]
    return np.concatenate([_tube(rings, sides), *caps])


def quads_to_faces(quads: np.ndarray) -> np.ndarray:
    """(..., 4) corner indices -> (F, 3)."""
    return quads[..., _QUAD].reshape(-1, 3)
