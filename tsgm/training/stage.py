"""What a stage of training is given, and what it does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol as Interface

import numpy as np
import torch
from torch import Tensor

from tsgm.core.errors import require
from tsgm.policy.navigator import Navigator
from tsgm.sim.pool import ScenePool
from tsgm.tasks.protocol import Protocol
from tsgm.training.auxiliary import Auxiliaries
from tsgm.training.losses import Step
from tsgm.training.optimiser import Optimiser
from tsgm.training.ranks import Ranks

Losses = Callable[[Step], dict[str, Tensor]]
"""Named scalars, which are summed and logged as `loss/NAME`."""
Figures = dict[str, Tensor | float]
"""Scalars to log, by their full names. Tensors may stay on the device: they are fetched together."""


def joined_losses(*parts: dict[str, Tensor]) -> dict[str, Tensor]:
    """A researcher's loss with the name of one of ours would otherwise replace it without a sign."""
    losses: dict[str, Tensor] = {}
    for part in parts:
        require(losses.keys().isdisjoint(part), f"two losses are named {sorted(losses.keys() & part)}: rename yours")
        losses |= part
    return losses


@dataclass(frozen=True)
class Setup:
    """One rank's part in a stage."""

    navigator: Navigator
    """On `device`."""
    optimiser: Optimiser
    """Made from the stage's own settings. It averages gradients over the ranks."""
    scenes: ScenePool
    """This rank's share of them."""
    protocol: Protocol
    environments: int
    """This rank's share of them."""
    losses: Sequence[Losses]
    """Those of the policy's heads, then the researcher's own."""
    frames: int
    """The length of the stage, over all ranks."""
    rng: np.random.Generator
    """Differs between ranks, and on resuming."""
    device: torch.device
    ranks: Ranks
    kept: dict[str, Tensor]
    """Empty when the stage begins. What the stage puts here goes into checkpoints, and is here again on resuming."""
    auxiliaries: Auxiliaries
    """On `device`. The optimiser holds their weights too."""
    goals: int = 1
    """In a row, in each episode."""


class Stage(Interface):
    """Made as `Stage(config, setup)` when it begins or resumes. Its config has a `share` and an `optimiser`."""

    def update(self, progress: float) -> tuple[int, Figures]:
        """Learn a little, at `progress` from 0 to 1 through the stage. Returns this rank's frames (1 or more).

        Every rank must call `optimiser.descend` equally often.
        """
