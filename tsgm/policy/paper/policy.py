"""From the view, the goal and the mixed graph to an action. All but the two LSTMs runs on every step at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from tsgm.core.actions import LEVEL_ACTIONS
from tsgm.core.batch import Batch
from tsgm.core.devices import mixed_precision
from tsgm.perception.encoders import EncoderConfig, Percept
from tsgm.policy.interface import PolicyInput, PolicyOutput
from tsgm.policy.layers import drawn
from tsgm.policy.mixer import Update
from tsgm.policy.paper.digest import Nodes, PaperDigest, Sight
from tsgm.policy.paper.reader import ExportedReader, Reader
from tsgm.policy.paper.sizes import OBJECT_SIZE, SIZE

STREAM_SIZE = 256
ACTION_SIZE = 32


@dataclass
class PaperState(Batch):
    hidden: Tensor
    """(B, place and object stream, output and cell, 2 layers, STREAM_SIZE)."""


class PaperPolicy(nn.Module):
    belief_size = 2 * STREAM_SIZE
    on_onnx = False
    """Whether inference on a CPU uses ONNX Runtime. It then keeps to the weights that it first ran with."""

    def __init__(self, encoders: EncoderConfig, update: Update, memory: bool) -> None:
        super().__init__()
        self.reader = Reader(encoders, update, memory)
        self.action = nn.Embedding(len(LEVEL_ACTIONS), ACTION_SIZE)
        self.place_stream = nn.LSTM(SIZE + 1 + ACTION_SIZE, STREAM_SIZE, 2)
        self.object_stream = nn.LSTM(2 * OBJECT_SIZE + ACTION_SIZE, STREAM_SIZE, 2)
        self.actor = nn.Linear(2 * STREAM_SIZE, len(LEVEL_ACTIONS))
        self.critic = nn.Linear(2 * STREAM_SIZE, 1)
        self._exported: ExportedReader | None = None

    def encode_goal(self, goal: Percept) -> Tensor:
        return self.encode_sight(Sight.of(goal))

    def encode_sight(self, goal: Sight, bfloat16: bool = False) -> Tensor:
        with mixed_precision(goal.image.device, bfloat16):
            return self.reader.encode_goal(goal)

    def initial_state(self, goal: Percept) -> PaperState:
        return PaperState(self.blank_hidden(len(goal.rgb)))

    def blank_hidden(self, rows: int) -> Tensor:
        return self.actor.weight.new_zeros(rows, 2, 2, 2, STREAM_SIZE)

    def forward(self, inputs: PolicyInput, goal_code: Tensor, state: PaperState) -> tuple[PolicyOutput, PaperState]:
        is_first = inputs.recall.step == 1
        digest = PaperDigest(is_first, inputs.previous_action, Sight.of(inputs.view), Nodes.of(inputs.recall))
        predictions, hidden = self.decide(digest, goal_code, state.hidden)
        return PolicyOutput(drawn(predictions["choice"]), predictions, digest), PaperState(hidden)

    def decide(
        self, digest: PaperDigest, goal_code: Tensor, hidden: Tensor, bfloat16: bool = False
    ) -> tuple[dict[str, Tensor], Tensor]:
        """`bfloat16` has a CPU read in the precision that a GPU always uses."""
        about_place, about_objects, auxiliary = self._read(digest.view, digest.nodes, goal_code, bfloat16)
        # The rest is float32: the LSTMs would add up rounding errors over an episode, and PPO takes ratios of logits.
        progress, at_goal = auxiliary.float().sigmoid().unbind(1)
        previous, is_first = self.action(digest.previous_action), digest.is_first.view(-1, len(hidden))
        about_place = torch.cat([about_place, at_goal[:, None], previous], 1)
        about_objects = torch.cat([about_objects, previous], 1)
        from_places, place_state = unroll(self.place_stream, about_place, is_first, hidden[:, 0])
        from_objects, object_state = unroll(self.object_stream, about_objects, is_first, hidden[:, 1])
        belief = torch.cat([from_places, from_objects], 1)
        logits, value = self.actor(belief), self.critic(belief.detach())[:, 0]
        predictions = {"action": logits, "choice": logits, "progress": progress, "at_goal": at_goal, "value": value}
        return predictions | {"belief": belief}, torch.stack([place_state, object_state], 1)

    def carry_out(self, choice: Tensor, digest: PaperDigest) -> Tensor:
        return choice

    def _read(self, sight: Sight, nodes: Nodes, goal_code: Tensor, bfloat16: bool) -> Sequence[Tensor]:
        if self.on_onnx and goal_code.is_cpu and torch.is_inference_mode_enabled():
            self._exported = self._exported or ExportedReader(self.reader, sight, nodes, goal_code)
            return self._exported(sight, nodes, goal_code)
        with mixed_precision(goal_code.device, bfloat16):
            return self.reader(sight, nodes, goal_code)


def unroll(stream: nn.LSTM, inputs: Tensor, is_first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Run (T * B, size) inputs from a (B, 2, layers, size) state, which is cleared where (T, B) `is_first`.

    The LSTM is called once for each stretch of steps in which no episode begins.
    """
    later_starts = (is_first[1:].any(1).nonzero()[:, 0] + 1).tolist()
    inputs, state, outputs = inputs.unflatten(0, is_first.shape), state.permute(1, 2, 0, 3), []
    for start, end in pairwise([0, *later_starts, len(is_first)]):
        output, state = _advance(stream, inputs[start:end], (state * ~is_first[start, :, None]).contiguous())
        outputs.append(output)
    return torch.cat(outputs).flatten(0, 1), state.permute(2, 0, 1, 3)


def _advance(stream: nn.LSTM, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    if len(inputs) > 1:
        outputs, after = stream(inputs, state.unbind())
        return outputs, torch.stack(after)
    # For one step, the module spends most of its time on laying out its weights afresh.
    output, layers = inputs[0], []
    for before, weights in zip(state.unbind(1), stream.all_weights, strict=True):
        output, cell = torch.lstm_cell(output, before.unbind(), *weights)
        layers.append(torch.stack([output, cell]))
    return output[None], torch.stack(layers, 1)
