"""Depth as the policy reads it: ranges round the base, and the heights of what lies under the arm."""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.kernels import allocating, device
from tsgm.tasks.armpointnav.arm import BODY, NUDGE, RIG
from tsgm.tasks.armpointnav.senses import Senses

SECTORS, FAR = 32, 8.0
BANDS = (0.12, 0.6, 1.1, BODY.height)
"""Heights between which each sector has a range of its own."""
CELLS = 16
"""Each way, a nudge wide: ahead from the base's middle, and to both sides."""
ARM_SHADOW, LOAD_SHADOW = 0.045, 0.085
"""Metres from the arm's axis, and from the middle of what it holds, within which a point is taken to be theirs."""
_RAYS, _SLOPES, _ELEVATION = RIG.column_stretch() * np.exp(1j * RIG.column_bearings()), RIG.row_slopes(), RIG.elevation
BEARINGS = np.angle(np.exp(1j * RIG.column_bearings()).reshape(SECTORS, -1).sum(1))


def lay_out(senses: Senses) -> tuple[Tensor, Tensor]:
    """(B, SECTORS, bands) metres to the nearest obstacle, and (B, CELLS, CELLS) top heights, -1 where unseen."""
    ranges = torch.full((len(senses.depth), SECTORS, len(BANDS) - 1), FAR)
    heights = torch.full((len(senses.depth), CELLS, CELLS), -1.0)
    load = torch.where(senses.holding[:, None], senses.wrist + senses.to_item, 0)
    tensors = senses.depth, senses.lift, senses.wrist, load, ranges, heights
    _scatter(_RAYS, _SLOPES, *(tensor.numpy() for tensor in tensors))
    return ranges, heights


@allocating
def _scatter(
    rays: np.ndarray,
    slopes: np.ndarray,
    depth: np.ndarray,
    lifts: np.ndarray,
    wrists: np.ndarray,
    loads: np.ndarray,
    ranges: np.ndarray,
    heights: np.ndarray,
) -> None:
    for frame in range(len(depth)):
        for row in range(len(slopes)):
            for column in range(len(rays)):
                metres = depth[frame, row, column]
                point, height = metres * rays[column], _ELEVATION + metres * slopes[row]
                if metres == 0 or height > BANDS[-1]:
                    continue
                reach = math.sqrt(point.real**2 + point.imag**2)
                if reach < 0.8 and _is_own(point.real, point.imag, height - lifts[frame], wrists[frame], loads[frame]):
                    continue
                if height > BANDS[0]:
                    place = frame, column * SECTORS // len(rays), int(height > BANDS[1]) + int(height > BANDS[2])
                    ranges[place] = min(ranges[place], reach)
                ahead, aside = math.floor(point.real / NUDGE), math.floor(point.imag / NUDGE) + CELLS // 2
                if 0 <= ahead < CELLS and 0 <= aside < CELLS:
                    heights[frame, ahead, aside] = max(heights[frame, ahead, aside], height)


@device
def _is_own(x: float, y: float, z: float, wrist: np.ndarray, load: np.ndarray) -> bool:
    """Of a point, given from the shoulder."""
    length = math.sqrt(wrist[0] ** 2 + wrist[1] ** 2 + wrist[2] ** 2)
    along = (x * wrist[0] + y * wrist[1] + z * wrist[2]) / length
    is_arm = along < length + ARM_SHADOW and x * x + y * y + z * z - along * along < ARM_SHADOW**2 and along > -0.15
    return is_arm or (x - load[0]) ** 2 + (y - load[1]) ** 2 + (z - load[2]) ** 2 < LOAD_SHADOW**2
