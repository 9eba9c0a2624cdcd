"""A room full of tables with chairs shoulder to shoulder, in which to compare ways of selecting detections."""

from cmath import rect
from math import tau

import numpy as np
import shapely

from tsgm.houses.furnishing import Furnisher
from tsgm.houses.furniture import seating, tables
from tsgm.houses.house import House, Room, add_placed
from tsgm.houses.light import Lighting, RoomLight
from tsgm.houses.model import Model, Pose, about, divide
from tsgm.houses.shell import sheet, wall_face
from tsgm.houses.space import Placed, Space
from tsgm.houses.style import Style

KIND = "dining_room"


def generate_crowded_room(seed: int) -> House:
    """One room with no doors. The same seed always gives the same room."""
    house, style = House(f"crowd_{seed}"), Style(seed)
    floor = shapely.box(0, 0, style.between(5.5, 8), style.between(5.5, 7))
    space = Space(style, floor, style.between(2.4, 3.2))
    space.fix(sheet("floor", style.floor(KIND), floor, 0.6, up=True), Pose())
    space.fix(sheet("ceiling", style.ceiling, floor, 1.2, up=False), Pose(y=space.height))
    for wall in space.walls:
        space.fix(wall_face(style.wall(KIND), wall.length, space.height, [], 0.05), wall.pose)
    for _ in range(style.whole(2, 3)):
        if table := space.in_the_open(tables.dining_table(style), margin=1.6):
            _seat(space, table, seating.chair(style))
    Furnisher(style).fill(space, KIND, ceiling=True)
    light = RoomLight(Lighting.thrown(style), space)
    for placed in space.placed:
        add_placed(house, placed, 0.0, light)
    house.rooms.append(Room(KIND, 0.0, np.array(floor.exterior.coords[:-1])))
    return house


def _seat(space: Space, table: Placed, chair: Model) -> None:
    """As many alike chairs as fit round the table."""
    style, width, depth, elbow_room = space.style, table.model.width, table.model.depth, chair.width + 0.07
    if width < depth + 0.1:
        count, centre = int(tau * width / 2 / elbow_room), table.pose.moved(z=depth / 2)
        edges = [centre.moved(turn=rect(1, tau * seat / count)).moved(z=-depth / 2 - 0.1) for seat in range(count)]
    else:
        places = [sum(x) / 2 for x in divide(about(width), int(width / elbow_room))]
        edges = [table.pose.moved(x, z, turn) for x in places for z, turn in ((0, 1), (depth, -1))]
        edges += [table.pose.moved(side * (width / 2 + 0.1), depth / 2, side * 1j) for side in (-1, 1)]
    for edge in edges:
        pose = edge.moved(z=style.between(-0.05, 0.1) - chair.depth, turn=rect(1, style.between(-0.08, 0.08)))
        space.put(chair, pose, touching=table)
