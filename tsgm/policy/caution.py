"""Keep a real robot from moves that it cannot make. The policy learned among walls that let it slide along them."""

import math
from collections import deque

import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.rig import Body
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.panorama import FAR, Panorama
from tsgm.perception.pose import Pose
from tsgm.policy.steering import steer

LEAST_ROOM = 0.6
"""The share of a step that must be free for it to be tried."""
FULL_CIRCLES = 1.5
"""Of turning on the spot, over which that share falls to nothing."""
KEPT = 32
"""Blocked moves that are remembered."""
SAME_SPOT, SAME_WAY = 0.12, math.radians(25)
"""Metres and radians within which a move is one that was blocked before."""
TURNS = Action.LEFT, Action.RIGHT


class Caution:
    """For one robot."""

    def __init__(self, panorama: Panorama) -> None:
        self.panorama = panorama
        self.blocked: deque[tuple[Action, complex, complex]] = deque(maxlen=KEPT)
        """Each move, and the position and heading at which it ended."""
        self._turned = 0.0

    def choose(self, wanted: Action, preference: Tensor | None, previous: Tensor, reckoning: Reckoning) -> Action:
        """The best move that has room and has not just failed. `preference` (1, SECTORS) is what led to `wanted`."""
        pose, was_short = reckoning.pose, reckoning.motion.position.real < reckoning.stride / 5
        if reckoning.was_refused or (previous == Action.FORWARD and was_short):
            self.blocked.append((Action(int(previous)), complex(pose.position), complex(pose.heading)))
        if wanted not in (Action.FORWARD, *TURNS):
            return wanted
        sectors = self.panorama.sector_directions
        ways = torch.cat([sectors, sectors.new_ones(1)])
        room = self._room(ways, reckoning)
        # Hemmed in, it takes the roomiest way, since what it sees may be a false alarm.
        self._turned = self._turned + float(reckoning.turn) if int(previous) in TURNS else 0
        patience = max(1 - self._turned / (FULL_CIRCLES * math.tau), 0)
        is_open = room >= min(patience * LEAST_ROOM * float(reckoning.stride), 0.8 * float(room.max()))
        if preference is not None:
            preference = (preference + 1e-9) * is_open[:-1]
            wanted = Action(int(steer(preference, sectors, previous < 0, previous, reckoning.turn)))
        if wanted == Action.FORWARD and not is_open[-1]:
            lure = (is_open[:-1] * (1 + sectors.real) ** 4) * (1 if preference is None else preference[0])
            side = Action.LEFT if sectors[lure.argmax()].imag > 0 else Action.RIGHT
            wanted = Action(int(previous)) if int(previous) in TURNS else side
        if wanted in TURNS and self._was_blocked(wanted, ways[-1:], reckoning.pose):
            other = TURNS[wanted == Action.LEFT]
            is_wedged = self._was_blocked(other, ways[-1:], reckoning.pose)
            return Action.FORWARD if is_open[-1] or is_wedged else other
        return wanted

    def _room(self, ways: Tensor, reckoning: Reckoning) -> Tensor:
        """Metres that the body can go along each of `ways`, and less than none where it was blocked."""
        points = reckoning.view.scan.obstacles[0] * self.panorama.directions * ways[:, None].conj()
        inside = Body.radius**2 - points.imag**2
        free = torch.where((points.real > 0.02) & (inside > 0), points.real - inside.clamp(min=0).sqrt(), FAR)
        return free.amin(1).clamp(min=0).masked_fill(self._was_blocked(Action.FORWARD, ways, reckoning.pose), -1)

    def _was_blocked(self, action: Action, ways: Tensor, pose: Pose) -> Tensor:
        here = complex(pose.position)
        headings = [way for move, spot, way in self.blocked if move == action and abs(spot - here) < SAME_SPOT]
        return ((ways[:, None] * pose.heading * ways.new_tensor(headings).conj()).real > math.cos(SAME_WAY)).any(1)
