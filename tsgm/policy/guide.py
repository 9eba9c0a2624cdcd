"""Lead the agent along an album's links to where the goal was found in it. The floor map cuts the corners."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.memory.album import Album
from tsgm.memory.floor import Floor
from tsgm.perception.alignment import Pose
from tsgm.perception.panorama import length
from tsgm.policy.mapper import Mapper
from tsgm.policy.planner import Ways, ways_to

AHEAD = 4.5
"""Metres along the links within which a keyframe may be made for. Another storey's are further."""
BESIDE = 0.5
"""Metres within which a keyframe is passed already, and a destination has been reached."""
ONWARD_EFFORT = 1.4
"""What a metre along the links counts for. As it is more than one across the floor, far keyframes are made for."""
PATIENCE = 60
"""Steps without coming nearer, after which the links ahead are taken to be shut."""
SHUT = 1000.0
"""Metres added to such a link."""


@dataclass
class Destinations(Batch):
    """(D,) points where the goal seems to be, each as seen from a keyframe."""

    keyframes: Tensor
    points: Tensor
    """Complex, in that keyframe's frame."""
    lengths: Tensor
    """Metres to walk from there, and more for a destination that is in doubt."""
    logits: Tensor


@dataclass
class Waypoint:
    point: Tensor
    """(1,) complex, in the agent's frame."""
    way: Ways
    """(1, 1)."""
    goal: complex
    """The destination at the route's end, in the agent's frame."""
    logit: float
    """That this is the goal."""
    remaining: float
    """Metres, weighted by effort."""


class Guide:
    def __init__(self, destinations: Destinations) -> None:
        self.destinations = destinations
        self._shut: set[tuple[int, int]] = set()
        self._nearest, self._stalled = math.inf, 0
        self._planned: tuple[Album, int] | None = None

    def waypoint(self, mapper: Mapper, pose: Pose, floor: Floor, field: Ways) -> Waypoint | None:
        """What to make for from `pose` on `floor`. None if the agent is lost, or no route is left."""
        if mapper.anchor is None or not len(self.destinations.keyframes):
            return None
        if self._planned != (mapper.album, mapper.anchor):
            self._plan(mapper.album, mapper.anchor)
        here = mapper.pose_in_layout.inverse()
        points, goals = here.apply(self._points)[0], here.apply(self._goals)[0]
        ways = ways_to(pose.apply(points[None].to(floor.corner.device)), floor, field)
        is_passed = (length(points) < BESIDE) & (points != goals[self._ends])
        totals = ways.lengths[0].cpu() + ONWARD_EFFORT * self._onward + SHUT * is_passed
        remaining, best = float(totals.min()), int(totals.argmin())
        if remaining >= SHUT:
            return None
        goal = goals[self._ends[best]]
        if points[best] == goal and abs(goal) < BESIDE:
            self._strike(length(goals - goal) < 2 * BESIDE)
            return None
        self._watch_progress(remaining)
        logit = float(self.destinations.logits[self._ends[best]])
        return Waypoint(
            points[best, None], ways.map(lambda tensor: tensor[:, best, None]), complex(goal), logit, remaining
        )

    def _plan(self, album: Album, anchor: int) -> None:
        """For each keyframe and destination near the anchor: where it is, and how far from which destination."""
        self._planned, wanted, layout = (album, anchor), self.destinations, album.layout
        if self._shut:
            is_shut = torch.tensor([tuple(ends) in self._shut for ends in album.links.ends.tolist()])
            album = replace(album, links=replace(album.links, lengths=album.links.lengths + SHUT * is_shut))
        to_go, ends = (album.metres_from(wanted.keyframes) + wanted.lengths[:, None]).min(0)
        is_near = album.metres_from(anchor) < AHEAD
        self._goals = layout.select(wanted.keyframes).apply(wanted.points[:, None])[:, 0]
        near_goals = is_near[wanted.keyframes].nonzero()[:, 0]
        doubts = (wanted.lengths - length(wanted.points) - 2).clamp(min=0)
        self._points = torch.cat([layout.position[is_near], self._goals[near_goals]])
        self._onward = torch.cat([to_go[is_near], doubts[near_goals]])
        self._ends = torch.cat([ends[is_near], near_goals])
        is_past = to_go[album.links.ends] < to_go[anchor] - 0.1
        is_next = (is_past[:, 0] != is_past[:, 1]) & (album.metres_from(anchor)[album.links.ends].amin(1) < AHEAD / 3)
        self._next_links = set(map(tuple, album.links.ends[is_next].tolist()))

    def _watch_progress(self, remaining: float) -> None:
        if remaining < self._nearest - 0.25:
            self._nearest, self._stalled = remaining, 0
        self._stalled += 1
        if self._stalled > PATIENCE:
            is_at_end = not self._next_links - self._shut
            self._shut |= self._next_links
            self._strike(torch.full_like(self.destinations.keyframes, is_at_end, dtype=torch.bool))

    def _strike(self, is_struck: Tensor) -> None:
        self.destinations = self.destinations.select(~is_struck)
        self._nearest, self._stalled, self._planned = math.inf, 0, None
