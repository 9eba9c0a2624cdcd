"""The `compact` policy: it keeps directions where the paper pools them away, and picks a sector to walk toward."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch, take
from tsgm.core.devices import mixed_precision
from tsgm.memory.floor import Floor
from tsgm.memory.reckoning import turning
from tsgm.perception.encoders import EncoderConfig
from tsgm.perception.panorama import SECTORS, Panorama
from tsgm.policy.bearings import SECTOR_FACTS, SITUATION_FACTS, take_bearings
from tsgm.policy.interface import Digest, PolicyInput, PolicyOutput
from tsgm.policy.layers import mlp
from tsgm.policy.lead import Lead
from tsgm.policy.mixer import Update
from tsgm.policy.planner import Ways, cross_floor
from tsgm.policy.reader import GraphReader
from tsgm.policy.sectors import RingBlock
from tsgm.policy.steering import steer
from tsgm.policy.trail import Trail
from tsgm.policy.vgm import VgmReader

Reader = Literal["tsgm", "vgm", "none"]
SIZE = 64
STOP_ABOVE = math.log(4)
"""The logit of a probability of 0.8."""
BOREDOM = 0.7
"""What each earlier step along the same way takes off that way's logit."""
WORN, STUBBORN = 0.5, 3.0
"""Where some way has been walked more often than the first, the excess, up to the second, is added to the logit of
going straight on and taken off that of turning back. Otherwise the agent can turn about at every step, for ever."""
RESOLVE = 3.0
"""Logits are multiplied by this for sampling, so that PPO explores near what the agent does when evaluated."""


@dataclass
class CompactState(Batch):
    hidden: Tensor
    """(B, SECTORS, SIZE / 2), turned with the agent."""
    clues: Batch
    """What is known so far of where the goal is."""
    trail: Trail
    floor: Floor


@dataclass
class CompactDigest(Digest):
    """Matching and locating are already done, so PPO leaves them as imitation made them."""

    turn: Tensor
    """(B,) radians."""
    sectors: Tensor
    """(B, SECTORS, SIZE / 2 + SECTOR_FACTS)."""
    situation: Tensor
    """(B, SITUATION_FACTS)."""
    wear: Tensor
    """(B, SECTORS)."""
    pull: Tensor
    """That of `Lead`, with the pull of its course."""
    notes: Batch
    """The reader's, of the graph. Empty without a reader."""

    def appeal(self, direction: Tensor) -> Tensor:
        """(B, SECTORS) the network's logits of the ways, with the rules' pull and boredom."""
        return direction + self.pull[:, :-1] - BOREDOM * self.wear


class SectorPolicy(nn.Module, ABC):
    """All of `compact` that does not depend on the kind of goal."""

    holds_course = False
    """Whether it leans toward its last course on worn floor. Never in imitation, whose teacher has the cure to show."""
    belief_size = SECTORS * SIZE // 2

    def __init__(self, encoders: EncoderConfig, update: Update, memory: bool, reader: Reader) -> None:
        super().__init__()
        self.panorama, self.has_memory = Panorama(encoders.rig), memory
        self.from_geometry = mlp(SIZE // 2 + SECTOR_FACTS, SIZE, SIZE)
        self.from_situation = nn.Linear(SITUATION_FACTS, SIZE)
        self.before_memory = RingBlock(SIZE)
        self.reader: GraphReader | VgmReader | None = None
        if memory and reader != "none":
            is_ours = reader == "tsgm"
            self.reader = GraphReader(self.panorama, encoders, SIZE, update) if is_ours else VgmReader(encoders, SIZE)
        self.after_memory = RingBlock(SIZE)
        self.recur = nn.GRUCell(SIZE, SIZE // 2)
        self.from_state = nn.Linear(SIZE // 2, SIZE)
        self.from_whole = nn.Linear(2 * SIZE, SIZE)
        self.conclude = nn.Sequential(RingBlock(SIZE, 2), RingBlock(SIZE), nn.LayerNorm(SIZE))
        self.sector_heads = nn.Linear(SIZE, 2)
        self.heads = mlp(2 * SIZE + SITUATION_FACTS, SIZE, 3)
        self.critic = mlp(2 * SIZE + SITUATION_FACTS, SIZE, 1)

    @abstractmethod
    def no_clues(self, count: int, device: torch.device) -> Batch:
        """What `seek` begins an episode with."""

    @abstractmethod
    def seek(self, inputs: PolicyInput, goal_code: Tensor, clues: Any, floor: Floor, field: Ways) -> tuple[Lead, Batch]:
        """Where the goal is, and the clues to go on from at the next step."""

    def initial_state(self, goal: Batch) -> CompactState:
        count, device = len(next(iter(vars(goal).values()))), self.panorama.stretch.device
        hidden = self.panorama.stretch.new_zeros(count, SECTORS, SIZE // 2)
        return CompactState(
            hidden, self.no_clues(count, device), Trail.empty(count, device), Floor.unknown(count, device)
        )

    def forward(self, inputs: PolicyInput, goal_code: Tensor, state: CompactState) -> tuple[PolicyOutput, CompactState]:
        panorama, taken, reckoning = self.panorama, inputs.previous_action, inputs.reckoning
        if not self.has_memory:
            state = replace(self.initial_state(inputs.goal), hidden=state.hidden)
        trail = state.trail.after(taken, reckoning.pose)
        floor = state.floor.after(taken, reckoning, inputs.view.scan.obstacles, panorama)
        wear, field = trail.wear(reckoning.pose, panorama), cross_floor(panorama, floor, reckoning.pose)
        lead, clues = self.seek(inputs, goal_code, state.clues, floor, field)
        facts, situation = take_bearings(panorama, inputs, lead, wear, self.has_memory)
        notes = self.reader.take_notes(inputs, lead, floor, field) if self.reader else Batch()
        is_first, sectors = inputs.recall.step == 1, torch.cat([lead.sectors, facts], 2)
        pull = wear.new_zeros(len(wear), SECTORS + 1) if lead.pull is None else lead.pull
        if self.holds_course and not self.training:
            along = (panorama.sector_directions * trail.course(reckoning.pose).conj()[:, None]).real
            pull = pull + functional.pad((wear.amax(1, True) - WORN).clamp(0, STUBBORN) * along, (0, 1))
        digest = CompactDigest(is_first, taken, reckoning.turn, sectors, situation, wear, pull, notes)

        predictions, hidden = self.decide(digest, goal_code, state.hidden)
        stops = predictions["stop"] + pull[:, -1] > STOP_ABOVE
        preference = digest.appeal(predictions["direction"].detach()).softmax(1)
        action = steer(preference, panorama.sector_directions, stops, taken, reckoning.turn)
        return PolicyOutput(action, predictions | lead.predictions, digest), CompactState(hidden, clues, trail, floor)

    def decide(self, digest: CompactDigest, goal_code: Tensor, hidden: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """A choice is a sector to steer toward, or else the last one, which is to stop."""
        with mixed_precision(hidden.device):
            sectors = self.from_geometry(digest.sectors) + self.from_situation(digest.situation)[:, None]
            sectors = self.before_memory(sectors)
            sectors, of_graph = self.reader(sectors, digest.notes) if self.reader else (sectors, {})
            sectors = self.after_memory(sectors)
            remembered = self._remember(sectors, digest, hidden)
            sectors = sectors + self.from_state(remembered)
            sectors = self.conclude(sectors + self.from_whole(_pooled(sectors))[:, None]).float()

        whole = torch.cat([_pooled(sectors), digest.situation], 1)
        direction, bearing = self.sector_heads(sectors).unbind(2)
        half_stop, visible, log_distance = self.heads(whole).unbind(1)
        ways = (RESOLVE * digest.appeal(direction)).log_softmax(1)
        predictions = {
            "direction": direction,
            "stop": 2 * half_stop,
            "visible": visible,
            "log_distance": log_distance,
            "bearing": bearing,
            "choice": torch.cat([ways, RESOLVE * (2 * half_stop[:, None] + digest.pull[:, -1:] - STOP_ABOVE)], 1),
            "value": self.critic(whole.detach())[:, 0],
            "belief": remembered.flatten(1).float(),
        }
        return predictions | of_graph, remembered[-len(hidden) :].float()

    def carry_out(self, choice: Tensor, digest: CompactDigest) -> Tensor:
        preference = functional.one_hot(choice, SECTORS + 1)[:, :SECTORS].float()
        return steer(
            preference, self.panorama.sector_directions, choice == SECTORS, digest.previous_action, digest.turn
        )

    def _remember(self, sectors: Tensor, digest: CompactDigest, hidden: Tensor) -> Tensor:
        """The recurrent state after each step. A left turn moves the scene to the right."""
        shift = turning(digest.previous_action) * (digest.turn * (SECTORS / math.tau)).round().long()
        sources = (torch.arange(SECTORS, device=hidden.device) - shift[:, None]) % SECTORS
        states = []
        for now, source, goes_on in zip(
            *(one.split(len(hidden)) for one in (sectors, sources, ~digest.is_first)), strict=True
        ):
            turned = take(hidden, source) * goes_on[:, None, None]
            hidden = self.recur(now.flatten(0, 1), turned.flatten(0, 1)).view_as(hidden)
            states.append(hidden)
        return torch.cat(states)


def _pooled(sectors: Tensor) -> Tensor:
    return torch.cat([sectors.mean(1), sectors.amax(1) / 2], 1)
