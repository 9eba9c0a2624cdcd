"""The objects of a scene, as the NAME.objects.json beside it lists them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tsgm.core.errors import TsgmError, require


@dataclass(frozen=True)
class SceneObject:
    id: int
    """As in `Views.instances`."""
    category: str
    box: np.ndarray | None = None
    """(2, 3) metres: the lowest and the highest corner of its world-aligned box."""


def read_objects(path: Path) -> list[SceneObject]:
    """None at all if there is no such file."""
    if not path.is_file():
        return []
    try:
        objects = [_object(entry) for entry in json.loads(path.read_bytes())["objects"]]
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise TsgmError(
            f"{path} must be JSON with a list of `objects`, each with an id and a category, and with a `center` and a "
            f"`size` of three numbers if it has a box ({type(error).__name__}: {error})"
        ) from error
    require(len({one.id for one in objects}) == len(objects), f"{path} gives two objects one id: number them apart")
    return objects


def _object(entry: dict) -> SceneObject:
    number, category = int(entry["id"]), entry["category"]
    require(isinstance(category, str), f"object {number} has the category {category!r}")
    if "center" not in entry and "size" not in entry:
        return SceneObject(number, category)
    center, size = np.array([entry["center"], entry["size"]], float).reshape(2, 3)
    require(np.isfinite([center, size]).all() and (size >= 0).all(), f"object {number} has the size {entry['size']}")
    return SceneObject(number, category, np.array([center - size / 2, center + size / 2]))
