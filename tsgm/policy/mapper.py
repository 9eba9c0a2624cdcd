"""Keep track of where the agent is in an album, and add to the album wherever it goes that is new."""

import math

import torch
from torch import Tensor

from tsgm.memory.album import Album, Keyframes, Links, Picture
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.perception.pose import Pose
from tsgm.policy.spotter import Matches, Spotter

SPACING = 0.7
"""Metres between keyframes."""
NEARBY = 2.0
"""Metres within which keyframes are tried for a link."""
TRIED, SEARCHED = 3, 6
"""How many keyframes a view is compared with: of those expected nearby, and of the whole album."""
SLACK, DRIFT = 0.5, 0.08
"""By how much a match may differ from the reckoning: metres, and more for each metre along the links."""
TURN_SHARE = 0.4
"""Radians for each of those metres."""
SETTLED = 12.0
"""The evidence above which the agent does not search the whole album for a better match."""
LEAST_RIVAL = 5.0
"""The logit below which no match elsewhere overturns a place, however long it has gone unconfirmed."""


class Mapper:
    """All its tensors are on the CPU, and its poses are batches of one."""

    def __init__(self, album: Album, spotter: Spotter | None) -> None:
        """The agent may be anywhere in `album`. Without a spotter it can only lay down a chain of keyframes."""
        self.album = self._given = album
        self.spotter = spotter
        self.anchor: int | None = None
        """The keyframe by which the agent knows its place. None until it does."""
        self.offset = Pose.still(1)
        """The agent's pose in the anchor's frame."""
        self.evidence = 0.0 if len(album) else math.inf
        """For that place: the logits of the matches that have borne it out, each halved at every later look."""
        self._detour = 0.0
        self._since_look: Pose | None = None

    @property
    def pose(self) -> Pose:
        """In the frame of the graph's places."""
        return self._anchored(self.album.keyframes.poses)

    @property
    def pose_in_layout(self) -> Pose:
        return self._anchored(self.album.layout)

    def update(self, view: Percept, motion: Pose) -> bool:
        """Follow one step. Returns whether it found itself afresh, which drops all that it had added to the album."""
        motion = motion.map(Tensor.cpu)
        self.offset = self.offset.then(motion)
        if self._since_look:
            self._since_look = self._since_look.then(motion)
            if length(self._since_look.position) < (SPACING if self.anchor is not None else SPACING / 4):
                return False
        self._since_look = Pose.still(1)
        if not len(self.album):
            self._add_keyframe(view, Pose.still(1))
            return False
        nearby = self._match_nearby(view)
        support = nearby.logits[nearby.keyframes < len(self._given)].tolist() if nearby else []
        self.evidence = self.evidence / 2 + max(support, default=0)
        if self.evidence < SETTLED and self._search(view):
            return True
        if self.anchor is not None:
            self._extend(view, nearby)
        return False

    def _is_expected(self, matches: Matches) -> Tensor:
        """(S,) whether each lies where the reckoning puts it. A look-alike does not."""
        assert self.anchor is not None
        expected = self._expected(matches.keyframes)
        slack = SLACK + DRIFT * self.album.metres_from(self.anchor)[matches.keyframes]
        is_near = length(matches.poses.position - expected.position) < slack
        return is_near & (length(matches.poses.heading - expected.heading) < TURN_SHARE * slack)

    def _anchored(self, poses: Pose) -> Pose:
        assert self.anchor is not None
        return poses.select([self.anchor]).then(self.offset)

    def _expected(self, keyframes: Tensor) -> Pose:
        return self.pose_in_layout.inverse().then(self.album.layout.select(keyframes))

    def _match_nearby(self, view: Percept) -> Matches | None:
        if self.anchor is None or not self.spotter:
            return None
        album, walks = self.album, self.album.metres_from(self.anchor)
        spans = length(album.layout.position - self.pose_in_layout.position)
        # The keyframes just laid down, now behind, have nothing to add.
        is_behind = (torch.arange(len(album)) >= len(self._given)) & (spans > SPACING) & (walks < spans)
        is_wanted = (spans < NEARBY + DRIFT * walks) & ~is_behind
        if not is_wanted.any():
            return None
        likeness = (album.keyframes.embeddings @ view.place[0].cpu()).masked_fill(~is_wanted, -math.inf)
        tried = likeness.topk(min(TRIED, int(is_wanted.sum()))).indices
        matches = self.spotter.match(view, album, tried, self._expected(tried))
        return matches.select(self._is_expected(matches))

    def _search(self, view: Percept) -> bool:
        """Weigh the place that it believes in against the best match anywhere, and move there if that is surer."""
        assert self.spotter
        given = self._given
        tried = (given.keyframes.embeddings @ view.place[0].cpu()).topk(min(SEARCHED, len(given))).indices
        found = self.spotter.match(view, given, tried)
        least = 0.0
        if self.anchor is not None:
            agrees = self._is_expected(found)
            self.evidence = max([self.evidence, *found.logits[agrees].tolist()])
            found, least = found.select(~agrees), max(self.evidence, LEAST_RIVAL)
        if not found or found.logits[0] < least:
            return False
        self.album, self.evidence = given, float(found.logits[0])
        self._move_to(found.select([0]))
        return True

    def _extend(self, view: Percept, nearby: Matches | None) -> None:
        """Link the anchor to a keyframe that stands here, which is a new one unless there is one already."""
        left, offset, detour = self.anchor, self.offset, self._detour
        if nearby and nearby.lengths.min() < SPACING:
            here = nearby.select([int(nearby.lengths.argmin())])
            self._move_to(here)
            offset = offset.then(here.poses)
            self._link(left, here.keyframes, offset, length(offset.position) + detour)
            return
        self._add_keyframe(view, self.pose)
        self._link(left, torch.tensor([self.anchor]), offset, length(offset.position) + detour)
        if nearby:
            self._link(self.anchor, nearby.keyframes, nearby.poses, nearby.lengths)

    def _add_keyframe(self, view: Percept, pose: Pose) -> None:
        depth = (view.depth[0] * ~view.estimated).clamp(max=torch.finfo(torch.half).max).half()
        picture = Picture(view.rgb[0].to("cpu", copy=True), depth.cpu())
        self.anchor, self.offset, self._detour = len(self.album), Pose.still(1), 0.0
        self.album = self.album.with_keyframe(picture, Keyframes(view.place.cpu(), pose))

    def _move_to(self, match: Matches) -> None:
        self.anchor, self.offset = int(match.keyframes), match.poses.inverse()
        self._detour = float(match.lengths - length(match.poses.position))

    def _link(self, first: int | None, others: Tensor, poses: Pose, lengths: Tensor) -> None:
        assert first is not None
        ends = torch.stack([torch.full_like(others, first), others], 1)
        self.album = self.album.with_links(Links(ends, poses, lengths))
