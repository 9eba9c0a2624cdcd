"""The learned agent: a ring of sectors to choose the way, a patch of heights for the arm, and a GRU."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.checkpoint import load_weights, read_tensors, write_tensors
from tsgm.policy.layers import mlp
from tsgm.policy.sectors import RingBlock
from tsgm.policy.shipped import agent_file
from tsgm.tasks.armpointnav import TASK
from tsgm.tasks.armpointnav.arm import AT_REST, NUDGE, RIG, TUCKED, TURN, ArmAction
from tsgm.tasks.armpointnav.layout import BANDS, BEARINGS, CELLS, SECTORS, lay_out
from tsgm.tasks.armpointnav.reaching import CLEARANCES, COMFORTABLE, OVER_GOAL, OVER_ITEM
from tsgm.tasks.armpointnav.senses import Senses

SHIPPED = Path(__file__).with_name("agent.safetensors")
SIZE, RING_SIZE, PATCH_SIZE = 160, 48, 64
COLOUR_ROWS = 4
SCALES = (0.04, 0.15, 0.6)
"""Metres over which each reading's features change most."""
READINGS = 14
TEMPERATURE = 0.5
"""Always taking the likeliest action can go round in circles."""
REVERSALS = {ArmAction.LEFT: ArmAction.RIGHT, ArmAction.RIGHT: ArmAction.LEFT}


class Decision(NamedTuple):
    actions: Tensor
    """(B, 13) logits."""
    way: Tensor
    """(B, SECTORS) logits of the sector to walk toward."""
    belief: Tensor
    """(B, SIZE), which is also the state for the next step."""


class ArmPolicy(nn.Module):
    belief_size = SIZE
    known_scenes: frozenset[str] = frozenset()

    def __init__(self) -> None:
        super().__init__()
        self.sector = nn.Linear(2 * (len(BANDS) - 1) + 3 * COLOUR_ROWS + 6, RING_SIZE)
        self.ring = nn.Sequential(*(RingBlock(RING_SIZE, spread) for spread in (1, 2, 4, 8)), nn.LayerNorm(RING_SIZE))
        self.way, self.clearance = nn.Linear(RING_SIZE, 1), nn.Linear(RING_SIZE, 2)
        self.patch = nn.Sequential(
            nn.Conv2d(5, 16, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 24, 4, 2, 1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(24 * (CELLS // 4) ** 2, PATCH_SIZE),
        )
        self.readings = mlp(READINGS * len(SCALES) + 2 + len(ArmAction), SIZE, SIZE)
        self.join = nn.Sequential(mlp(SIZE + PATCH_SIZE + 3 * SECTORS + RING_SIZE, SIZE, SIZE), nn.LayerNorm(SIZE))
        self.memory, self.head = nn.GRUCell(SIZE, SIZE), mlp(2 * SIZE, SIZE, len(ArmAction))
        self._sectors = torch.tensor(BEARINGS, dtype=torch.float32).mul(1j).exp()
        cells = NUDGE * (torch.arange(CELLS) + 0.5)
        self._cells = torch.complex(cells[:, None], cells[None] - NUDGE * CELLS / 2)

    def forward(self, senses: Senses, belief: Tensor) -> Decision:
        """`belief` is the last step's, and is cleared where an episode begins."""
        holding = senses.holding[:, None]
        hand = senses.wrist + functional.pad(senses.lift[:, None], (2, 0))
        errand = torch.where(holding, senses.to_goal, senses.to_item)
        target = hand + senses.to_item + holding * senses.to_goal
        ranges, heights = lay_out(senses)
        sectors = self.ring(self._read_sectors(senses, ranges, _level(target)))
        way = self.way(sectors)[..., 0]
        now = self.join(
            torch.cat(
                [
                    self.readings(_readings(senses, errand, target)),
                    self.patch(self._read_patch(heights, hand, target)),
                    4 * way.softmax(1).detach(),
                    self.clearance(sectors).flatten(1),
                    sectors.mean(1),
                ],
                1,
            )
        )
        belief = self.memory(now, belief * (senses.previous_action != ArmAction.DONE)[:, None])
        return Decision(self.head(torch.cat([now, belief], 1)), way, belief)

    def _read_sectors(self, senses: Senses, ranges: Tensor, target: Tensor) -> Tensor:
        below = senses.rgb[:, RIG.height // 2 + 1 :: 4, ::2].permute(0, 3, 1, 2) / 64 - 2
        colours = functional.adaptive_avg_pool2d(below, (COLOUR_ROWS, SECTORS)).flatten(1, 2).mT
        distance, toward = target.abs()[:, None, None], (target.sgn()[:, None] * self._sectors.conj())[..., None]
        facts = toward.real, toward.imag, (8 * toward.real - 8).exp(), (distance + 0.1).log().expand(-1, SECTORS, 1)
        ahead = torch.view_as_real(self._sectors).expand(len(ranges), -1, -1)
        return self.sector(torch.cat([ranges.log(), (2 * (ranges - distance)).tanh(), colours, *facts, ahead], 2))

    def _read_patch(self, heights: Tensor, hand: Tensor, target: Tensor) -> Tensor:
        seen = heights >= -0.5
        above = [(5 * (heights - one[:, 2, None, None])).tanh() * seen for one in (hand, target)]
        near = [(-(self._cells - _level(one)[:, None, None]).abs() / 0.1).exp() for one in (hand, target)]
        return torch.stack([seen, *above, *near], 1)

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        write_tensors(path, TASK, self.state_dict(), {"task": TASK, "provenance": provenance})

    @classmethod
    def load(cls, name: str | Path | None = None) -> "ArmPolicy":
        """From a run's folder or its agent file; by default the shipped one."""
        path = SHIPPED if name in (None, "shipped", TASK) else agent_file(name or "")
        (tensors, header), policy = read_tensors(path, TASK), cls()
        load_weights(policy, tensors, path)
        policy.known_scenes = frozenset(header["provenance"]["settings"]["scene_names"])
        return policy.eval()


def choose(logits: Tensor, senses: Senses, dice: Sequence[np.random.Generator]) -> list[int]:
    """A draw for each row. It never repeats what has just failed, nor undoes the turn that it has just made."""
    odds, previous = logits.detach().numpy() / TEMPERATURE, senses.previous_action.tolist()
    for row, (action, failed) in enumerate(zip(previous, senses.failed.tolist(), strict=True)):
        if failed or action in REVERSALS:
            odds[row, action if failed else REVERSALS[action]] = -math.inf
    return (odds + [own.gumbel(size=len(ArmAction)) for own in dice]).argmax(1).tolist()


def _level(offsets: Tensor) -> Tensor:
    return torch.complex(offsets[:, 0], offsets[:, 1])


def _readings(senses: Senses, errand: Tensor, target: Tensor) -> Tensor:
    """`errand` is how far the hand has yet to go, and `target` where that is from the base.

    Each is measured from the value at which the best action changes.
    """
    level, wrist = _level(target), senses.wrist - torch.tensor([TUCKED, 0, 0])
    rise = errand[:, 2] + torch.where(senses.holding, OVER_GOAL[1], OVER_ITEM[1])
    metres = [
        *errand.T[:2],
        rise,
        rise + CLEARANCES[0] * NUDGE,
        errand[:, 0].abs() - errand[:, 1].abs(),
        _level(errand).abs(),
        *wrist.T,
        wrist[:, 0] - wrist[:, 1].abs(),
        senses.lift - AT_REST,
        level.abs() - COMFORTABLE,
        level.angle() / math.pi,
        level.angle().abs() - TURN / 2,
    ]
    graded = (torch.stack(metres, 1)[..., None] / torch.tensor(SCALES)).tanh().flatten(1)
    previous = functional.one_hot(senses.previous_action, len(ArmAction))
    return torch.cat([graded, previous, senses.holding[:, None], senses.failed[:, None]], 1)
