"""Lead the agent along an album's links to where the goal was found in it. The floor map cuts the corners."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.memory.album import Album
from tsgm.memory.floor import CELL, CELLS, Floor
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.panorama import FAR, Panorama, length
from tsgm.policy.mapper import Mapper
from tsgm.policy.planner import cross_floor, ways_to

AHEAD = 5.0
"""Metres along the links within which a keyframe may be made for. Another storey's are further."""
BESIDE = 0.5
"""Metres within which a keyframe is passed already, and a destination has been reached."""
ONWARD_EFFORT = 1.4
"""What a metre along the links counts for. As it is more than one across the floor, far keyframes are made for."""
UNSEEN = 10.0
"""Metres added for a point on floor that has not been in sight, since the way there is then a guess."""
BEHIND = 3 * UNSEEN
"""Metres added for a keyframe that is no further on than one that has been passed."""
STRAYED = 2.0
"""Metres from a passed keyframe at which it no longer tells how far along the route the agent is."""
PATIENCE = 80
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
    """Metres to walk from there."""
    doubts: Tensor
    """Metres by which a sure destination may be further, and still be preferred."""
    logits: Tensor

    def spots(self, album: Album) -> Tensor:
        """(D,) in the album's layout."""
        return album.layout.select(self.keyframes).apply(self.points[:, None])[:, 0]


@dataclass(frozen=True)
class Waypoint:
    sector: int
    """Along which the way to it sets out."""
    goal: complex
    """The destination at the route's end, in the agent's frame."""
    logit: float
    """That this is the goal."""
    remaining: float
    """Metres to there, weighted by effort."""


@dataclass(frozen=True)
class _Plan:
    """The keyframes and destinations near one anchor."""

    album: Album
    anchor: int
    keyframes: Tensor
    """(P,) that each point is, or is seen from."""
    points: Tensor
    """(P,) in the album's layout."""
    onward: Tensor
    """(P,) metres from each to a destination, with its doubt."""
    ends: Tensor
    """(P,) that destination."""
    goals: Tensor
    """(D,) every destination, in the layout."""
    next_links: set[int]


class Guide:
    def __init__(self, destinations: Destinations) -> None:
        self.destinations = destinations
        self._shut: set[int] = set()
        self._nearest, self._stalled = math.inf, 0
        self._plan: _Plan | None = None
        self._passed = -1
        """The keyframe furthest along the route that the agent has been beside, if any."""

    def waypoint(
        self, mapper: Mapper, reckoning: Reckoning, floor: Floor, panorama: Panorama, never_turns_back: bool = False
    ) -> Waypoint | None:
        """What to make for across `floor`. None if the agent has not found itself, or no route is left.

        With `never_turns_back`, a keyframe that has been passed stays so, and the link onward from it is trusted.
        """
        if mapper.anchor is None or not len(self.destinations.keyframes):
            return None
        plan = self._plan
        if not plan or (plan.album, plan.anchor) != (mapper.album, mapper.anchor):
            plan = self._plan = self._planned(mapper.album, mapper.anchor)
        here, pose = mapper.pose_in_layout.inverse(), reckoning.pose
        points, goals = here.apply(plan.points)[0], here.apply(plan.goals)[0]
        on_floor = pose.apply(points[None].to(floor.corner.device))
        ways = ways_to(on_floor, floor, cross_floor(panorama, floor, pose)).map(lambda tensor: tensor[0].cpu())
        is_goal = plan.points == plan.goals[plan.ends]
        totals = ways.lengths + ONWARD_EFFORT * plan.onward + SHUT * ((length(points) < BESIDE) & ~is_goal)
        penalties = UNSEEN * _is_unseen(on_floor[0], floor)
        if never_turns_back:
            penalties = self._onward_only(penalties, plan, length(points), is_goal)
        best = int((totals + penalties).argmin())
        end, total = int(plan.ends[best]), float(totals[best])
        if total >= SHUT:
            return None
        if is_goal[best] and abs(goals[end]) < BESIDE:
            self._start_over(length(goals - goals[end]) > 2 * BESIDE)
            return None
        logit, doubt = float(self.destinations.logits[end]), float(self.destinations.doubts[end])
        if reckoning.was_refused or not reckoning.is_still:  # A pause is no sign of a shut door.
            self._watch_progress(total, plan, end)
        return Waypoint(int(ways.sectors[best]), complex(goals[end]), logit, total - ONWARD_EFFORT * doubt)

    def _onward_only(self, penalties: Tensor, plan: _Plan, distances: Tensor, is_goal: Tensor) -> Tensor:
        """(P,) `penalties`, as they are once the furthest keyframe passed is taken into account.

        At a corner, the last keyframe in sight is passed before the next comes into view. A guessed short cut or an
        earlier keyframe would then lead away, until the passed one was far enough off to be made for again.
        """
        is_passed = ~is_goal & (distances < torch.where(plan.keyframes == self._passed, STRAYED, BESIDE))
        if not is_passed.any():
            self._passed = -1
            return penalties
        furthest = plan.onward.masked_fill(~is_passed, math.inf).argmin()
        self._passed, ends = int(plan.keyframes[furthest]), plan.album.links.ends
        is_next = torch.isin(plan.keyframes, ends[(ends == self._passed).any(1)]) & ~is_goal
        return torch.where((plan.onward >= plan.onward[furthest]) & ~is_goal, BEHIND, penalties * ~is_next)

    def _planned(self, album: Album, anchor: int) -> _Plan:
        wanted, links = self.destinations, album.links
        barriers = SHUT * torch.tensor([link in self._shut for link in range(len(links.ends))])
        walks = album.metres_from(wanted.keyframes, links.lengths + barriers)
        to_go, ends = (walks + (wanted.lengths + wanted.doubts)[:, None]).min(0)
        spans, goals = album.metres_from(anchor, length(links.poses.position) + barriers), wanted.spots(album)
        is_near = (spans < AHEAD) & (to_go < SHUT)
        is_near[anchor] = True
        near_goals = is_near[wanted.keyframes].nonzero()[:, 0]
        is_past = to_go[links.ends] < to_go[anchor] - 0.1
        is_next = (is_past[:, 0] != is_past[:, 1]) & (spans[links.ends].amin(1) < AHEAD / 3)
        return _Plan(
            album,
            anchor,
            torch.cat([is_near.nonzero()[:, 0], wanted.keyframes[near_goals]]),
            torch.cat([album.layout.position[is_near], goals[near_goals]]),
            torch.cat([to_go[is_near], wanted.doubts[near_goals]]),
            torch.cat([ends[is_near], near_goals]),
            goals,
            set(is_next.nonzero()[:, 0].tolist()),
        )

    def _watch_progress(self, total: float, plan: _Plan, end: int) -> None:
        """When stalled, shut the links ahead. If there are none left to shut, give that destination up."""
        if total < self._nearest - 0.25:
            self._nearest, self._stalled = total, 0
        self._stalled += 1
        if self._stalled > PATIENCE:
            has_hope = bool(plan.next_links - self._shut)
            self._shut |= plan.next_links
            self._start_over((length(plan.goals - plan.goals[end]) > 2 * BESIDE) | has_hope)

    def _start_over(self, is_kept: Tensor) -> None:
        self.destinations = self.destinations.select(is_kept)
        self._nearest, self._stalled, self._plan, self._passed = math.inf, 0, None, -1


def _is_unseen(points: Tensor, floor: Floor) -> Tensor:
    """(P,) on the CPU. A point past the floor's rim goes by the cell at the rim."""
    x, y = (torch.view_as_real(points - floor.corner) / CELL).round().long().clamp(0, CELLS - 1).T
    return (floor.seen_from[0, x, y] >= FAR).cpu()
