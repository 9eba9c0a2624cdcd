"""Poses that the goal might have, from sectors of the view and of the goal that look alike."""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import take
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import norm, squared
from tsgm.perception.panorama import SECTORS, Outline, Panorama, slice_of
from tsgm.perception.pose import Pose

PAIRS = 48
"""Of sectors. Each proposes a pose."""
KEPT = 3
ROTATIONS = 3
"""How many of the likeliest rotations are tried where walls give no heading."""


def propose(panorama: Panorama, view: Outline, goal: Outline, cosines: Tensor, rotation: Tensor) -> Pose:
    """(B, KEPT) distinct poses. A patch of flat wall that both panoramas show fixes a whole pose.

    Any other patch fixes it together with a rotation. `cosines` and `rotation` are the matcher's.
    """
    columns = panorama.sector_columns
    both_flat = (view.scan.normals[:, columns, None] != 0) & (goal.scan.normals[:, None, columns] != 0)
    sharpened = (8 * cosines).exp()
    distinctness = 16 * cosines - sharpened.sum(1, True).log() - sharpened.sum(2, True).log()
    pairs = torch.add(distinctness, both_flat, alpha=99).flatten(1).topk(PAIRS).indices
    seen, wanted = columns[pairs // SECTORS], columns[pairs % SECTORS]
    headings = view.scan.normals.gather(1, seen) * goal.scan.normals.gather(1, wanted).conj()
    turns = torch.exp(rotation.topk(ROTATIONS).indices * (1j * math.tau / SECTORS))
    headings = torch.where(headings == 0, turns.repeat(1, PAIRS // ROTATIONS), headings)
    poses = Pose(view.scan.walls.gather(1, seen) - headings * goal.scan.walls.gather(1, wanted), headings)

    chosen = pairs.new_empty(len(pairs), KEPT)
    launch(_choose, len(pairs), poses.position, poses.heading, support(panorama, poses, view, goal, cosines), chosen)
    return poses.map(lambda tensor: take(tensor, chosen))


def support(panorama: Panorama, poses: Pose, view: Outline, goal: Outline, cosines: Tensor) -> Tensor:
    """(B, G): for goal walls that land on matching walls of the view, and against those that land before them."""
    scores = cosines.new_empty(poses.position.shape)
    walls = view.scan.walls, goal.scan.walls[:, panorama.sector_columns], view.estimated | goal.estimated
    launch(_lay_walls, scores.numel(), poses.position, poses.heading, *walls, cosines, panorama.left_edge, scores)
    return scores


@kernel
def _lay_walls(
    worker: int,
    workers: int,
    positions: np.ndarray,
    headings: np.ndarray,
    walls: np.ndarray,
    goal_walls: np.ndarray,
    estimated: np.ndarray,
    cosines: np.ndarray,
    left_edge: float,
    scores: np.ndarray,
) -> None:
    for item in range(worker, scores.size, workers):
        row, guess = divmod(item, scores.shape[1])
        total = 0.0
        for sector in range(SECTORS):
            if goal_walls[row, sector] != 0:
                placed = positions[row, guess] + headings[row, guess] * goal_walls[row, sector]
                column = slice_of(placed, left_edge, walls.shape[1])
                gap = (norm(walls[row, column]) - norm(placed)) / (0.3 + 0.25 * estimated[row] * norm(placed))
                likeness = max(cosines[row, column * SECTORS // walls.shape[1], sector], 0.0)
                total += likeness * likeness / (1 + gap * gap) - 0.25 * (gap > 2)
        scores[row, guess] = total / SECTORS


@kernel
def _choose(
    worker: int, workers: int, positions: np.ndarray, headings: np.ndarray, scores: np.ndarray, chosen: np.ndarray
) -> None:
    """Take the best pose, strike out those like it, and repeat."""
    for row in range(worker, len(chosen), workers):
        for rank in range(KEPT):
            best = 0
            for pair in range(PAIRS):
                best = pair if scores[row, pair] > scores[row, best] else best
            chosen[row, rank] = best
            for pair in range(PAIRS):
                is_near = squared(positions[row, pair] - positions[row, best]) < 0.4**2
                if is_near and squared(headings[row, pair] - headings[row, best]) < 0.3**2:
                    scores[row, pair] = -9
