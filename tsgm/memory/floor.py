"""The floor within a few steps of the agent, for finding a way round furniture. What falls behind is forgotten."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.batch import Batch
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import norm, unit
from tsgm.memory.reckoning import BLIND_RANGE, Reckoning
from tsgm.perception.panorama import FAR, Panorama, slice_of

CELL, CELLS = 0.1, 80
"""Metres, and cells along each side. The square has the axes of the episode's start, and the agent in its middle."""
ROOMY = 0.3
"""Metres from an obstacle at which it no longer matters."""
FADE = 0.03
"""Metres of room that a cell regains each time that it looks free, which wears away what noise has put there."""
BUMP = 0.14
"""Metres from the agent at which a bump is marked: nearer than the truth, so as to close the gap that it tried."""


@dataclass
class Floor(Batch):
    corner: Tensor
    """(B,) complex: the middle of cell (0, 0), in the frame of the episode's start."""
    room: Tensor
    """(B, CELLS, CELLS) metres to the nearest obstacle, up to ROOMY."""
    seen_from: Tensor
    """(B, CELLS, CELLS) the fewest metres from which nothing stood in the way; FAR if never."""

    @classmethod
    def unknown(cls, count: int, device: torch.device) -> "Floor":
        cells = torch.ones(count, CELLS, CELLS, device=device)
        return cls(torch.zeros(count, dtype=torch.complex64, device=device), ROOMY * cells, FAR * cells)

    def after(self, action: Tensor, reckoning: Reckoning, obstacles: Tensor, panorama: Panorama) -> "Floor":
        """The floor once `action` has led to a view of `obstacles` (B, columns)."""
        new = self.map(lambda tensor: torch.empty_like(tensor, memory_format=torch.contiguous_format))
        pose, rays = reckoning.pose, (obstacles, panorama.directions, panorama.left_edge)
        may_have_bumped = (action == Action.FORWARD) & ~reckoning.was_foreseen
        moves = pose.position, pose.heading, reckoning.motion.position, reckoning.stride * may_have_bumped
        launch(_survey, len(action), *moves, *rays, *vars(self).values(), *vars(new).values())
        return new


@device
def cell_of(offset: complex) -> tuple[int, int]:
    """The cell at `offset` from the corner, which may lie outside the square."""
    # On CUDA, `floor` gives a float.
    return int(math.floor(offset.real / CELL + 0.5)), int(math.floor(offset.imag / CELL + 0.5))  # noqa: RUF046


@device
def is_inside(x: int, y: int) -> bool:
    return 0 <= x < CELLS and 0 <= y < CELLS


@kernel
def _survey(
    worker: int,
    workers: int,
    position: np.ndarray,
    heading: np.ndarray,
    shift: np.ndarray,
    stride: np.ndarray,
    obstacles: np.ndarray,
    directions: np.ndarray,
    left_edge: float,
    old_corner: np.ndarray,
    old_room: np.ndarray,
    old_seen_from: np.ndarray,
    corner: np.ndarray,
    room: np.ndarray,
    seen_from: np.ndarray,
) -> None:
    for row in range(worker, len(position), workers):
        first_x, first_y = cell_of(position[row] - CELL * CELLS / 2 * (1 + 1j) - old_corner[row])
        corner[row] = old_corner[row] + CELL * complex(first_x, first_y)
        here, back = position[row] - corner[row], heading[row].conjugate()
        for x in range(CELLS):
            for y in range(CELLS):
                is_kept = is_inside(first_x + x, first_y + y)
                space = old_room[row, first_x + x, first_y + y] if is_kept else ROOMY
                nearest = old_seen_from[row, first_x + x, first_y + y] if is_kept else FAR
                offset = complex(CELL * x, CELL * y) - here
                distance = norm(offset)
                is_best_view = distance < nearest + 0.3
                if is_best_view and distance < obstacles[row, slice_of(offset * back, left_edge, len(directions))]:
                    space, nearest = min(space + FADE * (distance > BLIND_RANGE), ROOMY), min(nearest, distance)
                room[row, x, y], seen_from[row, x, y] = space, nearest
        for column in range(len(directions)):
            _mark(room[row], here + heading[row] * directions[column] * obstacles[row, column])
        if stride[row] and shift[row].real < 0.4 * stride[row]:
            _mark(room[row], here + heading[row] * unit(stride[row] - shift[row]) * BUMP)


@device
def _mark(room: np.ndarray, obstacle: complex) -> None:
    (middle_x, middle_y), reach = cell_of(obstacle), 2
    for x in range(max(middle_x - reach, 0), min(middle_x + reach + 1, CELLS)):
        for y in range(max(middle_y - reach, 0), min(middle_y + reach + 1, CELLS)):
            room[x, y] = min(room[x, y], norm(complex(CELL * x, CELL * y) - obstacle))
