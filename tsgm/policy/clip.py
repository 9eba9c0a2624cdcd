"""The SGC paper's object-goal agent: a frozen CLIP ResNet-50 and a GRU. It reads neither depth nor the graph."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.actions import LEVEL_ACTIONS
from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES
from tsgm.core.devices import mixed_precision
from tsgm.core.errors import TsgmError
from tsgm.policy.interface import Digest, PolicyInput, PolicyOutput, Wanted
from tsgm.policy.layers import JoinedMLP, drawn, mlp

MODEL = "resnet50_clip.openai"
IMAGE, CELLS, CHANNELS = (64, 256), 2 * 8, 2048
"""The pixels that the panorama is resized to, and the feature map that comes of them."""
CODE_SIZE = 32


@dataclass
class ClipState(Batch):
    hidden: Tensor


@dataclass
class ClipDigest(Digest):
    features: Tensor
    """(B, CELLS, CHANNELS) float16."""


class ClipPolicy(nn.Module):
    belief_size = 512
    adaptable = ("codes", "actor", "critic")

    def __init__(self) -> None:
        super().__init__()
        self.codes, self.action = nn.Embedding(len(CATEGORIES), CODE_SIZE), nn.Embedding(len(LEVEL_ACTIONS), CODE_SIZE)
        self.compress, self.combine = mlp(CHANNELS, 128, CODE_SIZE), JoinedMLP(CODE_SIZE, CODE_SIZE, 128, CODE_SIZE)
        self.recur = nn.GRUCell((CELLS + 1) * CODE_SIZE, self.belief_size)
        self.actor, self.critic = nn.Linear(self.belief_size, len(LEVEL_ACTIONS)), nn.Linear(self.belief_size, 1)

    def encode_goal(self, goal: Wanted) -> Tensor:
        return self.codes(goal.category)

    def initial_state(self, goal: Wanted) -> ClipState:
        return ClipState(self.actor.weight.new_zeros(len(goal.category), self.belief_size))

    def forward(self, inputs: PolicyInput, goal_code: Tensor, state: ClipState) -> tuple[PolicyOutput, ClipState]:
        digest = ClipDigest(inputs.recall.step == 1, inputs.previous_action, clip_features(inputs.view.rgb))
        predictions, hidden = self.decide(digest, goal_code, state.hidden)
        return PolicyOutput(drawn(predictions["choice"]), predictions, digest), ClipState(hidden)

    def decide(self, digest: ClipDigest, goal_code: Tensor, hidden: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        view = self.combine(self.compress(digest.features.float()).relu(), goal_code).flatten(1)
        steps, beliefs = torch.cat([view, self.action(digest.previous_action)], 1), []
        for now, is_first in zip(steps.split(len(hidden)), digest.is_first.split(len(hidden)), strict=True):
            beliefs.append(hidden := self.recur(now, hidden * ~is_first[:, None]))
        belief = torch.cat(beliefs)
        logits, value = self.actor(belief), self.critic(belief.detach())[:, 0]
        return {"action": logits, "choice": logits, "value": value, "belief": belief}, hidden

    def carry_out(self, choice: Tensor, digest: ClipDigest) -> Tensor:
        return choice


@torch.no_grad()
def clip_features(rgb: Tensor) -> Tensor:
    """(B, rows, columns, 3) uint8 -> (B, CELLS, CHANNELS) float16."""
    trunk = _trunk(rgb.device)
    mean, deviation = (rgb.new_tensor(trunk.pretrained_cfg[key], dtype=torch.float32) for key in ("mean", "std"))
    image = functional.interpolate(((rgb / 255 - mean) / deviation).permute(0, 3, 1, 2), IMAGE, mode="bilinear")
    with mixed_precision(rgb.device):
        return trunk.forward_features(image).flatten(2).mT.half()


@cache
@torch.inference_mode(False)
def _trunk(device: torch.device) -> Any:
    """Its 150 MB stay in the hub's cache, and out of every checkpoint."""
    try:
        with torch.random.fork_rng(devices=[]):
            trunk = timm.create_model(MODEL, pretrained=True, num_classes=0, global_pool="")
    except Exception as error:  # The hub's client and safetensors each have errors of their own.
        raise TsgmError(
            f"cannot load timm/{MODEL} from the Hugging Face hub ({str(error).partition(chr(10))[0]}): "
            "it needs the network once"
        ) from error
    return trunk.eval().to(device).to(memory_format=torch.channels_last)
