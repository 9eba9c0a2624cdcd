"""What an auxiliary loss is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from tsgm.core.batch import Batch
from tsgm.policy.interface import PolicyInput
from tsgm.tasks.labels import Labels

Notes = dict[str, Batch]
"""By the name of the loss that took them."""


class Sizes(NamedTuple):
    belief: int
    channels: int
    """Of `Percept.features`."""


class Auxiliary(nn.Module, ABC):
    needs_surroundings = False
    """Whether `Labels.surroundings` must be filled in."""
    horizon = 0
    """How many steps after a belief it looks at."""

    @abstractmethod
    def note(self, inputs: PolicyInput, labels: Labels) -> Batch:
        """What it needs to know of one step."""

    @abstractmethod
    def forward(self, beliefs: Tensor, notes: Any) -> Tensor:
        """The weighted loss of (T, B, size) beliefs. `notes` has B rows for each of those steps, and of any later."""


class Auxiliaries(nn.Module):
    """All those of a run. It is false if there are none."""

    def __init__(self, losses: Mapping[str, Auxiliary]) -> None:
        super().__init__()
        self._named, self.networks = dict(losses), nn.ModuleDict(losses)
        self.needs_surroundings = any(loss.needs_surroundings for loss in losses.values())
        self.horizons = {name: loss.horizon for name, loss in losses.items() if loss.horizon}

    def __bool__(self) -> bool:
        return bool(self._named)

    def note(self, inputs: PolicyInput, labels: Labels) -> Notes:
        return {name: loss.note(inputs, labels) for name, loss in self._named.items()}

    def forward(self, beliefs: Tensor, notes: Notes) -> dict[str, Tensor]:
        """Those that `notes` has notes of."""
        return {name: self._named[name](beliefs, own) for name, own in notes.items()}


def joined_notes(steps: Sequence[Notes]) -> Notes:
    """Step after step."""
    return {name: Batch.joined([step[name] for step in steps]) for name in steps[0]}
