"""Test a pose by projecting one panorama's pixels into another."""

import numpy as np
from torch import Tensor

from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import norm
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import Panorama, slice_of
from tsgm.perception.pose import Pose

GRID = (8, 42)
"""The rows and columns that are projected. Floors and ceilings fit under any pose, so they are left out."""
ALIKE, STANDS_OUT = 45, 60
"""Differences of colour, summed over the channels."""
SLACK, ESTIMATED_SLACK = 0.04, 0.25
"""The share of its depth by which a pixel may miss a surface."""

Colour = tuple[float, float, float]


def compare(panorama: Panorama, pose: Pose, moved: Percept, fixed: Percept) -> Tensor:
    """Project a grid of `moved`'s pixels into `fixed`, under each of (B, G) poses.

    Returns (B, G, 4) shares of that grid: on a surface and of its colour; the same for the pixels whose colour
    stands out; on a surface of another colour; and hanging in space that `fixed` sees to be empty.
    """
    shares = moved.depth.new_empty(*pose.position.shape, 4)
    optics = panorama.directions, panorama.stretch, panorama.slopes, panorama.left_edge, panorama.rig.focal_length
    images = moved.rgb, moved.depth, fixed.rgb, fixed.depth, moved.estimated | fixed.estimated
    launch(_project, pose.position.numel(), pose.position, pose.heading, *optics, *images, shares)
    return shares


@kernel
def _project(
    worker: int,
    workers: int,
    positions: np.ndarray,
    headings: np.ndarray,
    directions: np.ndarray,
    stretch: np.ndarray,
    slopes: np.ndarray,
    left_edge: float,
    focal_length: float,
    rgb: np.ndarray,
    depth: np.ndarray,
    fixed_rgb: np.ndarray,
    fixed_depth: np.ndarray,
    estimated: np.ndarray,
    shares: np.ndarray,
) -> None:
    _, rows, columns = depth.shape
    for item in range(worker, positions.size, workers):
        frame, guess = divmod(item, positions.shape[1])
        slack = ESTIMATED_SLACK if estimated[frame] else SLACK
        alike = distinct = unlike = hanging = 0
        for line in range(GRID[0]):
            row = (2 * line + 5) * rows // (2 * GRID[0] + 8)
            usual = _mean_colour(rgb[frame, row])
            for sample in range(GRID[1]):
                column = sample * columns // GRID[1]
                reading = depth[frame, row, column]
                point = directions[column] * (stretch[column] * reading)
                placed = positions[frame, guess] + headings[frame, guess] * point
                across = slice_of(placed, left_edge, columns)
                expected = max(norm(placed) / stretch[across], 0.01)
                down = rows / 2 - focal_length * reading * slopes[row] / expected
                if not (reading > 0 and 0 <= down < rows and fixed_depth[frame, int(down), across] > 0):
                    continue
                behind = (fixed_depth[frame, int(down), across] - expected) / (0.06 + slack * expected)
                colour = _colour(rgb[frame, row], column)
                if abs(behind) >= 1:
                    hanging += behind > 3
                elif _difference(colour, _colour(fixed_rgb[frame, int(down)], across)) < ALIKE:
                    alike, distinct = alike + 1, distinct + (_difference(colour, usual) > STANDS_OUT)
                else:
                    unlike += 1
        for kind, count in enumerate((alike, distinct, unlike, hanging)):
            shares[frame, guess, kind] = count / (GRID[0] * GRID[1])


@device
def _colour(row: np.ndarray, column: int) -> Colour:
    return float(row[column, 0]), float(row[column, 1]), float(row[column, 2])


@device
def _mean_colour(row: np.ndarray) -> Colour:
    red = green = blue = 0.0
    for sample in range(GRID[1]):
        colour = _colour(row, sample * len(row) // GRID[1])
        red, green, blue = red + colour[0], green + colour[1], blue + colour[2]
    return red / GRID[1], green / GRID[1], blue / GRID[1]


@device
def _difference(first: Colour, second: Colour) -> float:
    return abs(first[0] - second[0]) + abs(first[1] - second[1]) + abs(first[2] - second[2])
