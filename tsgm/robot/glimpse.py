"""Guess how a robot moved between two panoramas, for recordings and tours that have no odometry."""

import math

import cv2
import numpy as np

from tsgm.core.actions import Action
from tsgm.core.observations import Odometry
from tsgm.robot.frames import Outcome

BLOCK = 4
"""Pixels a side of the squares that noise is averaged over."""
STILL, ON_THE_SPOT = 0.004, 0.02
"""Shares of a picture's variance that may change, beyond its noise, without a move and in a mere turn."""
LEAST_TURN = math.radians(4)


def guess_outcome(before: np.ndarray, after: np.ndarray) -> Outcome:
    """Both are the rig's (rows, columns, 3) uint8. The agent refines the guess, but only from near the truth."""
    first, second = _standardised(before), _standardised(after)
    if _change(first, second) < STILL:
        return Outcome(Action.STOP)
    columns = first.shape[1]
    agreement = np.fft.irfft((np.fft.rfft(second) * np.fft.rfft(first).conj()).sum(0), columns)
    shift = int(agreement.argmax())
    turn = math.remainder(math.tau * shift / columns, math.tau)
    if abs(turn) < LEAST_TURN:
        return Outcome(Action.FORWARD)
    if _change(np.roll(first, shift, 1), second) < ON_THE_SPOT:
        return Outcome(Action.LEFT if turn > 0 else Action.RIGHT, moved=Odometry(0, 0, turn))
    return Outcome(Action.FORWARD, moved=Odometry(0.125, 0, turn))


def _standardised(rgb: np.ndarray) -> np.ndarray:
    """Grey, with a mean of 0 and a variance of 1, which undoes flicker."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return (grey - grey.mean()) / (grey.std() + 1)


def _change(first: np.ndarray, second: np.ndarray) -> float:
    """The variance of the blurred difference, less what noise in single pixels would leave of it."""
    difference = second - first
    return float(cv2.blur(difference, (BLOCK, BLOCK)).var() - difference.var() / BLOCK**2)
