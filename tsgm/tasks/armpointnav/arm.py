"""The robot: a round base, a lift, and a telescopic arm that swivels and pitches at the shoulder.

A posture is (..., 8): the base's x, y, z and yaw, the shoulder's height above it, and the wrist's offset from there.
Offsets are metres ahead of the base, to its left and up.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.poses import from_plane, seen_from
from tsgm.core.rig import Body, Rig


class ArmAction(IntEnum):
    """ManipulaTHOR's 13."""

    DONE = 0
    FORWARD = 1
    LEFT = 2
    RIGHT = 3
    PICK_UP = 4
    LIFT_UP = 5
    LIFT_DOWN = 6
    HAND_OUT = 7
    HAND_IN = 8
    HAND_LEFT = 9
    HAND_RIGHT = 10
    HAND_UP = 11
    HAND_DOWN = 12


BODY = Body(height=1.55)
RIG = Rig(yaws=(135, 90, 45, 0, -45, -90, -135, -180), hfov=45, width=16, height=96, elevation=1.5)
"""Above the arm, and tall enough to see a table's top from 0.3 m."""
STRIDE, TURN, NUDGE = 0.2, math.radians(45), 0.05
TUCKED, REACH = 0.1, 0.65
"""Metres: the least by which the hand is ahead of the shoulder, and the most that it is from there."""
LOWEST, HIGHEST, AT_REST = 0.1, 1.35, 0.9
"""The shoulder's heights."""

BASE, YAW, LIFT, AHEAD, ASIDE, UP, WRIST = np.s_[:3], 3, 4, 5, 6, 7, np.s_[5:]
MOVES = np.zeros((len(ArmAction), 8))
"""What each action adds to a posture. A step forward depends on the floor, and is not here."""
MOVES[[ArmAction.LEFT, ArmAction.RIGHT], YAW] = TURN, -TURN
MOVES[ArmAction.LIFT_UP :: 2, LIFT:], MOVES[ArmAction.LIFT_DOWN :: 2, LIFT:] = NUDGE * np.eye(4), -NUDGE * np.eye(4)
SLACK = 1e-6
"""For the rounding in a sum of nudges."""


def at_rest(position: ArrayLike, yaw: float) -> np.ndarray:
    return np.array([*np.asarray(position), yaw, AT_REST, TUCKED, 0, 0])


def is_possible(posture: np.ndarray) -> bool:
    """Whether its joints can do that."""
    is_in_reach = posture[AHEAD] > TUCKED - SLACK and math.hypot(*posture[WRIST]) < REACH + SLACK
    return bool(is_in_reach and LOWEST - SLACK < posture[LIFT] < HIGHEST + SLACK)


def is_tucked(posture: np.ndarray) -> bool:
    return math.dist(posture[WRIST], (TUCKED, 0, 0)) < SLACK


def shoulder_of(postures: np.ndarray) -> np.ndarray:
    return postures[..., BASE] + postures[..., LIFT, None] * (0, 1, 0)


def hand_of(postures: np.ndarray) -> np.ndarray:
    return shoulder_of(postures) + in_scene(postures[..., WRIST], postures[..., YAW])


def in_scene(offsets: np.ndarray, yaws: ArrayLike) -> np.ndarray:
    """(..., 3) offsets of a robot with those yaws, along the scene's axes."""
    vectors = from_plane((offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(1j * np.asarray(yaws)))
    vectors[..., 1] = offsets[..., 2]
    return vectors


def offset_between(start: np.ndarray, end: np.ndarray, yaw: float) -> np.ndarray:
    """Of two (3,) points of the scene, for a robot with that yaw."""
    level = seen_from(start, yaw, end)
    return np.array([level.real, level.imag, end[1] - start[1]])


def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(N, 8) postures from the one to the other, so close that the hand passes through nothing unnoticed."""
    change = end - start
    metres = np.abs(change).sum() - (1 - REACH) * abs(change[YAW])
    steps = max(1, math.ceil(metres / (NUDGE / 2) - SLACK))
    return start + change * (np.arange(steps + 1)[:, None] / steps)
