"""Where the goal is. Matching sectors propose poses for it, depth and colour test them, and the best is kept."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tsgm.core.batch import Batch, take
from tsgm.perception.alignment import refine
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import Panorama, length
from tsgm.perception.pose import Pose
from tsgm.perception.reprojection import compare
from tsgm.policy.interface import PolicyInput
from tsgm.policy.layers import mlp
from tsgm.policy.proposals import propose, support

DISBELIEF = -6.0
"""The lowest logit that a belief keeps."""


@dataclass
class Belief(Batch):
    pose: Pose
    """(B,) of the goal, in the agent's frame."""
    logit: Tensor
    """(B,) that this pose is right."""

    @classmethod
    def none(cls, count: int, device: torch.device) -> "Belief":
        return cls(Pose.still(count, device), torch.full((count,), DISBELIEF, device=device))


class Locator(nn.Module):
    def __init__(self, panorama: Panorama) -> None:
        super().__init__()
        self.panorama = panorama
        self.judge = mlp(22, 48, 1)

    def forward(
        self, inputs: PolicyInput, cosines: Tensor, rotation: Tensor, belief: Belief
    ) -> tuple[Belief, Pose, Tensor]:
        """The new belief, and the poses (B, G) that were tested with the logit of each being right.

        The first of those is the one that was believed already.
        """
        carried = inputs.reckoning.motion.inverse().then(belief.pose)
        poses, logits, contradiction = self.test(inputs.view, inputs.goal, cosines, rotation, carried)

        # A belief outlasts the sight of the goal, but fades fast once what is seen contradicts it.
        judged = logits.detach()
        faded = torch.lerp(belief.logit, judged[:, 0], (0.02 + contradiction).clamp(max=1))
        logit, best = torch.cat([faded[:, None], judged + 0.2], 1).max(1)
        pose = _in_front(carried, poses).map(lambda tensor: take(tensor, best))
        return Belief(pose, logit.clamp(min=DISBELIEF)), poses, logits

    def test(
        self, view: Percept, goal: Percept, cosines: Tensor, rotation: Tensor, carried: Pose
    ) -> tuple[Pose, Tensor, Tensor]:
        """The refined poses (B, G), `carried` first, their logits, and the share (B,) of pixels against the first."""
        panorama, cosines = self.panorama, cosines.detach()
        guesses = _in_front(carried, propose(panorama, view, goal, cosines, rotation.detach()))
        # It is the view that moves, since only the goal is likely to lack depth.
        seen_from_goal, misfits = refine(panorama, guesses.inverse(), view, goal)
        poses = seen_from_goal.inverse()

        there, back = compare(panorama, poses, goal, view), compare(panorama, seen_from_goal, view, goal)
        shares = torch.cat([there, back], 2)
        supported = support(panorama, poses, view, goal, cosines)
        of_pose = torch.stack([length(poses.position).clamp(max=10) / 3, 4 * supported, 10 * misfits], 2)
        of_pair = torch.stack([(view.place * goal.place).sum(1), view.estimated, goal.estimated], 1)
        facts = [4 * shares, (shares + 0.004).log() / 2 + 1.5, of_pose, of_pair[:, None].expand(*shares.shape[:2], -1)]
        logits = 3 * self.judge(torch.cat(facts, 2))[..., 0]
        return poses, logits, (there + back)[:, 0, 2:].sum(1)


def _in_front(first: Pose, others: Pose) -> Pose:
    return first.map(lambda one, rest: torch.cat([one[:, None], rest], 1), others)
