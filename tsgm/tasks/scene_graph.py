"""The SGC paper's scene graph: the agent, the rooms and the objects that it has come across, and their relations."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch, take
from tsgm.core.kernels import device, kernel, launch
from tsgm.tasks.surroundings import OBJECT, Surroundings

RELATIONS = ("sees", "holds", "touches", "contains", "on", "near", "left", "right", "above")
"""The first three lead from the agent, the fourth from a room, and the rest from one object to another."""
RESTING, NEAR, MARGIN = 0.05, 0.5, 0.1
"""Metres: from a top to what is on it, between boxes that are near, and by which a middle lies aside or above."""


@dataclass
class SceneGraph(Batch):
    """Padded to N nodes, of which the agent is the first."""

    kinds: Tensor
    """(B, N) indices into KINDS; 0 for an unused node."""
    positions: Tensor
    """(B, N, 3) metres by which each one's middle is ahead of the agent, to its left and above its feet."""
    edges: Tensor
    """(B, N, N, RELATIONS) 0 or 1. `edges[b, i, j, on]` says that i is on j, and likewise that i sees j."""

    @classmethod
    def of(cls, around: Surroundings, history: bool = True) -> "SceneGraph":
        """Without `history` it holds only what is present at this step."""
        wanted = around.known if history else around.present
        slots = wanted.argsort(dim=1, descending=True, stable=True)[:, : int(wanted.sum(1).max())]
        used, contents = take(wanted, slots), around.contents.map(lambda tensor: take(tensor, slots))
        kinds, homes = contents.kinds * used, torch.where(slots == 0, around.room[:, None], contents.homes)

        x, up, z = (contents.boxes.mean(2) - around.position[:, None]).unbind(2)
        points = torch.complex(-z, -x) * torch.exp(-1j * around.yaw)[:, None]
        positions = torch.stack([points.real, points.imag, up], 2) * (used & (slots > 0))[..., None]

        edges = positions.new_zeros(*kinds.shape, kinds.shape[1], len(RELATIONS))
        launch(_relate_objects, kinds.numel(), kinds, contents.boxes, positions, edges)
        senses = torch.stack([around.seen, around.held, around.touched], 2)
        edges[:, 0, :, :3] = take(senses, slots)
        edges[..., 3] = (slots[:, :, None] == homes[:, None]) & (used & (slots > 0))[:, :, None] & used[:, None]
        return cls(kinds, positions, edges)


@kernel
def _relate_objects(
    worker: int, workers: int, kinds: np.ndarray, boxes: np.ndarray, positions: np.ndarray, edges: np.ndarray
) -> None:
    for item in range(worker, kinds.size, workers):
        row, one = divmod(item, kinds.shape[1])
        for other in range(kinds.shape[1] if kinds[row, one] >= OBJECT else 0):
            if other == one or kinds[row, other] < OBJECT:
                continue
            own, its = boxes[row, one], boxes[row, other]
            x, y, z = _gap(own, its, np.int64(0)), _gap(own, its, np.int64(1)), _gap(own, its, np.int64(2))
            aside, higher = positions[row, one, 1] - positions[row, other, 1], own[0, 1] - its[0, 1]
            related = (
                x < 0 and z < 0 and abs(own[0, 1] - its[1, 1]) < RESTING and higher > 0,
                math.sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2) < NEAR,
                aside > MARGIN,
                aside < -MARGIN,
                positions[row, one, 2] - positions[row, other, 2] > MARGIN,
            )
            for index, holds in enumerate(related):
                edges[row, one, other, 4 + index] = holds


@device
def _gap(one: np.ndarray, other: np.ndarray, axis: int) -> float:
    """Negative where the boxes overlap along that axis."""
    return max(one[0, axis] - other[1, axis], other[0, axis] - one[1, axis])
