"""The frames of a folder or a video. `bags` reads the third kind of recording."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from tsgm.core.errors import TsgmError, require
from tsgm.core.progress import console
from tsgm.robot.config import RobotConfig
from tsgm.robot.frames import Frame, Recording
from tsgm.robot.pictures import STITCH, SUFFIXES, UNSTITCHED, read_colour, read_depth

BAGS = (".bag", ".db3", ".mcap")
_KINDS = r"depths?|rgb|colou?r|images?|frames?"


def open_recording(path: Path, robot: RobotConfig) -> Recording:
    require(path.exists(), f"there is no recording {path}: give a folder of frames, a video or a ROS bag")
    require(path.suffix.lower() not in UNSTITCHED, f"{path} is a camera's raw file: {STITCH}")
    if path.suffix.lower() in BAGS or ((path / "metadata.yaml").is_file() and any(map(_is_bag, path.iterdir()))):
        from tsgm.robot.bags import open_bag

        return open_bag(path, robot)
    return _folder(path) if path.is_dir() else _video(path)


def pictures_in(folder: Path) -> list[Path]:
    """The colour frames of a folder, or else of its rgb/, color/, images/ or frames/, with 2 before 10."""
    for place in (folder, *(one for one in _entries(folder) if one.is_dir() and not _is_depth(one))):
        if place == folder or re.fullmatch(_KINDS, place.name.lower()):
            found = [one for one in _entries(place) if one.suffix.lower() in SUFFIXES and not _is_depth(one)]
            # A goal or a mask is often kept with the frames.
            if found := [one for one in found if not one.stem.lower().startswith(("goal", "mask"))]:
                return found
    raise TsgmError(f"there are no frames in {folder}: give a folder of {', '.join(SUFFIXES)} files")


def _folder(folder: Path) -> Recording:
    colours = pictures_in(folder)
    entries = filter(_is_depth, [*_entries(folder), *_entries(colours[0].parent)])
    files = [file for one in entries for file in (_entries(one) if one.is_dir() else [one])]
    depths = {_key(file): file for file in files if file.suffix.lower() in (*SUFFIXES, ".npy")}
    if depths and (lacking := [one for one in colours if _key(one) not in depths]):
        console.print(f"No depth file is named like {len(lacking)} of the frames, such as {lacking[0].name}.")
    frames = (Frame(str(one), partial(_read_files, one, depths.get(_key(one)))) for one in colours)
    return Recording(len(colours), frames)


def _video(path: Path) -> Recording:
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    require(video.isOpened(), f"cannot read {path} as a video: give a whole video, a folder of frames or a ROS bag")
    expected = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 1)

    def frames() -> Iterator[Frame]:
        for number in count():
            is_read, bgr = video.read()
            if not is_read:
                break
            yield Frame(f"{path}#{number}", partial(_from_bgr, bgr), time=video.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        if number < 0.95 * expected - 1:  # Some containers only estimate their length.
            console.print(f"{path} ends after {number} of its {expected} frames: it may have been cut short.")

    return Recording(expected, frames())


def _read_files(colour: Path, depth: Path | None) -> tuple[np.ndarray, np.ndarray | None]:
    return read_colour(colour), None if depth is None else read_depth(depth)


def _from_bgr(bgr: np.ndarray) -> tuple[np.ndarray, None]:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), None


def _entries(folder: Path) -> list[Path]:
    return sorted((one for one in folder.iterdir() if not one.name.startswith(".")), key=_natural)


def _natural(path: Path) -> list[str | Decimal]:
    """A number may be seconds with a fraction."""
    parts = re.split(r"(\d+(?:\.\d+$)?)", path.stem.lower())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


def _key(path: Path) -> tuple[str | int, ...]:
    """The same for a frame and its depth."""
    words = re.findall(r"\d+|[^\W\d_]+", re.sub(_KINDS, "", path.stem.lower()))
    return tuple(int(word) if word.isdecimal() else word for word in words)


def _is_depth(path: Path) -> bool:
    return "depth" in path.name.lower() or path.suffix.lower() == ".npy"


def _is_bag(path: Path) -> bool:
    return any(suffix in BAGS for suffix in path.suffixes)
