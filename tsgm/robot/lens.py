"""Resample a robot's pictures to the rig that an agent was trained on. Directions are (x ahead, y left, z up)."""

import math
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from tsgm.core.errors import require
from tsgm.core.rig import Rig
from tsgm.robot.config import Camera, within
from tsgm.robot.pictures import STITCH, has_open_ends, is_two_fisheyes, read_white

MOST_SAMPLES = 4
"""Along each side of a rig's pixel. The work of resampling does not grow with the picture beyond that."""
LEAST_ROUND, LEAST_SEEN = 0.95, 0.5
"""The shares of the rig's horizon, and of its pixels, that a camera must see."""
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Trace:
    """Where each of some directions falls in a picture."""

    x: np.ndarray
    y: np.ndarray
    stretch: np.ndarray
    """Metres along the direction for each metre that a depth picture holds."""
    inside: np.ndarray
    """Whether the camera looks that way at all."""
    clear: np.ndarray
    """And is not looking at the robot."""

    def ranges(self, depth: np.ndarray) -> np.ndarray:
        """Metres along each direction: NaN for no reading, and the infinities as in REP 117."""
        readings = depth[self.y.round().astype(int), self.x.round().astype(int) % depth.shape[1]]
        metres = readings * (self.stretch if depth.dtype.kind == "f" else self.stretch / 1000)
        return np.where(self.clear & ((readings > 0) | np.isneginf(readings)), metres, np.nan)


class Lens:
    """One camera, seen as a rig. `group` names its settings in messages."""

    _is_trusted = False

    def __init__(self, camera: Camera, rig: Rig, group: str = "camera") -> None:
        self.camera, self.rig, self.group = camera, rig, group
        self._checked: set[Shape] = set()

    def colour(self, rgb: np.ndarray, name: object) -> np.ndarray:
        """Any (rows, columns, 3) uint8 -> the rig's. What is hidden takes the colour of the nearest that is not."""
        shape = rgb.shape[:2]
        camera = described(self.camera, self.rig, shape)
        if shape not in self._checked:
            self._check(camera, rgb, name)
            self._checked.add(shape)
        samples, nearest = _sampling(camera, self.rig, shape)
        fine = cv2.remap(rgb, samples.x, samples.y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return cv2.resize(fine, self.rig.shape[::-1], interpolation=cv2.INTER_AREA)[nearest]

    def depth(self, depth: np.ndarray) -> np.ndarray:
        """Range if equirectangular, or depth along each pinhole's axis -> the rig's, with 0 for no reading."""
        pixels = _pixels(described(self.camera, self.rig, depth.shape), self.rig, depth.shape)
        metres = pixels.ranges(depth) / np.linalg.norm(_rays(self.rig, 1), axis=2)
        return np.where(np.isfinite(metres), metres, 0).astype(np.float32)

    def _check(self, camera: Camera, rgb: np.ndarray, name: object) -> None:
        rows, columns = rgb.shape[:2]
        if not camera.yaws and camera.vfov is None:
            cure = f"If it does go all the way round, set {self.group}.vfov to its degrees from top to bottom"
            require(
                abs(columns / rows - 2) <= 0.1,
                f"{name} is {columns}x{rows}, and so not an equirectangular 360° picture, whose shape is 2:1. The "
                f"agent was trained on panoramas and cannot use a narrow camera. {cure}; for a ring of pinhole "
                f"cameras, set {self.group}.yaws and {self.group}.hfov",
            )
            require(not is_two_fisheyes(rgb), f"{name} shows two fisheye circles: {STITCH}")
            # Only a camera's first picture is judged so, since one odd frame must not end a run.
            require(
                self._is_trusted or not has_open_ends(rgb),
                f"{name} is narrow, as its left and right edges do not meet, and the agent needs 360°. {cure}",
            )
            self._is_trusted = self.group != "goal"
        pixels, span = _pixels(camera, self.rig, (rows, columns)), self.rig.hfov * len(self.rig.yaws)
        around = pixels.inside[self.rig.height // 2].mean()
        require(
            around >= LEAST_ROUND,
            f"{name} is too narrow: it covers {around * span:.0f}° of the {span:.0f}° that the agent was trained on. "
            f"Add cameras, or check {self.group}.yaws and {self.group}.hfov",
        )
        require(
            pixels.clear.mean() >= LEAST_SEEN,
            f"{name} shows only {pixels.clear.mean():.0%} of the view that the agent was trained on: use a camera that "
            f"sees further up and down, or hide less with {self.group}.mast and {self.group}.mask (white hides)",
        )


def described(camera: Camera, rig: Rig, shape: Shape) -> Camera:
    """A picture of just the rig's shape, such as the simulator renders, is the rig's unless settings say otherwise."""
    is_own = shape == rig.shape and not camera.yaws and camera.vfov is None
    return replace(camera, yaws=rig.yaws, hfov=rig.hfov) if is_own else camera


def trace(camera: Camera, shape: Shape, directions: np.ndarray) -> Trace:
    """`directions` is (..., 3), of any length, in the robot's frame. A ring's images lie side by side."""
    rows, columns = shape
    mount = Rotation.from_euler("ZYX", [camera.yaw, -camera.pitch, camera.roll], degrees=True).as_matrix()
    ahead, left, up = np.moveaxis(directions @ mount, -1, 0)
    level = ahead + 1j * left
    if camera.yaws and camera.hfov:
        width, turned = columns / len(camera.yaws), level[..., None] * np.exp(-1j * np.radians(camera.yaws))
        best = turned.real.argmax(-1)
        level = np.take_along_axis(turned, best[..., None], -1)[..., 0]
        focal_length, axial = width / 2 / math.tan(math.radians(camera.hfov) / 2), np.maximum(level.real, 1e-6)
        across, y = width / 2 - focal_length * level.imag / axial, camera.horizon * rows - focal_length * up / axial
        inside = (np.abs(across - width / 2) <= width / 2 + 0.01) & (level.real > 0)
        x, stretch = best * width + across.clip(0.5, width - 0.5), np.linalg.norm(directions, axis=-1) / axial
    else:
        x = (0.5 - np.angle(level) / math.tau) * columns
        y = (camera.horizon - np.arctan2(up, np.abs(level)) / math.radians(camera.vfov or 180)) * rows
        inside, stretch = np.ones(x.shape, bool), np.ones(x.shape)
    inside &= (y >= 0) & (y <= rows)
    y = y.clip(0.5, rows - 0.5)
    hidden = within(camera.mast, np.arctan2(directions[..., 1], directions[..., 0]))
    if camera.mask:
        mask = _mask(camera.mask)
        hidden |= mask[(y * len(mask) / rows).astype(int), (x * mask.shape[1] / columns).astype(int) % mask.shape[1]]
    return Trace((x - 0.5).astype(np.float32), (y - 0.5).astype(np.float32), stretch, inside, inside & ~hidden)


@cache
def _mask(path: str) -> np.ndarray:
    return read_white(Path(path))


@cache
def _rays(rig: Rig, samples: int) -> np.ndarray:
    """(rows, columns, 3) for the rig with each pixel split `samples` ways a side, each 1 m deep along its axis."""
    rig = replace(rig, width=rig.width * samples, height=rig.height * samples)
    level = rig.column_stretch() * np.exp(1j * rig.column_bearings())
    return np.stack(np.broadcast_arrays(level.real, level.imag, rig.row_slopes()[:, None]), -1)


@lru_cache(8)
def _pixels(camera: Camera, rig: Rig, shape: Shape) -> Trace:
    return trace(camera, shape, _rays(rig, 1))


@lru_cache(8)
def _sampling(camera: Camera, rig: Rig, shape: Shape) -> tuple[Trace, tuple[np.ndarray, ...]]:
    """The samples to average for each of the rig's pixels, and the index of the nearest pixel that has all its own."""
    count = int(np.clip(round(shape[1] / rig.shape[1]), 1, MOST_SAMPLES))
    samples = trace(camera, shape, _rays(rig, count))
    whole = samples.clear.reshape(rig.height, count, -1, count).all((1, 3))
    return samples, tuple(distance_transform_edt(~whole, return_distances=False, return_indices=True))
