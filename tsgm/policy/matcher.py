"""The `compact` policy with a photo as its goal."""

import torch
from torch import Tensor, nn

from tsgm.memory.floor import Floor
from tsgm.perception.encoders import EncoderConfig, Percept
from tsgm.perception.pose import Pose
from tsgm.policy.compact import SIZE, Reader, SectorPolicy
from tsgm.policy.interface import PolicyInput
from tsgm.policy.lead import Lead
from tsgm.policy.locator import Belief, Locator
from tsgm.policy.mixer import Update
from tsgm.policy.planner import Ways, ways_to
from tsgm.policy.sectors import SectorEncoder, SectorMatcher


class MatcherPolicy(SectorPolicy):
    holds_course = True

    def __init__(self, encoders: EncoderConfig, update: Update, memory: bool, reader: Reader = "tsgm") -> None:
        super().__init__(encoders, update, memory, reader)
        self.encoder = SectorEncoder(encoders, SIZE)
        self.matcher = SectorMatcher(SIZE)
        self.locator = Locator(self.panorama)
        self.from_match = nn.Linear(3 * SIZE + 1, SIZE // 2)

    def encode_goal(self, goal: Percept) -> Tensor:
        return self.encoder(goal)

    def no_clues(self, count: int, device: torch.device) -> Belief:
        return Belief.none(count, device)

    def seek(
        self, inputs: PolicyInput, goal_code: Tensor, clues: Belief, floor: Floor, field: Ways
    ) -> tuple[Lead, Belief]:
        view, goal = self.encoder(inputs.view), inputs.goal
        cosines, match, rotation, aligned = self.matcher(view, goal_code)
        belief, tested, located = self.locator(inputs, cosines, rotation, clues)
        poses = {"located": _with_pose(located, tested), "believed": _with_pose(belief.logit, belief.pose)}
        lead = Lead(
            sectors=self.from_match(torch.cat([view, aligned, view * aligned, 4 * cosines.amax(2, True) - 2], 2)),
            belief=belief,
            way=ways_to(inputs.reckoning.pose.apply(belief.pose.position[:, None]), floor, field),
            evidence=located.detach(),
            likeness=torch.linalg.vecdot(inputs.view.place, goal.place),
            is_estimated=goal.estimated,
            place=goal.place,
            objects=inputs.recall.objects.cosines(goal.detections, goal.objects).amax(1),
            predictions={"rotation": rotation, "match": match, **poses},
        )
        return lead, belief


def _with_pose(logit: Tensor, pose: Pose) -> Tensor:
    return torch.cat([logit[..., None], torch.view_as_real(pose.position), torch.view_as_real(pose.heading)], -1)
