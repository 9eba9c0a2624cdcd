"""ProcTHOR's house files (schema 1.0.0) and its asset database, read into our frame.

Unity's frame is left-handed, so z changes sign. Points of the plan are `x + 1j * z`, as in `tsgm.houses.model`.
"""

import gzip
import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from shapely import Polygon, contains_xy, union_all

from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import JSON_BYTES, check_file
from tsgm.houses.model import Point, Pose, Span

ASSETS = "asset-database.json"
SUFFIXES = (".json", ".jsonl", ".jsonl.gz")
ROOM_KINDS = {"Bedroom": "bedroom", "Bathroom": "bathroom", "Kitchen": "kitchen", "LivingRoom": "living_room"}
LARGEST = 1000.0
"""Metres. No coordinate of a house is further out."""
_MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, ZeroDivisionError)
_UNREADABLE = (ValueError, EOFError, gzip.BadGzipFile, zlib.error)

Assets = dict[str, tuple[str, Point]]
"""By asset id: its object type, and its width, height and depth in metres."""


@dataclass(frozen=True)
class Item:
    kind: str
    """ProcTHOR's object type."""
    asset: str
    size: Point
    pose: Pose
    """The middle of the lower back edge of its box, as for a `Model`."""


@dataclass(frozen=True)
class Gap:
    kind: Literal["door", "arch", "closed", "window"]
    middle: complex
    width: float
    heights: Span


@dataclass(frozen=True)
class Side:
    """A wall, with its room towards `1j * (end - start)`."""

    start: complex
    end: complex
    gaps: list[Gap]


@dataclass(frozen=True)
class Chamber:
    kind: str
    outline: Polygon
    sides: list[Side]
    """Where it opens wholly into another room there is none."""


@dataclass(frozen=True)
class Layout:
    name: str
    height: float
    chambers: list[Chamber]
    items: list[Item]


def house_files(path: Path) -> list[Path]:
    require(path.exists(), f"{path} does not exist: give a ProcTHOR house file or a folder of them")
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [file for file in files if file.name.lower().endswith(SUFFIXES)]
    files = [file for file in files if not (file.name.startswith((".", ASSETS)) or ".objects." in file.name)]
    require(files, f"{path} holds no ProcTHOR house: its files must end in {', '.join(SUFFIXES)}")
    return files


def read_assets(path: Path) -> Assets:
    require(path.is_file(), f"{path} is not a file: give --assets, the {ASSETS} of github.com/allenai/procthor")
    try:
        return {
            asset["assetId"]: (kind, _numbers(asset["boundingBox"]))
            for kind, assets in json.loads(path.read_bytes()).items()
            for asset in assets
        }
    except _MALFORMED as error:
        raise TsgmError(f"{path} is not ProcTHOR's {ASSETS} ({type(error).__name__}: {error})") from error


def read_layouts(path: Path, assets: Assets) -> Iterator[Layout]:
    """The house of a .json file, or those on the lines of a .jsonl file."""
    for name, house in _documents(path):
        try:
            yield _layout(name, house, assets)
        except _MALFORMED as error:
            cause = error if isinstance(error, TsgmError) else f"{type(error).__name__}: {error}"
            raise TsgmError(f"{name} in {path} is not a ProcTHOR house of schema 1.0.0 ({cause})") from error


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    stem, suffix = path.name[: path.name.lower().rindex(".json")], path.suffix.lower()
    check_file(path, JSON_BYTES)
    try:
        if suffix == ".json":
            yield stem, json.loads(path.read_bytes())
            return
        with (gzip.open if suffix == ".gz" else open)(path, "rb") as lines:
            bounded = iter(partial(lines.readline, JSON_BYTES.most + 1), b"")
            for number, line in enumerate(filter(bytes.strip, bounded)):
                JSON_BYTES.check(len(line), path)
                yield f"{stem}_{number}", json.loads(line)
    except _UNREADABLE as error:
        raise TsgmError(f"{path} is cut short or is not JSON ({error}): copy it again") from error


def _layout(name: str, house: dict, assets: Assets) -> Layout:
    walls = {wall["id"]: wall for wall in house["walls"]}
    gaps: dict[str, list[Gap]] = {wall: [] for wall in walls}
    for group in ("doors", "windows"):
        for entry in house.get(group) or ():
            gap = _gap(entry, walls[entry["wall0"]], group == "windows")
            for wall in {entry["wall0"], entry.get("wall1")} & walls.keys():
                gaps[wall].append(gap)
    chambers = []
    for room in house["rooms"]:
        outline = Polygon([(point.real, point.imag) for point in map(_point, room["floorPolygon"])])
        require(outline.is_valid and outline.area > 0.5, f"the floor of {room['id']} is tiny or crosses itself")
        own = [wall for wall in walls.values() if wall["roomId"] == room["id"] and not wall.get("empty")]
        sides = [_side(wall, outline, gaps[wall["id"]]) for wall in own]
        chambers.append(Chamber(ROOM_KINDS.get(room["roomType"], room["roomType"].lower()), outline, sides))
    require(union_all([one.outline for one in chambers]).geom_type == "Polygon", "its rooms must all touch")
    height = max(_numbers(corner)[1] for wall in walls.values() for corner in wall["polygon"])
    return Layout(name, height, chambers, list(_items(house.get("objects") or [], assets, 0.0)))


def _side(wall: dict, outline: Polygon, gaps: list[Gap]) -> Side:
    start, end = map(_point, wall["polygon"][:2])
    beside = (start + end) / 2 + 0.01j * (end - start) / abs(end - start)
    return Side(start, end, gaps) if contains_xy(outline, beside.real, beside.imag) else Side(end, start, gaps)


def _gap(entry: dict, wall: dict, is_window: bool) -> Gap:
    """Its corners are measured along its first wall, from that wall's first corner."""
    start, end = map(_point, wall["polygon"][:2])
    (left, low, _), (right, high, _) = map(_numbers, entry["holePolygon"])
    middle, width = start + (end - start) / abs(end - start) * (left + right) / 2, abs(right - left)
    if is_window:
        return Gap("window", middle, width, (low, high))
    if entry["room0"] == entry["room1"]:
        return Gap("closed", middle, width, (0, high))
    return Gap("arch" if entry["assetId"].startswith("Doorframe") else "door", middle, width, (0, high))


def _items(entries: list[dict], assets: Assets, support: float) -> Iterator[Item]:
    """Things that lie inside another, lower than its top at `support`, are left out."""
    for entry in entries:
        require(entry["assetId"] in assets, f"the asset database lacks {entry['assetId']}")
        (kind, size), turn = assets[entry["assetId"]], math.radians(_numbers(entry["rotation"])[1])
        bottom = _numbers(entry["position"])[1] - size[1] / 2
        if bottom > support - 0.15:
            pose = Pose(_point(entry["position"]), -complex(math.cos(turn), math.sin(turn)), max(bottom, support))
            yield Item(kind, entry["assetId"], size, pose.moved(z=-size[2] / 2))
            yield from _items(entry.get("children") or [], assets, pose.y + size[1])


def _numbers(vector: dict) -> Point:
    x, y, z = (float(vector[axis]) for axis in "xyz")
    require(all(abs(number) < LARGEST for number in (x, y, z)), f"{vector} is not in metres")
    return x, y, z


def _point(vector: dict) -> complex:
    x, _, z = _numbers(vector)
    return complex(x, -z)
