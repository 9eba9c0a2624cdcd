"""From a seed to a furnished, lit house."""

from dataclasses import dataclass, field

import numpy as np

from tsgm.core.errors import require
from tsgm.houses.fittings import Joinery
from tsgm.houses.furnishing import Furnisher
from tsgm.houses.light import Lighting, RoomLight
from tsgm.houses.openings import Opening, cut_doorways, cut_windows
from tsgm.houses.plan import ROOM_COUNT, Plan, draw_plan
from tsgm.houses.shell import build_shell, facade
from tsgm.houses.space import Placed, Space
from tsgm.houses.style import Style
from tsgm.sim.mesh import Part
from tsgm.sim.objects import Room


@dataclass(frozen=True)
class HouseObject:
    id: int
    """From 1; the `instance` of its parts."""
    name: str
    category: str
    """One of `CATEGORIES`, or "other"."""
    center: tuple[float, ...]
    size: tuple[float, ...]
    """With `center`, its world-aligned box in metres."""


@dataclass(frozen=True)
class House:
    name: str
    """Of its files."""
    parts: list[Part] = field(default_factory=list)
    objects: list[HouseObject] = field(default_factory=list)
    rooms: list[Room] = field(default_factory=list)

    @property
    def triangles(self) -> np.ndarray:
        """(F, 3, 3) metres."""
        return np.concatenate([part.vertices[part.faces] for part in self.parts])


def generate_house(seed: int, rooms: int | None = None) -> House:
    """The same seed always gives the same house. `rooms` asks for exactly that many."""
    require(rooms is None or 7 <= rooms <= 20, f"rooms must be from 7 to 20, not {rooms}")
    require(seed >= 0, f"a house's seed must be 0 or more, not {seed}")
    house, style = House(f"house_{seed}"), Style(seed)
    plan, doorways = _connected_plan(style, rooms)
    lighting, joinery, furnisher = Lighting.thrown(style), Joinery(style, plan.wall_thickness), Furnisher(style)
    roofed, skirting = style.chance(0.85), style.pick((0, style.between(0.07, 0.16)))
    for cells in plan.storeys:
        openings = doorways + cut_windows(style, plan, cells)
        ceiling = roofed or cells is not plan.storeys[-1]
        for cell in cells:
            space = Space(style, plan.inside(cell), cell.height)
            own = [opening for opening in openings if cell in opening.cells]
            build_shell(space, plan, cell, own, ceiling=ceiling, skirting=skirting)
            joinery.fit_openings(space, cell, own)
            furnisher.furnish(space, cell.kind)
            joinery.hang_doors(space, cell, own)
            furnisher.fill(space, cell.kind, ceiling)
            light = RoomLight(lighting, space)
            for placed in space.placed:
                add_placed(house, placed, cell.floor_y, light)
            house.rooms.append(Room(cell.kind, cell.floor_y, np.array(space.floor.exterior.coords[:-1])))
        add_placed(house, facade(style, plan, cells), 0.0, None)
    return house


def _connected_plan(style: Style, rooms: int | None) -> tuple[Plan, list[Opening]]:
    # Size and storeys are settled first, so that redrawing does not favour the plans that are easy to draw.
    two_storeys = style.chance(0.2)
    room_count = rooms or style.whole(7 if two_storeys else ROOM_COUNT[0], ROOM_COUNT[1])
    while True:
        if plan := draw_plan(style, two_storeys, room_count):
            storeys = [cut_doorways(style, plan, cells) for cells in plan.storeys]
            if all(storeys) and rooms in (None, sum(map(len, plan.storeys))):
                return plan, [doorway for doorways in storeys for doorway in doorways or ()]


def add_placed(house: House, placed: Placed, floor_y: float, light: RoomLight | None) -> None:
    model, pose = placed.model, placed.pose
    instance = len(house.objects) + 1 if model.category else 0
    name = f"{model.category}_{instance}" if instance else model.name
    for surface in model.surfaces:
        points, colours = pose.apply(surface.vertices), surface.colours
        if light and not surface.glows:
            colours = np.clip(colours * light.at(points, pose.rotate(surface.normals), model.name), 0, 1)
        vertices = (points + np.array([0, floor_y, 0])).astype(np.float32)
        uv = None if surface.uv is None else surface.uv.astype(np.float32)
        house.parts.append(
            Part(name, vertices, surface.faces, colours.astype(np.float32), uv, surface.texture, instance)
        )
    if instance:
        corners = np.concatenate([part.vertices for part in house.parts[-len(model.surfaces) :]]).astype(float)
        low, high = corners.min(axis=0), corners.max(axis=0)
        center, size = (tuple(vector.round(3).tolist()) for vector in ((low + high) / 2, high - low))
        house.objects.append(HouseObject(instance, model.name, model.category, center, size))
