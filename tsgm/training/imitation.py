"""DAgger on a batch of environments. Gradients flow through the rollout itself, so each frame is computed once."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.devices import quick_products
from tsgm.core.errors import require, require_positive
from tsgm.tasks.env import EnvConfig
from tsgm.training.auxiliary.backlog import Backlog
from tsgm.training.fleet import Fleet
from tsgm.training.losses import teach
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.returns import DISCOUNT, advantages_of
from tsgm.training.stage import Figures, Setup, joined_losses


@dataclass(frozen=True)
class ImitationConfig:
    share: float = 0.85
    """Of the run's frames, against the other stages' shares. 0 skips the stage."""
    optimiser: OptimiserConfig = field(default_factory=OptimiserConfig)
    env: EnvConfig = field(default_factory=EnvConfig)
    rollout: int = 4
    """Steps of each environment in an update."""
    teacher_phase: float = 0.2
    """The share of the stage over which the episodes that the teacher drives fall from all to none."""
    shortest_at_start: float = 0.0
    """The weight of the shortest path against the exploring teacher when the stage begins."""
    shortest_at_end: float = 0.5
    """And when it ends."""

    def __post_init__(self) -> None:
        require_positive(self, but=("share", "teacher_phase", "shortest_at_start", "shortest_at_end"))
        for name in ("shortest_at_start", "shortest_at_end"):
            require(getattr(self, name) <= 1, f"{name} must be at most 1, not {getattr(self, name)}")


class Imitation:
    def __init__(self, config: ImitationConfig, setup: Setup) -> None:
        self.config, self.setup, self.fleet = config, setup, Fleet(setup, config.env)
        self.teacher_drives = np.zeros(self.fleet.size, bool)
        self._new_rows = list(range(self.fleet.size))
        self._backlog = Backlog(setup.auxiliaries, setup.navigator.policy, config.rollout)

    def update(self, progress: float) -> tuple[int, Figures]:
        losses = self.collect(progress)
        self.setup.optimiser.descend(torch.stack(list(losses.values())).sum(), progress)
        figures: Figures = {f"loss/{name}": loss for name, loss in losses.items()}
        return self.fleet.size * self.config.rollout, figures | self.fleet.figures()

    @quick_products()
    def collect(self, progress: float) -> dict[str, Tensor]:
        """Take `rollout` steps, and return each loss's mean over them."""
        config, setup, fleet = self.config, self.setup, self.fleet
        shortest = config.shortest_at_start + progress * (config.shortest_at_end - config.shortest_at_start)
        radius, panorama = setup.protocol.success_distance, setup.navigator.encoders.panorama
        terms, outcomes = defaultdict(list), []
        fleet.begin_rollout()
        for _ in range(config.rollout):
            self.teacher_drives[self._new_rows] = (
                config.teacher_phase * setup.rng.random(len(self._new_rows)) > progress
            )
            before, (inputs, output, labels) = fleet.state, fleet.look()
            self._backlog.add(before, inputs, output, labels)
            step = teach(inputs, output.predictions, labels, shortest, radius, panorama)
            for name, value in joined_losses(*(loss(step) for loss in setup.losses)).items():
                terms[name].append(value)

            # A wrong stop is overruled, so that the student goes on learning at the place that fooled it.
            is_overruled = (output.action == Action.STOP) & (labels.distance >= radius)
            is_overruled |= torch.from_numpy(self.teacher_drives).to(setup.device, non_blocking=True)
            outcome = fleet.act(torch.where(is_overruled, step.teacher_action, output.action))
            fleet.note(measures for row, measures in outcome.ended.items() if not self.teacher_drives[row])
            self._new_rows = list(outcome.ended)
            if "value" in output.predictions:
                outcomes.append((output.predictions["value"], outcome.rewards, outcome.stopped, outcome.timed_out))

        losses = {name: torch.stack(values).mean() for name, values in terms.items()}
        auxiliary = self._backlog.losses()
        critic = {"value": _value_loss(*map(torch.stack, zip(*outcomes, strict=True)))} if outcomes else {}
        return joined_losses(losses, auxiliary, critic)


def _value_loss(values: Tensor, rewards: Tensor, stopped: Tensor, timed_out: Tensor) -> Tensor:
    """Of the one-step TD error over (T, B) tensors, which gives PPO's critic a start."""
    errors, _ = advantages_of(values, rewards, stopped, timed_out, DISCOUNT, trace_decay=0)
    return 0.5 * (values - values.detach() - errors).square().mean()
