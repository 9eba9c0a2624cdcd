"""Where the agent believes it is: its own actions, or a robot's odometry, corrected by how the view moved."""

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
from tsgm.perception.alignment import refine
from tsgm.perception.panorama import FAR, THUMBNAIL, Outline, Panorama, Scan, length, slice_of
from tsgm.perception.pose import Pose
from tsgm.perception.ranges import laser_scan

OVERSHOOT = 0.8
"""Degrees by which a turn is expected to exceed the gait's. That is only a first guess, which the view corrects."""
BLIND_RANGE = 0.85
"""Metres within which a low obstacle has dropped below the cameras' view."""
CONTACT = 0.19
"""Metres to whatever stopped a step."""
SKIRTED = 0.36
"""Metres. That is more than the body needs, since a lamp or a chair is wider at the floor than where it is seen."""
STILL = 0.005
"""Metres plus radians of odometry, under which the robot has stood still."""


@dataclass(frozen=True)
class Readings:
    """What a real robot may know of a step besides its panorama."""

    laser: Tensor | None = None
    """(B, columns) complex points, 0 where there is none."""
    odometry: Pose | None = None
    blocked: Tensor | None = None
    """(B,) bool: the action was refused or cut short."""


NO_READINGS = Readings()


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
    laser: Tensor
    """(B, columns) the points of the latest sweep."""
    is_still: Tensor
    """(B,) bool: the agent did not move."""
    was_refused: Tensor
    """(B,) bool: the robot said that the action was blocked."""
    was_foreseen: Tensor
    """(B,) bool: it did, and a known obstacle lies so near the way that no other need be supposed."""

    @classmethod
    def start(cls, count: int, panorama: Panorama, gaits: Sequence[Gait] = (Gait(),)) -> "Reckoning":
        """`gaits` has one for each row, or one for all."""
        nothing = panorama.directions.new_zeros(count, panorama.columns)
        still, blank = Pose(nothing[:, 0], nothing[:, 0] + 1), panorama.stretch.new_zeros(count, 4, *THUMBNAIL)
        view = Outline(nothing[:, 0] != 0, blank, Scan(nothing, nothing, nothing.real + FAR))
        sizes = blank.new_tensor([(gait.forward_step, math.radians(gait.turn_angle + OVERSHOOT)) for gait in gaits])
        stride, turn = sizes.expand(count, 2).T.contiguous()
        return cls(still, still, view, stride, turn, nothing, *[view.estimated] * 3)

    def after(self, action: Tensor, view: Outline, panorama: Panorama, readings: Readings = NO_READINGS) -> "Reckoning":
        """The belief once `action` (B,) has led to `view`."""
        walked, turns, odometry = action == Action.FORWARD, turning(action), readings.odometry
        was_refused = torch.zeros_like(walked) if readings.blocked is None else readings.blocked
        if odometry:
            guess, is_still = odometry, length(odometry.position) + length(odometry.heading - 1) < STILL
            motion = _fit_walls(odometry, view, self.view, panorama)  # Wheels are surer than colours.
        else:
            share = torch.where(was_refused, 0.25, 1)
            guess = Pose(share * self.stride * walked + 0j, torch.exp(1j * share * self.turn * turns))
            motion, is_still = self._fit_view(guess, view, panorama), ~walked & (turns == 0)
        if readings.laser is not None:
            motion = _either(view.estimated, self._fit_laser(motion, readings.laser, view, panorama), motion)
        motion = _either(is_still, guess, motion)

        obstacles, rays = view.scan.obstacles.clone(), (panorama.directions, panorama.left_edge)
        # A robot's guard stops it beside an obstacle too. One supposed straight ahead would then shut a good gap.
        was_foreseen = was_refused if readings.blocked is None else was_refused & self._skirts_obstacle(panorama)
        moves = motion.position, motion.heading, walked & (motion.position.real < self.stride / 5) & ~was_foreseen
        earlier = self.view.scan.obstacles
        if readings.laser is not None:  # It is never too near to see what it saw before.
            earlier = earlier.masked_fill(self.view.estimated[:, None] & (self.laser != 0) & (readings.laser != 0), FAR)
        launch(_keep_obstacles, len(action), *moves, *rays, earlier, obstacles)
        outline = Outline(view.estimated, view.thumbnail, Scan(view.scan.walls, view.scan.normals, obstacles))
        laser = torch.zeros_like(self.laser) if readings.laser is None else readings.laser
        flags = is_still, was_refused, was_foreseen
        return Reckoning(self.pose.then(motion), motion, outline, self.stride, self.turn, laser, *flags)

    def _skirts_obstacle(self, panorama: Panorama) -> Tensor:
        """(B,) whether a step from here would pass within SKIRTED of one that is ahead."""
        points = self.view.scan.obstacles * panorama.directions
        gaps = length(points - points.real.clamp(max=self.stride[:, None]))
        return ((points.real > 0) & (gaps < SKIRTED)).any(1)

    def _fit_view(self, guess: Pose, view: Outline, panorama: Panorama) -> Pose:
        # Colours draw a guess only a short way, so a blocked step needs a guess of its own.
        guesses = Pose(torch.stack([guess.position, guess.position / 4], 1), guess.heading[:, None].expand(-1, 2))
        fitted, misfits = refine(panorama, guesses, view, self.view)
        return fitted.map(lambda pair: torch.where(misfits[:, 0] <= misfits[:, 1], pair[:, 0], pair[:, 1]))

    def _fit_laser(self, guess: Pose, points: Tensor, view: Outline, panorama: Panorama) -> Pose:
        now, before = (replace(view, scan=laser_scan(one)) for one in (points, self.laser))
        return _fit_walls(guess, now, before, panorama)


def _fit_walls(guess: Pose, view: Outline, earlier: Outline, panorama: Panorama) -> Pose:
    """Never by colours. Where there are no flat walls, the guess stands."""
    measured = (replace(one, estimated=torch.zeros_like(one.estimated)) for one in (view, earlier))
    return refine(panorama, guess.map(lambda tensor: tensor[:, None]), *measured)[0].map(lambda tensor: tensor[:, 0])


def _either(condition: Tensor, first: Pose, second: Pose) -> Pose:
    return first.map(lambda one, other: torch.where(condition, one, other), second)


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
