"""Floors, ceilings, walls and stairs. Each room has its own faces, cut into grids whose vertices carry the light."""

from itertools import pairwise
from math import ceil

import numpy as np
import shapely
from shapely import Polygon

from tsgm.houses.model import Model, Pose, Span, about, divide, quads_to_faces
from tsgm.houses.openings import Opening
from tsgm.houses.plan import SLAB, STEPS, TREAD, Cell, Plan, edges, footprint
from tsgm.houses.space import Placed, Space, Wall, rectangle
from tsgm.houses.style import Paint, Style

OVERLAP = 0.01
"""Metres by which walls run past floors and ceilings, so that no crack shows."""

Hole = tuple[Span, Span]


def build_shell(
    space: Space, plan: Plan, cell: Cell, openings: list[Opening], *, ceiling: bool, skirting: float
) -> None:
    """`skirting` is the height of the boards along the foot of the walls, or 0."""
    style, upstairs = space.style, cell.floor_y > 0
    pierced = cell.outline.difference(cell.stairs) if cell.stairs else cell.outline
    space.fix(sheet("floor", style.floor(cell.kind), pierced if upstairs else cell.outline, 0.6, up=True), Pose())
    if ceiling:
        overhead = cell.outline if upstairs else pierced
        space.fix(sheet("ceiling", style.ceiling, overhead, 1.2, up=False), Pose(y=cell.height))
    usual = style.wall(cell.kind)
    for wall in space.walls:
        paint = style.wall(cell.kind) if style.chance(0.12) else usual
        holes = _holes(wall, cell, openings, plan.wall_thickness)
        model = wall_face(paint, wall.length, cell.height, holes, plan.wall_thickness / 2)
        ends = [0, *(end for x, y in sorted(holes) if y[0] < skirting for end in x), wall.length]
        for span in zip(ends[::2], ends[1::2], strict=True) if skirting else ():
            model.panel(style.trim, span, (-OVERLAP, skirting), 0.01)
        space.fix(model, wall.pose)
    if cell.stairs:
        (_landing if upstairs else _flight)(space, cell.stairs, plan.storey_height + SLAB, usual)


def facade(style: Style, plan: Plan, cells: list[Cell]) -> Placed:
    """Seen only through an unglazed window, where it keeps another wing's rooms from showing through their walls."""
    model, paint = Model("facade", ""), style.wall("hall")
    # A navmesh's 0.2 m layers count from the scene's lowest point. Varying that varies how far the navmesh floats
    # above the floor, and so the cameras' height, as it varies between scans.
    low, high = cells[0].floor_y - style.between(OVERLAP, 0.18), cells[0].floor_y + plan.storey_height
    for start, end in edges(footprint(cells)):
        corners = ((end, low), (start, low), (start, high), (end, high))
        model.quad(paint, *((point.real, y, point.imag) for point, y in corners))
    return Placed(model, Pose())


def sheet(name: str, paint: Paint, outline: Polygon, spacing: float, up: bool) -> Model:
    left, back, right, front = outline.bounds
    x, z = np.meshgrid(_breaks(left, right, spacing), _breaks(back, front, spacing))
    tiles = shapely.box(x[:-1, :-1], z[:-1, :-1], x[1:, 1:], z[1:, 1:]).ravel()
    pieces = shapely.get_parts(shapely.intersection(tiles, outline))
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(pieces[shapely.area(pieces) > 1e-8]))
    corners = shapely.get_coordinates(shapely.orient_polygons(triangles, exterior_cw=up)).reshape(-1, 4, 2)[:, :3]
    points, faces = np.unique(corners.round(6) @ np.array([1, 1j]), return_inverse=True)
    model = Model(name, "")
    model.mesh(paint, np.column_stack([points.real, np.zeros(len(points)), points.imag]), faces.reshape(-1, 3))
    return model


def _breaks(low: float, high: float, spacing: float) -> np.ndarray:
    return np.linspace(low, high, ceil((high - low) / spacing - 1e-6) + 1)


def _holes(wall: Wall, cell: Cell, openings: list[Opening], thickness: float) -> list[Hole]:
    holes = []
    for opening in openings:
        offset = (opening.pose.at - wall.pose.at) / wall.pose.direction
        aligned = abs(opening.seen_from(cell).direction - wall.pose.direction) < 1e-3
        if aligned and abs(offset.imag + thickness / 2) < 1e-3 and 0 < offset.real < wall.length:
            holes.append((about(opening.width, offset.real), (opening.heights[0] or -OVERLAP, opening.heights[1])))
    return holes


def wall_face(paint: Paint, length: float, height: float, holes: list[Hole], reveal: float) -> Model:
    """A wall's face, and the sides of its holes as far back as the centre line."""
    stops = sorted({0, length, *(end for x, _ in holes for end in x)})
    across = [*(x for low, high in pairwise(stops) for x in _breaks(low, high, 0.9)[:-1]), length]
    levels = sorted({-OVERLAP, 0.5, 1.5, height + OVERLAP, *(end for _, y in holes for end in y)})
    x, y = np.meshgrid(across, levels)
    middle_x, middle_y = (x[1:, 1:] + x[1:, :-1]) / 2, (y[1:, 1:] + y[:-1, 1:]) / 2
    solid = np.ones(middle_x.shape, dtype=bool)
    model = Model("wall", "")
    for (left, right), (low, high) in holes:
        solid &= ~((left < middle_x) & (middle_x < right) & (low < middle_y) & (middle_y < high))
        rim = [(right, low), (right, high), (left, high), (left, low)] + [(right, low)] * (low > 0)
        for start, end in pairwise(rim):
            model.quad(paint, (*start, 0), (*end, 0), (*end, -reveal), (*start, -reveal))
    index = np.arange(x.size).reshape(x.shape)
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    model.mesh(paint, np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)]), quads_to_faces(quads[solid]))
    return model


def _flight(space: Space, area: Polygon, rise: float, wall: Paint) -> None:
    """Climbs towards +z with a wall on its low-x side; its last tread is level with the floor above."""
    style, model = space.style, Model("stairs", "")
    left, foot, right, head = area.bounds
    tread, rail = style.pick((style.wood(), style.floor("hall"))), right - 0.03
    riser = style.pick((tread.shaded(0.8), wall))
    for step, z in enumerate(divide((foot, head), STEPS), start=1):
        top = rise * step / STEPS
        model.box(riser, (left, right - 0.002), (0, top - 0.03), z)
        model.box(tread, (left, right - 0.002), (top - 0.03, top), z)
        model.rod(style.trim, (rail, top, z[0] + TREAD / 2), (rail, top + 0.85, z[0] + TREAD / 2), 0.025)
    model.rod(tread, (rail, rise / STEPS + 0.85, foot + TREAD / 2), (rail, rise + 0.85, head - TREAD / 2), 0.05)
    for start, end in edges(area):
        corners = ((start, rise - SLAB), (end, rise - SLAB), (end, rise), (start, rise))
        model.quad(wall, *((point.real, y, point.imag) for point, y in corners))
    space.fix(model, Pose())
    space.wall_off(area)
    space.add_entrance(Pose(complex((left + right) / 2, foot), -1), right - left)


def _landing(space: Space, area: Polygon, rise: float, wall: Paint) -> None:
    """A balustrade or a low wall round the stairwell."""
    style, model = space.style, Model("balustrade", "")
    left, foot, right, head = area.bounds
    solid = style.chance(0.35)
    for x, z in (((left, right + 0.06), (foot - 0.06, foot)), ((right, right + 0.06), (foot, head))):
        model.box(wall if solid else style.trim, x, (0 if solid else 0.9, 0.95), z)
        start, end = complex(x[0] + 0.03, z[0] + 0.03), complex(x[1] - 0.03, z[1] - 0.03)
        for post in () if solid else np.linspace(start, end, int(abs(end - start) / 0.16)):
            model.rod(style.trim, (post.real, 0, post.imag), (post.real, 0.9, post.imag), 0.025)
    space.fix(model, Pose())
    space.wall_off(rectangle(Pose(), (left, right + 0.06), (foot - 0.06, head)))
    space.add_entrance(Pose(complex((left + right) / 2, head)), right - left)
