"""Detections from the segmenter: each connected patch of one category is an object."""

import numpy as np
import torch
from torch import Tensor

from tsgm.core.kernels import device, kernel, launch
from tsgm.perception.detector import Detections
from tsgm.perception.panorama import THUMBNAIL
from tsgm.perception.segmenter import BACKGROUND

ROWS, COLUMNS = THUMBNAIL
HALF_SURE = 5
"""Pixels. A patch so small scores half of its mean probability."""


def find_blobs(semantics: Tensor, depth: Tensor, slots: int, min_score: float, shape: tuple[int, int]) -> Detections:
    """From (B, *THUMBNAIL, classes) probabilities and (B, *THUMBNAIL) metres, with boxes in an image of `shape`."""
    count = len(depth)
    boxes, scores = depth.new_zeros(count, slots, 4), depth.new_zeros(count, slots)
    categories = torch.zeros_like(scores, dtype=torch.long)
    labels, stack = categories.new_empty(count, ROWS, COLUMNS), categories.new_empty(count, ROWS * COLUMNS, 2)
    launch(_find_blobs, count, semantics, depth, min_score, labels, stack, boxes, categories, scores)
    return Detections(boxes * boxes.new_tensor([shape[1] / COLUMNS, shape[0] / ROWS] * 2), categories, scores)


@kernel
def _find_blobs(
    worker: int,
    workers: int,
    semantics: np.ndarray,
    depth: np.ndarray,
    min_score: float,
    labels: np.ndarray,
    stack: np.ndarray,
    boxes: np.ndarray,
    categories: np.ndarray,
    scores: np.ndarray,
) -> None:
    for frame in range(worker, len(depth), workers):
        for row in range(ROWS):
            for column in range(COLUMNS):
                chances, best = semantics[frame, row, column], BACKGROUND
                for other in range(BACKGROUND if chances[BACKGROUND] < 0.5 else 0):
                    best = other if chances[other] > chances[best] else best
                labels[frame, row, column] = best
        for row in range(ROWS):
            for column in range(COLUMNS):
                category = labels[frame, row, column]
                if category != BACKGROUND:
                    score, box = _fill(semantics[frame], depth[frame], labels[frame], stack[frame], row, column)
                    if score >= min_score:
                        _rank(score, box, category, boxes[frame], categories[frame], scores[frame])


@device
def _fill(
    semantics: np.ndarray, depth: np.ndarray, labels: np.ndarray, stack: np.ndarray, top: int, first: int
) -> tuple[float, tuple[int, int, int, int]]:
    """Rub out the patch that starts at this pixel. Columns count on past the seam. A jump in depth ends it."""
    category, total, size = labels[top, first], 0.0, 0
    left, right, bottom, waiting = first, first, top, 1
    stack[0, 0], stack[0, 1], labels[top, first] = top, first, BACKGROUND
    while waiting:
        waiting -= 1
        row, column = stack[waiting, 0], stack[waiting, 1]
        own, size = depth[row, column % COLUMNS], size + 1
        total += semantics[row, column % COLUMNS, category]
        left, right, bottom = min(left, column), max(right, column), max(bottom, row)
        for down in range(max(row - 1, 0), min(row + 2, ROWS)):
            for across in range(column - 1, column + 2):
                other = depth[down, across % COLUMNS]
                if labels[down, across % COLUMNS] == category and abs(other - own) < 0.5 + 0.3 * min(own, other):
                    stack[waiting, 0], stack[waiting, 1], labels[down, across % COLUMNS] = down, across, BACKGROUND
                    waiting += 1
    return total / (size + HALF_SURE), (
        left % COLUMNS,
        top,
        left % COLUMNS + min(right + 1 - left, COLUMNS),
        bottom + 1,
    )


@device
def _rank(
    score: float, box: tuple, category: int, boxes: np.ndarray, categories: np.ndarray, scores: np.ndarray
) -> None:
    """Put it in its place among the best so far."""
    for slot in range(len(scores) - 1, -1, -1):
        if scores[slot] < score:
            is_first = slot == 0 or scores[slot - 1] >= score
            scores[slot] = score if is_first else scores[slot - 1]
            categories[slot] = category if is_first else categories[slot - 1]
            for edge in range(4):
                boxes[slot, edge] = box[edge] if is_first else boxes[slot - 1, edge]
