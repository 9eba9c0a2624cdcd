"""CPCA-16: from a belief and the actions that followed, tell each of the next 16 views from a random one."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.actions import Action
from tsgm.core.batch import Batch
from tsgm.policy.interface import PolicyInput
from tsgm.policy.layers import mlp
from tsgm.tasks.labels import Labels
from tsgm.training.auxiliary.interface import Auxiliary, Sizes

SIZE, ACTION_SIZE, WEIGHT = 64, 4, 0.1
PARTS = 8
"""Of the panorama, each with features of its own, so that a turn shows."""


@dataclass
class Glimpse(Batch):
    view: Tensor
    previous_action: Tensor
    is_first: Tensor


class ActionConditionedPrediction(Auxiliary):
    horizon = 16

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.of_belief, self.action = nn.Linear(sizes.belief, SIZE), nn.Embedding(len(Action), ACTION_SIZE)
        self.of_view = nn.Sequential(nn.LayerNorm(PARTS * sizes.channels), nn.Linear(PARTS * sizes.channels, SIZE))
        self.imagine, self.judge = nn.GRU(ACTION_SIZE, SIZE), mlp(2 * SIZE, SIZE, 1)

    def note(self, inputs: PolicyInput, labels: Labels) -> Glimpse:
        view = functional.adaptive_avg_pool2d(inputs.view.features, (1, PARTS)).flatten(1)
        return Glimpse(view, inputs.previous_action, inputs.recall.step == 1)

    def forward(self, beliefs: Tensor, notes: Glimpse) -> Tensor:
        rows, is_known = futures(notes.is_first.view(-1, beliefs.shape[1]), len(beliefs), self.horizon)
        start = self.of_belief(beliefs.flatten(0, 1)).tanh()
        contexts, views = (
            self.imagine(self.action(notes.previous_action[rows]), start[None])[0],
            self.of_view(notes.view),
        )
        real, random = (
            self.judge(torch.cat([contexts, views[some]], 2))[..., 0]
            for some in (rows, torch.randint_like(rows, len(views)))
        )
        surprise = functional.softplus(-real) + functional.softplus(random)
        return WEIGHT * (surprise * is_known).sum() / is_known.sum().clamp(min=1)


def futures(is_first: Tensor, steps: int, horizon: int) -> tuple[Tensor, Tensor]:
    """For the first `steps` of (T, B) notes: (horizon, steps * B) the rows that follow, and which share its episode."""
    now = torch.arange(steps * is_first.shape[1], device=is_first.device)
    later = now + is_first.shape[1] * torch.arange(1, horizon + 1, device=now.device)[:, None]
    rows, episodes = later.clamp(max=is_first.numel() - 1), is_first.cumsum(0).flatten()
    return rows, (rows == later) & (episodes[rows] == episodes[now])
