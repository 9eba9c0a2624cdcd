"""The geometry of a ring of cameras, and what one depth panorama says about the space around it.

Points on the floor plane are complex, `forward + 1j * left`, in metres from the agent.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.core.errors import require
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import angle, dot, unit
from tsgm.core.rig import Rig

SECTORS = 32
"""One sector is about one noisy turn wide."""
THUMBNAIL = (16, 4 * SECTORS)
"""Rows and columns to which a panorama is reduced."""
FAR = 10.0
"""Metres. Nothing further away is told apart."""
FLOOR_ABOVE, FLOOR_BELOW = 0.08, 0.3
"""Metres by which the floor may be found away from where the rig's elevation puts it."""
HALF_WIDTH = 0.16
"""Metres. A little under the body's radius, so that a wall being followed does not read as being in the way."""


@dataclass
class Scan(Batch):
    """A depth panorama seen from above. All are (B, columns)."""

    walls: Tensor
    """Complex: the furthest surface just above the cameras, which looks over most furniture. 0 where unknown."""
    normals: Tensor
    """Complex: which way that surface faces, of length 1 where it is flat and 0 elsewhere."""
    obstacles: Tensor
    """Metres to the nearest thing that the body would hit."""


@dataclass
class Outline(Batch):
    """As much of a panorama as it takes to align it with another."""

    estimated: Tensor
    """(B,) bool: the frame came without depth, so all its distances are guesses from its colours."""
    thumbnail: Tensor
    """(B, 4, *THUMBNAIL): colours from -2 to 2, then depth."""
    scan: Scan


class Panorama(nn.Module):
    """Tables derived from a rig. A module only so that they follow the networks to their device."""

    directions: Tensor
    sector_directions: Tensor
    sector_columns: Tensor
    stretch: Tensor
    slopes: Tensor
    blocking_range: Tensor
    along_sector: Tensor
    thumbnail_rays: Tensor
    """(columns,) complex: where each of a thumbnail's pixels is on the floor plane, per metre of its depth."""
    thumbnail_slopes: Tensor

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        is_ring = np.allclose(np.diff(rig.yaws), -rig.hfov) and math.isclose(len(rig.yaws) * rig.hfov, 360)
        require(is_ring, "the agent needs a full panorama: rig.yaws must fall by rig.hfov each, through 360 degrees")
        self.rig = rig
        self.rows, self.columns = rig.shape
        self.left_edge = math.radians(rig.yaws[0] + rig.hfov / 2) % math.tau
        centres = (np.arange(SECTORS) + 0.5) / SECTORS
        sector_bearings = self.left_edge - math.tau * centres
        offsets = rig.column_bearings() - sector_bearings[:, None]
        rows, columns = (
            (2 * np.arange(few) + 1) * many // (2 * few) for few, many in zip(THUMBNAIL, rig.shape, strict=True)
        )
        tables = {
            "thumbnail_rays": (rig.column_stretch() * np.exp(1j * rig.column_bearings()))[columns].astype(np.complex64),
            "thumbnail_slopes": rig.row_slopes()[rows].astype(np.float32),
            "directions": np.exp(1j * rig.column_bearings()).astype(np.complex64),
            "sector_directions": np.exp(1j * sector_bearings).astype(np.complex64),
            "sector_columns": (centres * self.columns).astype(np.int64),
            "stretch": rig.column_stretch().astype(np.float32),
            "slopes": rig.row_slopes().astype(np.float32),
            "along_sector": np.cos(offsets).astype(np.float32),
            "blocking_range": (HALF_WIDTH * (np.cos(offsets) > 0) / (abs(np.sin(offsets)) + 1e-6)).astype(np.float32),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    def scan(self, depth: Tensor) -> Scan:
        """(B, rows, columns) metres -> the view from above."""
        furthest, nearest = depth.new_empty(2, len(depth), self.columns)
        launch(_read_columns, len(depth), depth, self.slopes, self.floor(depth), furthest, nearest)
        walls = furthest * self.stretch * self.directions
        normals = torch.empty_like(walls)
        launch(_face_walls, len(depth), walls, normals)
        return Scan(walls, normals, (nearest * self.stretch).clamp(max=FAR))

    def clearance(self, obstacles: Tensor) -> Tensor:
        """(B, columns) ranges -> (B, SECTORS) metres that the body could walk along each sector."""
        clearance = obstacles.new_empty(len(obstacles), SECTORS)
        launch(_walk_sectors, clearance.numel(), obstacles, self.blocking_range, self.along_sector, clearance)
        return clearance

    def floor(self, depth: Tensor) -> Tensor:
        """(B,) its height. It is measured, because a navmesh can float 0.2 m above the floor that the cameras see."""
        expected, lowest_row = -self.rig.elevation, depth[:, -1] * self.slopes[-1]
        plausible = (lowest_row < expected + FLOOR_ABOVE) & (lowest_row > expected - FLOOR_BELOW)
        return torch.where(plausible, lowest_row, torch.nan).nanmedian(1).values.nan_to_num(expected)


@device
def share_round(point: complex, left_edge: float) -> float:
    """How far across the panorama a point is seen, from 0 to just under 1. NaN gives 0, which is safe as an index."""
    turns = (left_edge - angle(point)) * (1 / math.tau) + 1
    return turns - int(turns) if turns > 0 else 0.0


@device
def slice_of(point: complex, left_edge: float, count: int) -> int:
    """In which of `count` equal slices, such as columns or sectors, a point is seen."""
    return int(share_round(point, left_edge) * count)


@kernel
def _read_columns(
    worker: int,
    workers: int,
    depth: np.ndarray,
    slopes: np.ndarray,
    floors: np.ndarray,
    furthest: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """The depths of each column's wall and obstacle."""
    for frame in range(worker, len(depth), workers):
        for column in range(depth.shape[2]):
            furthest[frame, column], nearest[frame, column] = 0, FAR
        for row in range(depth.shape[1]):
            slope, lowest = slopes[row], floors[frame] + 0.18
            for column in range(depth.shape[2]):
                reading = depth[frame, row, column]
                height = reading * slope
                is_wall, is_in_the_way = (
                    (height > 0) & (height < 0.7),
                    (height > lowest) & (height < 0.3) & (reading > 0),
                )
                furthest[frame, column] = max(furthest[frame, column], reading if is_wall else np.float32(0))
                nearest[frame, column] = min(nearest[frame, column], reading if is_in_the_way else np.float32(FAR))


@kernel
def _face_walls(worker: int, workers: int, walls: np.ndarray, normals: np.ndarray) -> None:
    columns = walls.shape[1]
    for frame in range(worker, len(walls), workers):
        for column in range(columns):
            wall = walls[frame, column]
            before, after = unit(wall - walls[frame, column - 2]), unit(walls[frame, column + 2 - columns] - wall)
            normals[frame, column] = -1j * unit(before + after) if dot(before, after) > 0.95 and wall != 0 else 0j


@kernel
def _walk_sectors(
    worker: int, workers: int, obstacles: np.ndarray, blocking: np.ndarray, along: np.ndarray, clearance: np.ndarray
) -> None:
    for item in range(worker, clearance.size, workers):
        frame, sector = divmod(item, SECTORS)
        least = FAR
        for column in range(obstacles.shape[1]):
            if obstacles[frame, column] < blocking[sector, column]:
                least = min(least, obstacles[frame, column] * along[sector, column])
        clearance[frame, sector] = least


def thumbnail(rgb: Tensor) -> Tensor:
    """(B, rows, columns, 3) uint8 -> (B, 3, *THUMBNAIL) from -2 to 2."""
    image = rgb.permute(0, 3, 1, 2)
    image = image if rgb.is_cpu else image.float()  # Only the CPU resizes bytes, and there that is faster.
    return functional.interpolate(image, THUMBNAIL, mode="bilinear", antialias=True) / 64 - 2


def per_sector(values: Tensor) -> Tensor:
    """(B, columns) -> (B, SECTORS): the largest value in each."""
    return functional.adaptive_max_pool1d(values, SECTORS)


def length(points: Tensor) -> Tensor:
    """`abs` of complex points, several times faster because it does not guard against overflow."""
    return (points * points.conj()).real.sqrt()
