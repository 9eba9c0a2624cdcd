"""What a policy is given and what it returns. Anything that follows `Policy` can be imitated and evaluated."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.observations import Observation
from tsgm.memory.graph import Recall
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.encoders import Percept
from tsgm.perception.pose import Pose


@dataclass
class Wanted(Batch):
    """An object goal."""

    category: Tensor
    """(B,) indices into CATEGORIES."""


@dataclass
class Sensors(Batch):
    """The further sensors of the object-goal task. A policy gets them if it has a true attribute `uses_sensors`."""

    rgb: Tensor
    """(B, rows, columns, 3) uint8, from the forward camera."""
    depth: Tensor
    """(B, rows, columns) metres along its axis."""
    hfov: Tensor
    """(B,) radians."""
    tilt: Tensor
    """(B,) radians upward."""
    pose: Pose
    """(B,) from the GPS and the compass, in the frame of the episode's start."""

    @classmethod
    def of(cls, batch: Observation, device: torch.device) -> "Sensors":
        assert batch.front
        readings = batch.front.depth, batch.front.hfov, batch.front.tilt, batch.gps, batch.compass
        depth, hfov, tilt, gps, compass = (torch.asarray(one, dtype=torch.float32, device=device) for one in readings)
        pose = Pose(torch.complex(gps[:, 0], -gps[:, 1]), torch.exp(1j * compass))
        return cls(torch.asarray(batch.front.rgb, device=device), depth, hfov.deg2rad(), tilt.deg2rad(), pose)


@dataclass
class PolicyInput(Batch):
    """One step's input, all of it derived from sensors and the agent's own actions."""

    view: Percept
    goal: Any
    """A `Percept` of the goal's photo, or what is `Wanted`."""
    recall: Recall
    reckoning: Reckoning
    previous_action: Tensor
    """(B,). STOP on an episode's first step."""
    sensors: Sensors | Batch = field(default_factory=Batch)


@dataclass
class Digest(Batch):
    """The little that a policy needs to make one step's decision again. Each policy adds fields of its own.

    Fields may be padded to other sizes at other steps, and zeros must then read as unused.
    """

    is_first: Tensor
    """(B,) bool: the step begins an episode."""
    previous_action: Tensor
    """(B,)."""


@dataclass
class PolicyOutput:
    action: Tensor
    """(B,)."""
    predictions: dict[str, Tensor]
    """What each head said, by name. Training applies the loss of the same name."""
    digest: Digest | None = None
    """From a `Replayable` policy."""


class Policy(Protocol):
    """A `torch.nn.Module` that keeps no state between calls.

    To take auxiliary losses or probes, it predicts its recurrent unit's output as `belief`, and has a `belief_size`.
    To learn new categories, it names its goal's codes and its action and value heads in `adaptable`.
    """

    def encode_goal(self, goal: Any) -> Tensor:
        """(B, ...), computed once an episode."""

    def initial_state(self, goal: Any) -> Any:
        """A `Batch` of recurrent state."""

    def __call__(self, inputs: PolicyInput, goal_code: Tensor, state: Any) -> tuple[PolicyOutput, Any]:
        """One step, and the state for the next."""


@runtime_checkable
class Replayable(Policy, Protocol):
    """A policy that can also learn from stored steps, as PPO needs. Its state has a tensor `hidden`."""

    def decide(self, digest: Any, goal_code: Tensor, hidden: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The predictions for T steps of B environments, and the `hidden` after the last.

        `digest` and `goal_code` have T * B rows, step after step. `hidden` has B, and is cleared where `is_first`.
        The predictions include `choice`, logits (T * B, choices), and `value`, which only `critic` is trained by.
        """

    def carry_out(self, choice: Tensor, digest: Any) -> Tensor:
        """The actions (B,) that sampled choices (B,) stand for, at the step of that digest."""
