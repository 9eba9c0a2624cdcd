"""Where the agent believes it is: its own actions, corrected by how the view moved. There is no pose sensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action, Gait
from tsgm.core.batch import Batch
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import norm
from tsgm.perception.alignment import Pose, refine
from tsgm.perception.panorama import FAR, THUMBNAIL, Outline, Panorama, Scan, slice_of

OVERSHOOT = 0.8
"""Degrees by which a turn is expected to exceed the gait's. That is only a first guess, which the view corrects."""
BLIND_RANGE = 0.85
"""Metres within which a low obstacle has dropped below the cameras' view."""
CONTACT = 0.19
"""Metres to whatever stopped a step."""


@dataclass
class Reckoning(Batch):
    pose: Pose
    """(B,) in the frame of the episode's start."""
    motion: Pose
    """(B,) in the frame of the step before."""
    view: Outline
    """The latest one, with the obstacles that are now too near to see or were only felt."""
    stride: Tensor
    """(B,) metres that a forward step is expected to go."""
    turn: Tensor
    """(B,) radians that a turn is expected to."""

    @classmethod
    def start(cls, count: int, panorama: Panorama, gaits: Sequence[Gait] = (Gait(),)) -> "Reckoning":
        """`gaits` has one for each row, or one for all."""
        nothing = panorama.directions.new_zeros(count, panorama.columns)
        still, blank = Pose(nothing[:, 0], nothing[:, 0] + 1), panorama.stretch.new_zeros(count, 4, *THUMBNAIL)
        view = Outline(nothing[:, 0] != 0, blank, Scan(nothing, nothing, nothing.real + FAR))
        sizes = blank.new_tensor([(gait.forward_step, math.radians(gait.turn_angle + OVERSHOOT)) for gait in gaits])
        return cls(still, still, view, *sizes.expand(count, 2).T.contiguous())

    def after(self, action: Tensor, view: Outline, panorama: Panorama) -> "Reckoning":
        """The belief once `action` (B,) has led to `view`."""
        walked = action == Action.FORWARD
        turn = torch.exp(1j * self.turn * turning(action))
        # Colours draw a guess only a short way, so a blocked step needs a guess of its own.
        shifts = torch.stack([self.stride * walked, self.stride / 4 * walked], 1) + 0j
        fitted, misfits = refine(panorama, Pose(shifts, turn[:, None].expand(-1, 2)), view, self.view)
        motion = fitted.map(lambda pair: torch.where(misfits[:, 0] <= misfits[:, 1], pair[:, 0], pair[:, 1]))

        obstacles, rays = view.scan.obstacles.clone(), (panorama.directions, panorama.left_edge)
        moves = motion.position, motion.heading, walked & (motion.position.real < self.stride / 5)
        launch(_keep_obstacles, len(action), *moves, *rays, self.view.scan.obstacles, obstacles)
        scan = Scan(view.scan.walls, view.scan.normals, obstacles)
        outline = Outline(view.estimated, view.thumbnail, scan)
        return replace(self, pose=self.pose.then(motion), motion=motion, view=outline)


def turning(action: Tensor) -> Tensor:
    """1 for a turn to the left, -1 for one to the right, and else 0."""
    return (action == Action.LEFT).long() - (action == Action.RIGHT).long()


@kernel
def _keep_obstacles(
    worker: int,
    workers: int,
    shift: np.ndarray,
    turn: np.ndarray,
    was_stopped: np.ndarray,
    directions: np.ndarray,
    left_edge: float,
    earlier: np.ndarray,
    obstacles: np.ndarray,
) -> None:
    for row in range(worker, len(obstacles), workers):
        for column in range(len(directions)):
            point = (earlier[row, column] * directions[column] - shift[row]) * turn[row].conjugate()
            if 0.12 < norm(point) < BLIND_RANGE:
                now = slice_of(point, left_edge, len(directions))
                obstacles[row, now] = min(obstacles[row, now], norm(point))
            if was_stopped[row] and directions[column].real > 0.99:
                obstacles[row, column] = min(obstacles[row, column], CONTACT)
