"""Render a rig's images on the CPU, sharing the rows of tiles among threads."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np

from tsgm.core.kernels import device, kernel
from tsgm.core.rig import Rig
from tsgm.sim.addresses import Placed
from tsgm.sim.embedded.scene import Scene, scene_at
from tsgm.sim.embedded.shading import interpolate, shade
from tsgm.sim.embedded.tile import LANES, SIDE, TILE, camera_of
from tsgm.sim.embedded.tree import aligned
from tsgm.sim.embedded.vectors import HALF, ONE
from tsgm.sim.embedded.visibility import FAR, PENDING, trace

Images = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Colour, depth and instance ids."""


def render(scenes: Sequence[Placed], poses: np.ndarray, rig: Rig, colour: bool = True) -> Images:
    """One view of each of N placed `Scene`s. `poses` is (N, 7) float32: a position and a unit xyzw quaternion."""
    shape = (len(poses), *rig.shape)
    images = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    tables = np.array([scene.table for scene in scenes], np.int64).reshape(-1, len(Scene._fields), 3)
    most_leaves = tables[:, Scene._fields.index("leaves"), 1].max(initial=0)
    pool, workers = _pool(os.getpid()), numba.get_num_threads()

    def work(worker: int) -> None:
        # What is stacked are separate subtrees, so there are never more than there are leaves.
        scratch = aligned(1, TILE), np.empty(most_leaves, PENDING)
        _render_bands(worker, workers, tables, poses, *optics(rig), bool(colour), *scratch, images)

    others = [pool.submit(work, worker) for worker in range(1, workers)]
    work(0)
    for other in others:
        other.result()
    return images


def optics(rig: Rig) -> tuple[np.ndarray, np.float32, np.float32]:
    """The cameras' yaws in radians, their elevation, and the step from one pixel's ray to the next."""
    return np.radians(rig.yaws, dtype=np.float32), np.float32(rig.elevation), np.float32(1 / rig.focal_length)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Plain threads: unlike numba's parallel loops they survive a fork, and share no OpenMP runtime with torch."""
    pool = ThreadPoolExecutor(os.cpu_count(), f"tsgm-render-{process}")
    # The first call sets OpenMP's thread count for the calling thread, which would override torch.set_num_threads.
    pool.submit(numba.get_num_threads).result()
    return pool


@kernel
def _render_bands(
    worker: int,
    workers: int,
    tables: np.ndarray,
    poses: np.ndarray,
    yaws: np.ndarray,
    elevation: float,
    pixel_size: float,
    colour: bool,
    tiles: np.ndarray,
    stack: np.ndarray,
    images: Images,
) -> None:
    """Render one worker's share of the bands, a band being one row of tiles across all of a view's cameras."""
    tile, height, width = tiles[0], images[1].shape[1], images[1].shape[2] // len(yaws)
    down, across = -(-height // SIDE), -(-width // SIDE)
    for band in range(worker, len(poses) * down, workers):
        view, top = band // down, band % down * SIDE
        nodes, leaves, surfaces, levels, texels = scene_at(tables[view])
        tile.rows = min(SIDE, height - top)
        for strip in range(len(yaws)):
            camera = camera_of(poses[view], yaws[strip], elevation)
            for step in range(across):
                left = step * width // across
                tile.columns = (step + 1) * width // across - left
                _aim(tile, np.float32(top - height / 2), np.float32(left - width / 2), pixel_size)
                trace(tile, camera, pixel_size, nodes, leaves, stack)
                if colour:
                    interpolate(tile, camera, pixel_size, leaves, surfaces, levels)
                    shade(tile, surfaces, levels, texels)
                _write(tile, (view, top, strip * width + left), surfaces, images)


@device
def _aim(tile: np.record, top: float, left: float, pixel_size: float) -> None:
    """Start a tile whose corner is `top` and `left` pixels from the image's centre. Spare lanes repeat its rim."""
    last_row, last_column = np.float32(tile.rows - 1), np.float32(tile.columns - 1)
    for lane in range(LANES):
        tile.x[lane] = (left + HALF + min(np.float32(np.int32(lane % SIDE)), last_column)) * pixel_size
        tile.y[lane] = (top + HALF + min(np.float32(np.int32(lane // SIDE)), last_row)) * pixel_size
        tile.inverse_depth[lane], tile.slot[lane], tile.painted[lane] = ONE / FAR, -1, -1


@device
def _write(tile: np.record, start: tuple[int, int, int], surfaces: np.ndarray, images: Images) -> None:
    """Copy the pixels that see something into the images, from `start`: a view, a row and a column."""
    view, top, left = start
    for row in range(tile.rows):
        rgb, depth = images[0][view, top + row, left:], images[1][view, top + row, left:]
        instances = images[2][view, top + row, left:]
        for column in range(tile.columns):
            lane = row * SIDE + column
            if tile.slot[lane] >= 0:
                for channel in range(3):
                    rgb[column, channel] = tile.colour[channel, lane]
                depth[column], instances[column] = ONE / tile.inverse_depth[lane], surfaces[tile.slot[lane]].instance
