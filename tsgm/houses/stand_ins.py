"""Our furniture, stretched to fill the boxes of ProcTHOR's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import log

import shapely

from tsgm.houses.furnishing import Maker
from tsgm.houses.furniture import bathroom, decor, kitchen, seating, storage, tables
from tsgm.houses.model import Model, Point, Pose, about, divide
from tsgm.houses.procthor_files import Item
from tsgm.houses.space import Placed
from tsgm.houses.style import Style

MAKERS: dict[str, Maker] = {
    "ArmChair": seating.armchair,
    "Bed": seating.bed,
    "Chair": seating.chair,
    "CoffeeTable": tables.coffee_table,
    "Desk": tables.desk,
    "DeskLamp": decor.table_lamp,
    "DiningTable": tables.dining_table,
    "Dresser": storage.dresser,
    "FloorLamp": decor.floor_lamp,
    "Fridge": kitchen.refrigerator,
    "HousePlant": decor.plant,
    "Microwave": kitchen.microwave,
    "Painting": decor.picture,
    "ShelvingUnit": storage.bookcase,
    "SideTable": tables.side_table,
    "Sink": bathroom.washbasin,
    "Sofa": seating.couch,
    "Stool": seating.stool,
    "TVStand": storage.tv_stand,
    "Television": decor.tv,
    "Toilet": bathroom.toilet,
    **dict.fromkeys(("ClothesDryer", "WashingMachine"), kitchen.washing_machine),
    **dict.fromkeys(("DogBed", "Footstool", "Ottoman"), seating.pouffe),
    **dict.fromkeys(("Box", "Cart", "GarbageBag", "GarbageCan", "LaundryHamper", "Safe"), decor.floor_clutter),
    **dict.fromkeys(("Bottle", "Kettle", "RoomDecor", "Statue", "TableTopDecor", "Vase", "WineBottle"), decor.ornament),
}
"""By ProcTHOR's object type. The other types are small things, and are left out."""
TRIES = 6
"""Pieces made, of which the one that needs the least stretching is used."""
HUNG = 1.15
"""Metres. A television that is higher than this hangs on the wall."""
UNIT = 0.6
"""Metres: the depth and the usual width of a kitchen unit."""


class Stock:
    """One house's pieces. An asset that comes twice looks the same twice."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._made: dict[tuple[str, Point, bool], Model] = {}

    def stand_in(self, item: Item, room: shapely.Polygon) -> list[Placed]:
        if item.kind == "CounterTop":
            return list(self._counter(item, room))
        if item.kind not in MAKERS:
            return []
        size, pose, maker = item.size, item.pose, MAKERS[item.kind]
        if item.kind == "Television" and pose.y > HUNG:
            maker = partial(decor.tv, on_foot=False)
        if item.kind == "Sink":  # Some are only a basin, and ours all have a support.
            size, pose = (size[0], size[1] + pose.y, size[2]), replace(pose, y=0)
        if (key := (item.asset, size, pose.y > HUNG)) not in self._made:
            models = (maker(self._style) for _ in range(TRIES))
            self._made[key] = min(models, key=lambda model: _strain(model, size)).stretched(size)
        return [Placed(self._made[key], pose)]

    def _counter(self, item: Item, room: shapely.Polygon) -> Iterator[Placed]:
        """A row of units at the back. The box of an L or a C also holds floor, between arms along its sides."""
        style, (width, height, depth), paint = self._style, item.size, self._style.wood()
        sides = [item.pose.moved(side * width / 2, (depth + UNIT) / 2, side * 1j) for side in (-1, 1)]
        sides.sort(key=lambda pose: room.exterior.distance(shapely.Point(pose.at.real, pose.at.imag)))
        arms = sides[: 2 if "_C_" in item.asset else "_L_" in item.asset]
        rows: list[tuple[Pose, float]] = [(item.pose, width), *((arm, depth - UNIT) for arm in arms)]
        for pose, length in rows:
            for left, right in divide(about(length), max(1, round(length / UNIT))):
                unit = kitchen.base_unit(style, paint, right - left)
                size = right - left, height, UNIT if arms else depth
                yield Placed(unit.stretched(size), pose.moved((left + right) / 2))


def _strain(model: Model, size: Point) -> float:
    return sum(abs(log((wanted + 0.01) / (high - low))) for wanted, (low, high) in zip(size, model.bounds, strict=True))
