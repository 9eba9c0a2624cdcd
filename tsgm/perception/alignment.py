"""Work out how two viewpoints lie to each other: from their walls, or from their colours where depth is a guess."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import cross, dot, norm, unit
from tsgm.perception.panorama import THUMBNAIL, Outline, Panorama, share_round, slice_of
from tsgm.perception.pose import Pose

TOLERANCES = (0.3, 0.15, 0.06, 0.03)
"""Metres of misfit at which a wall stops counting, for each round."""
BLURS = (3.0, 1.0, 0.3)
"""Columns of the thumbnail over which its shades are smoothed, from the first rounds to the last."""
ROUNDS_PER_BLUR = 3
SKIP = 4
"""One pixel in this many is used."""
SHADE_TOLERANCE = 0.3
"""Of the thumbnail's range of 4."""
DAMPING = 0.2
_ONWARD = np.exp(np.arange(0, THUMBNAIL[1], SKIP) * (-1j * math.tau / THUMBNAIL[1]))
"""The direction of each pixel used in a row, from the first."""

Equations = tuple[float, float, float, float, float, float, float, float, float]
"""Least squares for a shift ahead, a shift to the left and a turn: the upper triangle, then the right-hand side."""


def refine(panorama: Panorama, guess: Pose, moved: Outline, fixed: Outline) -> tuple[Pose, Tensor]:
    """Improve (B, G) guesses of `moved`'s pose in `fixed`'s frame, by Gauss-Newton steps.

    A direction that nothing pins down, such as along a bare corridor, keeps its guess. Also returns how far the
    shades still differ under each pose, which is 0 where walls were used.
    """
    positions, headings = guess.position.contiguous().clone(), guess.heading.contiguous().clone()
    by_colour, misfits = moved.estimated | fixed.estimated, moved.thumbnail.new_zeros(positions.shape)
    poses = positions, headings, by_colour, panorama.left_edge
    launch(
        _fit_walls,
        positions.numel(),
        *poses,
        moved.scan.walls,
        moved.scan.normals,
        fixed.scan.walls,
        fixed.scan.normals,
    )
    # On a GPU, asking which rows need their shades costs more than shading them all.
    rows = by_colour.nonzero()[:, 0] if by_colour.is_cpu else torch.arange(len(by_colour), device=by_colour.device)
    if count := len(rows) * positions.shape[1]:
        own, other = moved.thumbnail[rows], fixed.thumbnail[rows]
        landings = own.new_empty(count, 6, THUMBNAIL[1] // SKIP)
        launch(_fit_shades, count, *poses, rows, own[:, 3], _shades(own), _shades(other), landings, misfits)
    return Pose(positions, headings), misfits


def _shades(thumbnail: Tensor) -> Tensor:
    """(B, blurs, *THUMBNAIL)."""
    down, across = _blurring(thumbnail.device)
    return down @ (thumbnail[:, :3].mean(1) @ across).unflatten(2, (len(BLURS), -1)).transpose(1, 2)


@cache
def _blurring(device: torch.device) -> tuple[Tensor, Tensor]:
    """Gaussians: over rows (blurs, rows, rows), and round the ring (columns, blurs * columns)."""
    blurs, (rows, columns) = np.array(BLURS)[:, None, None], map(np.arange, THUMBNAIL)
    apart = (columns[:, None] - columns + len(columns) / 2) % len(columns) - len(columns) / 2
    # A row is twice as high as a column is wide.
    down, across = (np.exp(-((gap / blurs) ** 2) / 2).round(6) for gap in (2 * (rows[:, None] - rows), apart))
    down, across = (
        torch.tensor(one / one.sum(2, keepdims=True), dtype=torch.float32, device=device) for one in (down, across)
    )
    return down, torch.cat(across.unbind(), 1)


@kernel
def _fit_walls(
    worker: int,
    workers: int,
    positions: np.ndarray,
    headings: np.ndarray,
    by_colour: np.ndarray,
    left_edge: float,
    walls: np.ndarray,
    normals: np.ndarray,
    fixed_walls: np.ndarray,
    fixed_normals: np.ndarray,
) -> None:
    """Point-to-line ICP."""
    columns = walls.shape[1]
    for item in range(worker, positions.size, workers):
        row, guess = divmod(item, positions.shape[1])
        if by_colour[row]:
            continue
        position, heading = complex(positions[row, guess]), complex(headings[row, guess])
        for tolerance in TOLERANCES:
            sums = _no_equations()
            for column in range(0, columns, 2):
                placed = position + heading * walls[row, column]
                seen = slice_of(placed, left_edge, columns)
                normal = complex(fixed_normals[row, seen])
                if dot(heading * normals[row, column], normal) > 0.8:
                    sums = _add_equation(sums, placed, normal, dot(placed - fixed_walls[row, seen], normal), tolerance)
            position, heading = _step(sums, position, heading)
        positions[row, guess], headings[row, guess] = position, heading


@kernel
def _fit_shades(
    worker: int,
    workers: int,
    positions: np.ndarray,
    headings: np.ndarray,
    by_colour: np.ndarray,
    left_edge: float,
    rows: np.ndarray,
    depth: np.ndarray,
    shades: np.ndarray,
    fixed_shades: np.ndarray,
    landings: np.ndarray,
    misfits: np.ndarray,
) -> None:
    """Move one thumbnail's pixels until they land on their own shade in the other. The images are those of `rows`."""
    for item in range(worker, len(landings), workers):
        frame, guess = divmod(item, positions.shape[1])
        row, landed = rows[frame], landings[item]
        if not by_colour[row]:
            continue
        position, heading = complex(positions[row, guess]), complex(headings[row, guess])
        for attempt in range(len(BLURS) * ROUNDS_PER_BLUR):
            own, other = shades[frame, attempt // ROUNDS_PER_BLUR], fixed_shades[frame, attempt // ROUNDS_PER_BLUR]
            sums, total, count = _no_equations(), 0.0, 0
            for down in range(1, THUMBNAIL[0] - 1):
                _land(position, heading, left_edge, down, depth[frame, down], landed)
                for sample in range(landed.shape[1]):
                    x, y, placed = landed[0, sample], landed[1, sample], complex(landed[2, sample], landed[3, sample])
                    if 0 <= y < THUMBNAIL[0] - 1:
                        shade, along, downward = _shade_and_slopes(other, x, y)
                        slope = placed * complex(downward * landed[4, sample], along * landed[5, sample])
                        misfit = shade - own[down, down % SKIP + SKIP * sample]
                        sums = _add_equation(sums, placed, slope, misfit, SHADE_TOLERANCE)
                        total, count = total + min(abs(misfit), SHADE_TOLERANCE), count + 1
            position, heading = _step(sums, position, heading)
            misfits[row, guess] = (total + SHADE_TOLERANCE) / (count + 1)
        positions[row, guess], headings[row, guess] = position, heading


@device
def _land(
    position: complex, heading: complex, left_edge: float, down: int, depth: np.ndarray, landed: np.ndarray
) -> None:
    """Fill (6, samples) with where a row's pixels land, as column, row and point, and how fast row and column change.

    This loop stands apart from the look-ups so that it can be vectorised.
    """
    rows, columns = THUMBNAIL
    first = down % SKIP
    heading *= _turned(left_edge - (first + 0.5) * math.tau / columns)
    for sample in range(columns // SKIP):
        reading = depth[np.uint64(first + SKIP * sample)]
        placed = position + heading * _ONWARD[sample] * reading
        nearness = 1 / max(norm(placed), 0.1)
        drop = (down + 0.5 - rows / 2) * reading * nearness
        landed[0, sample] = share_round(placed, left_edge) * columns + columns - 0.5
        landed[1, sample], landed[2, sample], landed[3, sample] = rows / 2 + drop - 0.5, placed.real, placed.imag
        landed[4, sample], landed[5, sample] = -drop * nearness**2, -columns / math.tau * nearness**2


@device
def _shade_and_slopes(image: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """The shade at a point of a thumbnail, and its change per column and per row."""
    top, left, right, across = int(y), int(x) % THUMBNAIL[1], int(x + 1) % THUMBNAIL[1], x - int(x)
    upper_rise, lower_rise = image[top, right] - image[top, left], image[top + 1, right] - image[top + 1, left]
    upper, lower = image[top, left] + across * upper_rise, image[top + 1, left] + across * lower_rise
    return upper + (y - top) * (lower - upper), upper_rise + (y - top) * (lower_rise - upper_rise), lower - upper


@device
def _turned(radians: float) -> complex:
    return complex(math.cos(radians), math.sin(radians))


@device
def _no_equations() -> Equations:
    return DAMPING, 0.0, 0.0, DAMPING, 0.0, DAMPING, 0.0, 0.0, 0.0


@device
def _add_equation(sums: Equations, point: complex, slope: complex, misfit: float, tolerance: float) -> Equations:
    """`slope` is how `misfit` grows as `point` moves. Misfits well beyond `tolerance` count for little."""
    weight = tolerance * tolerance / (tolerance * tolerance + misfit * misfit)
    x, y, turn, misfit = weight * slope.real, weight * slope.imag, weight * cross(point, slope), weight * misfit
    xx, xy, xt, yy, yt, tt, xm, ym, tm = sums
    matrix = xx + x * x, xy + x * y, xt + x * turn, yy + y * y, yt + y * turn, tt + turn * turn
    return matrix + (xm - x * misfit, ym - y * misfit, tm - turn * misfit)  # noqa: RUF005


@device
def _step(sums: Equations, position: complex, heading: complex) -> tuple[complex, complex]:
    """Solve the equations, by eliminating the turn, and move the pose."""
    xx, xy, xt, yy, yt, tt, xm, ym, tm = sums
    xx, xy, yy, xm, ym = xx - xt * xt / tt, xy - xt * yt / tt, yy - yt * yt / tt, xm - xt * tm / tt, ym - yt * tm / tt
    shift = complex(xm * yy - ym * xy, ym * xx - xm * xy) * (1 / (xx * yy - xy * xy))
    turn = _turned((tm - xt * shift.real - yt * shift.imag) / tt)
    return shift + turn * position, unit(turn * heading)
