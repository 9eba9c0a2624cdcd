"""ProcTHOR's layouts as houses: its rooms, doors and windows, with our surfaces, furniture and light."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from tsgm.core.errors import require
from tsgm.houses.fittings import Joinery
from tsgm.houses.house import House, add_placed
from tsgm.houses.light import Lighting, RoomLight
from tsgm.houses.model import Pose, about
from tsgm.houses.openings import Opening
from tsgm.houses.plan import Cell, Plan
from tsgm.houses.procthor_files import ASSETS, Chamber, Gap, Layout, house_files, read_assets, read_layouts
from tsgm.houses.shell import OVERLAP, facade, sheet, wall_face
from tsgm.houses.space import Space, rectangle
from tsgm.houses.stand_ins import Stock
from tsgm.houses.style import Style
from tsgm.sim.objects import Room

THICKNESS = 0.01
"""Metres. ProcTHOR's walls have none, and its furniture and pictures touch them."""


def import_houses(path: Path, assets: Path | None = None, seed: int = 0) -> Iterator[House]:
    """Each house in a file or under a folder. The asset database is looked for beside them and one folder up."""
    files, names = house_files(path), set()
    near = [folder / ASSETS for folder in files[0].resolve().parents][:2]
    database = read_assets(assets or next(filter(Path.is_file, near), near[0]))
    for file in files:
        for layout in read_layouts(file, database):
            require(layout.name not in names, f"{path} holds two houses named {layout.name}: rename {file}")
            names.add(layout.name)
            yield build_layout(layout, seed)


def build_layout(layout: Layout, seed: int = 0) -> House:
    """Its name and `seed` choose the style."""
    style, house = Style(zlib.crc32(layout.name.encode(errors="replace")) + seed), House(f"procthor_{layout.name}")
    lighting, joinery, stock = Lighting.thrown(style), Joinery(style, THICKNESS), Stock(style)
    cells = [Cell(chamber.outline, chamber.kind, height=layout.height) for chamber in layout.chambers]
    spaces = [Space(style, cell.outline, layout.height) for cell in cells]
    for item in layout.items:
        area = rectangle(item.pose, about(item.size[0]), (0, item.size[2]))
        space = min(spaces, key=lambda space: space.floor.distance(area.centroid))
        for placed in stock.stand_in(item, space.floor):
            space.impose(placed.model, placed.pose)
    hung: set[Gap] = set()
    for chamber, cell, space in zip(layout.chambers, cells, spaces, strict=True):
        _enclose(space, chamber, cell, joinery, hung)
        light = RoomLight(lighting, space)
        for placed in space.placed:
            add_placed(house, placed, 0.0, light)
        house.rooms.append(Room(cell.kind, 0.0, np.array(shapely.simplify(cell.outline, 1e-6).exterior.coords[:-1])))
    add_placed(house, facade(style, Plan(layout.height, THICKNESS), cells), 0.0, None)
    return house


def _enclose(space: Space, chamber: Chamber, cell: Cell, joinery: Joinery, hung: set[Gap]) -> None:
    """Floor, ceiling and walls, with their windows and the doors that are not yet `hung` from the other side."""
    style, reveal = space.style, THICKNESS / 2
    space.fix(sheet("floor", style.floor(cell.kind), cell.outline, 0.6, up=True), Pose())
    space.fix(sheet("ceiling", style.ceiling, cell.outline, 1.2, up=False), Pose(y=cell.height))
    paint, openings, doors = style.wall(cell.kind), [], []
    for side in chamber.sides:
        length = abs(side.end - side.start)
        wall, holes = Pose(side.start, (side.end - side.start) / length).moved(-reveal, reveal), []
        for gap in side.gaps:
            middle = Pose(gap.middle, wall.direction)
            if gap.kind == "closed":
                space.fix(joinery.closed_door().stretched((gap.width, gap.heights[1], 0.05)), middle.moved(z=reveal))
                continue
            holes.append((about(gap.width, abs(gap.middle - wall.at)), (gap.heights[0] or -OVERLAP, gap.heights[1])))
            openings.append(Opening(gap.kind, middle, gap.width, gap.heights, (cell,)))
            if gap.kind == "door" and gap not in hung:
                hung.add(gap)
                doors.append(openings[-1])
        space.fix(wall_face(paint, length + THICKNESS, cell.height, holes, reveal), wall)
    joinery.fit_openings(space, cell, openings)
    for door in doors:
        joinery.fit_door(space, door, door.pose.moved(z=reveal))
