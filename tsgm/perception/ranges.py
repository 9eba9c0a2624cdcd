"""What a real robot adds to a panorama's view from above: a laser's ranges, and a body wider than the agent's own."""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.observations import Laser
from tsgm.perception.panorama import FAR, Outline, Panorama, Scan, length

TOUCHING = 0.05
"""Metres from the scanner, for what is too near for it to measure."""
WIDEST_GAP = math.radians(3)
"""Between two beams. A column in a wider gap has no reading."""
USUAL_ROOM = 0.2
"""Metres that the usual body keeps from obstacles in training: its radius, rounded up to the navmesh's cells."""
BASELINE = 0.12
"""Metres to either side over which a laser's wall must be flat. Over less, noise would set its slant."""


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
    """(B, columns) metres to obstacles. Estimated ones count only where the laser has no return: they shut doors."""
    ranges, seen = length(points), view.scan.obstacles
    return torch.where((points == 0) | ((seen < ranges) & ~view.estimated[:, None]), seen, ranges)


def laser_scan(points: Tensor) -> Scan:
    """A laser's points as walls, to match one sweep to another."""
    ranges, count = length(points), points.shape[1]
    reach = (BASELINE * count / math.tau / (ranges + 1e-3)).ceil().clamp(2, count // 12).long()
    columns = torch.arange(count, device=points.device)
    earlier, later = (points.gather(1, (columns + side * reach) % count) for side in (-1, 1))
    before, after = (points - earlier).sgn(), (later - points).sgn()
    is_flat = ((before * after.conj()).real > 0.95) & (earlier * points * later != 0)
    return Scan(points, -1j * (before + after).sgn() * is_flat, ranges)


def widened(obstacles: Tensor, radius: float, panorama: Panorama) -> Tensor:
    """(B, columns) ranges, once each obstacle has grown by what `radius` exceeds USUAL_ROOM.

    A wide body among the true obstacles can go just where the usual one can among these. So the floor map, the planner
    and the policy all serve it as they are.
    """
    margin = radius - USUAL_ROOM
    if margin <= 0:
        return obstacles
    turns = panorama.directions[:, None] * panorama.directions.conj()
    ranges = obstacles.clamp(min=radius)[:, None]
    along, inside = ranges * turns.real, margin**2 - (ranges * turns.imag) ** 2
    is_hit = (along > 0) & (inside > 0) & (ranges < FAR)
    return torch.where(is_hit, along - inside.clamp(min=0).sqrt(), FAR).amin(2)
