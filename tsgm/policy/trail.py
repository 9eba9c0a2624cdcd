"""The steps that the agent has taken lately. Without them, a policy that never samples can go round for ever."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.batch import Batch, take
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import norm
from tsgm.perception.panorama import SECTORS, Panorama, slice_of
from tsgm.perception.pose import Pose

STEPS = 256
FRESH = 4
"""The latest steps do not count: they are near only because the agent has just come from there."""
WIDTH = 0.35
"""Metres."""
SPILL = (0.3, 0.7, 1.0, 0.7, 0.3)
"""How much a step counts for its own sector, in the middle, and for those beside it."""


@dataclass
class Trail(Batch):
    poses: Pose
    """(B, STEPS) after each action, newest first. The heading is 0 where that action was not a forward step."""

    @classmethod
    def empty(cls, count: int, device: torch.device) -> "Trail":
        nothing = torch.zeros(count, STEPS, dtype=torch.complex64, device=device)
        return cls(Pose(nothing, nothing))

    def after(self, action: Tensor, pose: Pose) -> "Trail":
        latest = Pose(pose.position, pose.heading * (action == Action.FORWARD))
        return Trail(latest.map(lambda new, old: torch.cat([new[:, None], old[:, :-1]], 1), self.poses))

    def course(self, pose: Pose) -> Tensor:
        """(B,) complex, in the agent's frame: which way it last walked, or 0 if it never has."""
        headings = self.poses.heading
        return take(headings, (headings != 0).byte().argmax(1)) * pose.heading.conj()

    def wear(self, pose: Pose, panorama: Panorama) -> Tensor:
        """(B, SECTORS): about how many steps have already been taken from here along each sector."""
        wear = panorama.stretch.new_zeros(len(pose.position), SECTORS)
        steps = self.poses.position, self.poses.heading
        launch(_count_steps, len(wear), *steps, pose.position, pose.heading, panorama.left_edge, wear)
        return wear


@kernel
def _count_steps(
    worker: int,
    workers: int,
    positions: np.ndarray,
    headings: np.ndarray,
    position: np.ndarray,
    heading: np.ndarray,
    left_edge: float,
    wear: np.ndarray,
) -> None:
    for row in range(worker, len(wear), workers):
        for step in range(FRESH, STEPS):
            nearness = 1 - norm(positions[row, step] - position[row]) / WIDTH
            if nearness > 0 and headings[row, step] != 0:
                first = slice_of(headings[row, step] * heading[row].conjugate(), left_edge, SECTORS) - len(SPILL) // 2
                for beside in range(len(SPILL)):
                    wear[row, (first + beside) % SECTORS] += nearness * SPILL[beside]
