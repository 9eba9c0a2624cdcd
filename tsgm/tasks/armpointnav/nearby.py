"""Find the few triangles that something might touch, in the tree that the renderer draws from."""

import numpy as np

from tsgm.core.kernels import allocating, device
from tsgm.sim.embedded.tree import WIDTH


@allocating
def triangles_in(nodes: np.ndarray, leaves: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots and the (N, 3, 3) corners of those whose bounds meet any of (K, 2, 3) boxes."""
    slots, waiting, bounds = [], [np.int64(0)], np.empty((2, 3))
    while waiting:
        child = waiting.pop()
        for lane in range(WIDTH):
            for axis in range(3):
                if child >= 0:
                    bounds[0, axis], bounds[1, axis] = nodes[child].low[axis, lane], nodes[child].high[axis, lane]
                else:
                    own = leaves[~child].corners[:, axis, lane]
                    bounds[0, axis], bounds[1, axis] = min(own[0], own[1], own[2]), max(own[0], own[1], own[2])
            if not _meets(bounds, boxes):
                continue
            if child >= 0:
                waiting.append(np.int64(nodes[child].child[lane]))
            else:
                slots.append(~child * WIDTH + lane)
    corners = np.empty((len(slots), 3, 3))
    for number, slot in enumerate(slots):
        for corner in range(3):
            for axis in range(3):
                corners[number, corner, axis] = leaves[slot // WIDTH].corners[corner, axis, slot % WIDTH]
    return np.array(slots), corners


@device
def _meets(bounds: np.ndarray, boxes: np.ndarray) -> bool:
    if bounds[0, 0] == bounds[1, 0] and bounds[0, 1] == bounds[1, 1] and bounds[0, 2] == bounds[1, 2]:
        return False  # An unused lane.
    for box in range(len(boxes)):
        overlaps = True
        for axis in range(3):
            overlaps &= bounds[0, axis] <= boxes[box, 1, axis] and bounds[1, axis] >= boxes[box, 0, axis]
        if overlaps:
            return True
    return False
