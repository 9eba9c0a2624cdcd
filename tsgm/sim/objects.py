"""The objects and rooms of a scene, as the NAME.objects.json beside it lists them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import JSON_BYTES, check_file


@dataclass(frozen=True)
class SceneObject:
    id: int
    """As in `Views.instances`."""
    category: str
    box: np.ndarray | None = None
    """(2, 3) metres: the lowest and the highest corner of its world-aligned box."""


@dataclass(frozen=True)
class Room:
    name: str
    floor_y: float
    polygon: np.ndarray
    """(N, 2) x and z of the corners of its floor, in metres."""

    @cached_property
    def outline(self) -> shapely.Polygon:
        return shapely.Polygon(self.polygon)


def read_objects(path: Path) -> list[SceneObject]:
    """None at all if there is no such file."""
    form = (
        "with a list of `objects`, each with an id and a category, and with a `center` and a `size` of three numbers "
        "if it has a box"
    )
    objects = _read(path, lambda document: list(map(_object, document["objects"])), form)
    require(len({one.id for one in objects}) == len(objects), f"{path} gives two objects one id: number them apart")
    return objects


def read_rooms(path: Path) -> list[Room]:
    """None at all if there is no such file, or if it lists none."""
    form = "whose `rooms` each have a `name`, a `floor_y` and a `polygon` of three or more [x, z] corners"
    return _read(path, lambda document: list(map(_room, document.get("rooms", ()))), form)


def rooms_at(rooms: Sequence[Room], positions: np.ndarray, height: float = 0.6) -> np.ndarray:
    """(N,) the index of the last room in which each of (N, 3) lies, up to `height` above its floor; -1 for none."""
    x, y, z = positions.T
    rises = y - np.array([room.floor_y for room in rooms])[:, None]
    inside = shapely.contains_xy(np.array([room.outline for room in rooms], object)[:, None], x, z)
    return np.where(inside & (rises > -0.6) & (rises < height), np.arange(len(rooms))[:, None], -1).max(0, initial=-1)


def _read(path: Path, parse: Callable[[Any], list], form: str) -> list:
    if not path.is_file():
        return []
    check_file(path, JSON_BYTES)
    try:
        return parse(json.loads(path.read_bytes()))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise TsgmError(f"{path} must be JSON {form} ({type(error).__name__}: {error})") from error


def _room(entry: dict) -> Room:
    room = Room(str(entry["name"]), float(entry["floor_y"]), np.array(entry["polygon"], float))
    is_outline = room.polygon.shape[1:] == (2,) and len(room.polygon) > 2
    require(is_outline and np.isfinite(room.polygon + room.floor_y).all(), f"the room {room.name} has no such outline")
    return room


def _object(entry: dict) -> SceneObject:
    number, category = int(entry["id"]), entry["category"]
    require(isinstance(category, str), f"object {number} has the category {category!r}")
    if "center" not in entry and "size" not in entry:
        return SceneObject(number, category)
    center, size = np.array([entry["center"], entry["size"]], float).reshape(2, 3)
    require(np.isfinite([center, size]).all() and (size >= 0).all(), f"object {number} has no sound box")
    return SceneObject(number, category, np.array([center - size / 2, center + size / 2]))
