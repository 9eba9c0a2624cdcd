"""The loose things of an episode, and how its file lists them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tsgm.core.errors import TsgmError, require
from tsgm.tasks.armpointnav import TASK
from tsgm.tasks.armpointnav.arm import YAW, hand_of, in_scene, offset_between
from tsgm.tasks.episode_records import checked_position, is_finite
from tsgm.tasks.episodes import Episode

VERSION = 1
KINDS = {
    "carton": ((0.03, 0.06, 0.03), (0.95, 0.95, 0.85)),
    "tin": ((0.03, 0.045, 0.03), (0.85, 0.15, 0.1)),
    "book": ((0.035, 0.055, 0.02), (0.15, 0.3, 0.8)),
    "sponge": ((0.035, 0.03, 0.025), (0.95, 0.8, 0.1)),
    "packet": ((0.025, 0.05, 0.025), (0.15, 0.65, 0.25)),
}
"""Each is a box: half its size in metres, and its colour. An episode has at most one of each."""
HALVES = np.array([halves for halves, _ in KINDS.values()])
RADII = np.linalg.norm(HALVES, axis=1)
ABSENT = np.array([(number, -500, 0, 1, 0, 0, 0) for number in range(len(KINDS))], float)
"""(KINDS, 7) poses of items that are not there. A pose is the middle, and a quaternion with w first, as in MuJoCo."""


class Grip(NamedTuple):
    """A held item keeps its offset from the hand, and turns with the base."""

    item: int
    offset: np.ndarray
    rotation: np.ndarray
    """The item's, were the base's yaw 0."""

    @classmethod
    def of(cls, item: int, pose: np.ndarray, posture: np.ndarray) -> "Grip":
        return cls(item, offset_between(hand_of(posture), pose[:3], posture[YAW]), turned(pose[3:], -posture[YAW]))

    def poses(self, postures: np.ndarray) -> np.ndarray:
        yaws = postures[..., YAW]
        return np.concatenate([hand_of(postures) + in_scene(self.offset, yaws), turned(self.rotation, yaws)], -1)


def turned(quaternion: np.ndarray, yaws: np.ndarray | float) -> np.ndarray:
    """(..., 4): one quaternion after each of those turns about the vertical."""
    (w, x, y, z), half = quaternion, np.asarray(yaws)[..., None] / 2
    return np.cos(half) * quaternion + np.sin(half) * (-y, z, w, -x)


def upright(position: np.ndarray, yaw: float) -> np.ndarray:
    return np.concatenate([position, turned(ABSENT[0, 3:], yaw)])


def listed(poses: Mapping[int, np.ndarray]) -> dict[str, Any]:
    """An episode's details, from upright poses by item. The first is the one to carry."""
    items = [
        {"kind": list(KINDS)[item], "position": pose[:3].tolist(), "yaw": 2 * math.atan2(pose[5], pose[3])}
        for item, pose in poses.items()
    ]
    return {"task": TASK, "version": VERSION, "items": items}


def items_of(episode: Episode) -> dict[int, np.ndarray]:
    """The inverse of `listed`."""
    require(episode.task == TASK, f"{episode} is for {episode.task}: make some with --task {TASK}")
    version, entries = episode.details.get("version"), episode.details.get("items")
    require(version == VERSION, f"{episode} has details of version {version!r}, not {VERSION}: upgrade tsgm")
    poses: dict[int, np.ndarray] = {}
    try:
        if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
            raise TsgmError("items must be a list of objects, each with a kind, a position and a yaw")
        for entry in entries:
            kind, yaw = entry.get("kind"), entry.get("yaw", 0)
            require(kind in list(KINDS), f"an item's kind must be one of {', '.join(KINDS)}, not {kind!r}")
            require((item := list(KINDS).index(kind)) not in poses, f"it lists more than one {kind}")
            require(is_finite(yaw), f"the {kind}'s yaw must be radians, not {yaw!r}")
            poses[item] = upright(np.array(checked_position(entry.get("position"), f"the {kind}'s position")), yaw)
    except TsgmError as error:
        raise TsgmError(f"{episode}: {error}. Correct or remove that episode") from error
    return poses
