"""What a real robot adds to a panorama's view from above: a laser's ranges, and a body wider than the agent's own."""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.observations import Laser
from tsgm.core.rig import Body
from tsgm.perception.panorama import FAR, Outline, Panorama, length

TOUCHING = 0.05
"""Metres from the scanner, for what is too near for it to measure."""
WIDEST_GAP = math.radians(3)
"""Between two beams. A column in a wider gap has no reading."""
OVERRULED = 0.7
"""An estimated obstacle counts only if nearer than this share of the laser's range. It may be a table's top."""


def laser_points(laser: Laser, panorama: Panorama) -> Tensor:
    """(B, columns) complex: the nearest return in each column, from the body's centre, and 0 where there is none."""
    directions = panorama.directions.cpu().numpy()
    ranges = np.where(np.isneginf(laser.ranges), TOUCHING, laser.ranges)
    points = np.zeros((len(ranges), len(directions)), np.complex64)
    for row, own in zip(points, ranges, strict=True):
        is_return = (own > 0) & (own < FAR)
        if is_return.any():
            returns = complex(*laser.origin) + own[is_return] * np.exp(1j * laser.bearings[is_return])
            apart = abs((np.angle(returns) - np.angle(directions)[:, None] + math.pi) % math.tau - math.pi)
            is_inside = apart < 1.05 * math.pi / len(directions)
            chosen = np.where(is_inside, abs(returns), FAR * (2 + apart)).argmin(1)
            row[:] = returns[chosen] * (apart.min(1) < WIDEST_GAP / 2)
    return torch.from_numpy(points).to(panorama.directions.device)


def with_laser(view: Outline, points: Tensor) -> Tensor:
    """(B, columns) metres to obstacles. A laser is exact, but misses whatever lies above or below its plane."""
    ranges, seen = length(points), view.scan.obstacles
    is_nearer = seen < ranges * torch.where(view.estimated, OVERRULED, 1)[:, None]
    return torch.where(is_nearer | (points == 0), seen, ranges)


def widened(obstacles: Tensor, radius: float, panorama: Panorama) -> Tensor:
    """(B, columns) ranges, once each obstacle has grown by what `radius` exceeds the usual body's.

    A wide body among the true obstacles can go just where the usual one can among these. So the floor map, the planner
    and the policy all serve it as they are.
    """
    margin = radius - Body.radius
    if margin <= 0:
        return obstacles
    turns = panorama.directions[:, None] * panorama.directions.conj()
    ranges = obstacles.clamp(min=radius)[:, None]
    along, inside = ranges * turns.real, margin**2 - (ranges * turns.imag) ** 2
    is_hit = (along > 0) & (inside > 0) & (ranges < FAR)
    return torch.where(is_hit, along - inside.clamp(min=0).sqrt(), FAR).amin(2)
