"""Which keyframes of an album a panorama overlaps, and where they stand. The locator of goal photos judges that."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tsgm.core.batch import Batch, take
from tsgm.core.observations import Observation
from tsgm.memory.album import Album, Picture
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.perception.pose import Pose
from tsgm.policy.matcher import MatcherPolicy
from tsgm.policy.navigator import Navigator

SURE = 3.0
"""The logit above which a match counts."""
DETOUR = 6.0
"""Metres added for getting round whatever stands in a straight line. The floor map finds any shorter way."""


@dataclass
class Matches(Batch):
    """On the CPU, with the surest first."""

    keyframes: Tensor
    """(S,)."""
    poses: Pose
    """(S,) of each, in the frame of the view."""
    logits: Tensor
    lengths: Tensor
    """(S,) about how many metres it is to walk there."""

    def __len__(self) -> int:
        return len(self.keyframes)


class Spotter:
    def __init__(self, navigator: Navigator, policy: MatcherPolicy) -> None:
        """`policy` was trained with the same encoders as `navigator`. Only its matcher and its locator are used."""
        self.navigator, self.policy = navigator, policy
        self._perceived: WeakKeyDictionary[Picture, Percept] = WeakKeyDictionary()

    def __reduce__(self) -> tuple:
        return Spotter, (self.navigator, self.policy)

    def match(
        self, view: Percept, album: Album, keyframes: Tensor, expected: Pose | None = None, least: float = SURE
    ) -> Matches:
        """The `keyframes` (S,) that one `view` overlaps with a logit over `least`. `expected` poses are tried."""
        others = self.views(album, keyframes)
        poses, logits = self.locate(view, others, expected)
        room = torch.maximum(self.room_toward(view, poses.position), self.room_toward(others, poses.inverse().position))
        matches = Matches(keyframes, poses, logits, self.metres_to(poses.position, room))
        return matches.select(logits.argsort(descending=True)[: int((logits > least).sum())])

    def locate(self, view: Percept, others: Percept, expected: Pose | None = None) -> tuple[Pose, Tensor]:
        """The likeliest pose (S,) of each of `others` in the frame of one `view`, and its logit."""
        count, policy, device = len(others.place), self.policy, view.place.device
        guesses = (expected or Pose.still(count)).map(lambda tensor: tensor.to(device))
        cosines, _, rotation, _ = policy.matcher(policy.encoder(view).expand(count, -1, -1), policy.encoder(others))
        poses, logits, _ = policy.locator.test(view.select([0] * count), others, cosines, rotation, guesses)
        logit, best = logits.max(1)
        return poses.map(lambda tensor: take(tensor, best).cpu()), logit.cpu()

    def views(self, album: Album, keyframes: Tensor) -> Percept:
        """Each is perceived when first asked for, and kept for as long as its picture is."""
        pictures = [album.pictures[index] for index in keyframes.tolist()]
        for picture in pictures:
            if picture not in self._perceived:
                self._perceived[picture] = self.navigator.perceive(Observation(picture.rgb[None], picture.depth[None]))
        return Percept.joined([self._perceived[picture] for picture in pictures])

    def room_toward(self, views: Percept, points: Tensor) -> Tensor:
        """(S,) metres that the body could walk toward each point, from one view or from one for each."""
        panorama = self.navigator.encoders.panorama
        sectors = (points[:, None] * panorama.sector_directions.cpu().conj()).real.argmax(1)
        return take(panorama.clearance(views.scan.obstacles).cpu().expand(len(points), -1), sectors)

    @staticmethod
    def metres_to(points: Tensor, room: Tensor) -> Tensor:
        return length(points) + DETOUR * (room < length(points))
