"""From a preference over directions to one of four actions. It serves the policy and its teacher alike."""

import math

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import angle

AHEAD, SHARE_OF_A_TURN = math.radians(9), 0.6
"""A wanted bearing under either is walked, not turned to."""
LOYALTY = 1.5
"""How much more the side of the current turn counts, so that two good ways do not cause dithering."""


def steer(preference: Tensor, facing: Tensor, stop: Tensor, previous_action: Tensor, turn: Tensor) -> Tensor:
    """(B,) actions from (B, SECTORS) probabilities, the sectors' directions, bool `stop`, and a turn's radians."""
    actions = torch.empty_like(previous_action)
    launch(_steer, len(actions), preference, facing, stop, previous_action, turn, actions)
    return actions


@kernel
def _steer(
    worker: int,
    workers: int,
    preference: np.ndarray,
    facing: np.ndarray,
    stop: np.ndarray,
    previous_action: np.ndarray,
    turn: np.ndarray,
    actions: np.ndarray,
) -> None:
    for row in range(worker, len(actions), workers):
        turning = int(previous_action[row] == Action.LEFT) - int(previous_action[row] == Action.RIGHT)
        strongest, bearing = -1.0, 0.0
        for middle in range(len(facing)):
            strength, pull = 0.0, 0j
            for beside in range(-1, 2):
                sector = (middle + beside) % len(facing)
                share = preference[row, sector] * (LOYALTY if turning * facing[sector].imag > 0 else 1.0)
                strength, pull = strength + share / (1 + abs(beside)), pull + share * facing[sector]
            if strength > strongest:
                strongest, bearing = strength, angle(pull)
        if stop[row]:
            actions[row] = Action.STOP.value
        elif abs(bearing) < max(AHEAD, SHARE_OF_A_TURN * turn[row]) or turning * bearing < 0:
            actions[row] = Action.FORWARD.value
        else:
            actions[row] = Action.LEFT.value if bearing > 0 else Action.RIGHT.value
