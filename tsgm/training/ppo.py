"""Recurrent PPO. A rollout keeps each step's digest and each episode's goal, and no graph or panorama beyond those."""

import math
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from tsgm.core.batch import Batch
from tsgm.core.errors import require, require_positive
from tsgm.policy.interface import Replayable
from tsgm.tasks.env import EnvConfig
from tsgm.training.auxiliary.interface import Notes, joined_notes
from tsgm.training.fleet import Fleet
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.returns import DISCOUNT, advantages_of
from tsgm.training.stage import Figures, Setup, joined_losses

GENTLE = OptimiserConfig("adam", 1e-4, 0, max_gradient_norm=0.5, epsilon=1e-5, critic_factor=10, warm_up=0.15)


@dataclass(frozen=True)
class PPOConfig:
    share: float = 0.15
    """Of the run's frames, against the other stages' shares. 0 skips the stage."""
    optimiser: OptimiserConfig = GENTLE
    env: EnvConfig = field(default_factory=lambda: EnvConfig(("medium", "hard", "hard"), for_success=1.5, for_spl=1))
    success_distance: float | None = None
    """Metres within which a stop is rewarded; null for the protocol's."""
    rollout: int = 32
    """Steps of each environment in an update."""
    epochs: int = 2
    minibatches: int = 2
    """In an epoch. Each holds whole rollouts of some environments."""
    discount: float = DISCOUNT
    trace_decay: float = 0.95
    """GAE's lambda."""
    clip: float = 0.2
    """Of the probability ratio, and of the change in value."""
    clip_decays: bool = False
    """Whether `clip` falls to 0 in a straight line."""
    value_weight: float = 0.5
    entropy_weight: float = 0.0
    anchor_weight: float = 0.2
    """Of the KL divergence from the policy that the stage began with."""
    critic_warm_up: float = 0.08
    """The share of the stage in which only the critic learns."""
    quorum: float = 0.6
    """Once this share of the ranks has finished a rollout, the others cut theirs short. 1 waits for all."""

    def __post_init__(self) -> None:
        require_positive(self, but=("share", "trace_decay", "entropy_weight", "anchor_weight", "critic_warm_up"))
        require(self.rollout >= 2, "rollout must be 2 or more, since its last step only gives a value")
        for name in ("discount", "trace_decay", "critic_warm_up", "quorum"):
            require(getattr(self, name) <= 1, f"{name} must be at most 1, not {getattr(self, name)}")


@dataclass
class Experience(Batch):
    """Tensors of (T, B), or of (T * B) step after step."""

    choices: Tensor
    log_probabilities: Tensor
    values: Tensor
    rewards: Tensor
    advantages: Tensor
    is_known: Tensor


@dataclass(frozen=True)
class Rollout:
    digests: Batch
    """T * B rows, step after step."""
    goals: Batch
    """One for each episode."""
    episodes: Tensor
    """(T, B) on the CPU: each step's row in `goals`."""
    hidden: Tensor
    """(B, ...) before the first step."""
    experience: Experience
    """(T, B)."""
    notes: Notes
    """The auxiliary losses', with T * B rows."""

    def rows_of(self, columns: Tensor) -> Tensor:
        """Of every step of those environments, step after step."""
        steps, size = self.episodes.shape
        return (size * torch.arange(steps)[:, None] + columns).flatten()

    def replay(self, policy: Replayable, columns: Tensor) -> dict[str, Tensor]:
        """What `policy` now predicts for every step of those environments, step after step."""
        episodes, places = self.episodes[:, columns].flatten().unique(return_inverse=True)
        goal_codes = policy.encode_goal(self.goals.select(episodes))[places]
        return policy.decide(self.digests.select(self.rows_of(columns)), goal_codes, self.hidden[columns])[0]

    @property
    def memory(self) -> int:
        """Bytes."""
        tensors = [self.episodes, self.hidden]
        for batch in (self.digests, self.goals, self.experience, *self.notes.values()):
            batch.map(lambda tensor: tensors.append(tensor) or tensor)  # type: ignore[func-returns-value]
        return sum(tensor.nbytes for tensor in tensors)


class PPO:
    def __init__(self, config: PPOConfig, setup: Setup) -> None:
        protocol = replace(setup.protocol, success_distance=config.success_distance or setup.protocol.success_distance)
        self.config, self.setup, self.fleet = config, setup, Fleet(replace(setup, protocol=protocol), config.env)
        network = cast(nn.Module, setup.navigator.policy)
        for module in network.modules():
            # Dropout would make a replayed step differ from the real one. cuDNN's RNNs learn only in training mode.
            module.train(isinstance(module, nn.RNNBase))
        self.policy, self.anchor = cast(Replayable, network), None
        if config.anchor_weight:
            if not setup.kept:
                setup.kept.update(deepcopy(network.state_dict()))
            anchor = deepcopy(network).requires_grad_(False)
            anchor.load_state_dict(setup.kept)
            self.anchor = cast(Replayable, anchor)
        sizes = setup.ranks.gather(setup.environments)
        self.environments, self.minibatches = sum(sizes), min(config.minibatches, *sizes)

    def update(self, progress: float) -> tuple[int, Figures]:
        config, size = self.config, self.fleet.size
        is_warming_up = progress < config.critic_warm_up
        # A rollout ends with the warm-up, which would otherwise be the whole of a short stage.
        share_left = (config.critic_warm_up if is_warming_up else 1) - progress
        steps_left = math.ceil(round(share_left * self.setup.frames) / self.environments)
        rollout = self.collect(min(config.rollout, max(2, steps_left)))
        clip = config.clip * (1 - progress if config.clip_decays else 1)
        anchored = None
        if self.anchor and not is_warming_up:
            with torch.no_grad():
                anchored = rollout.replay(self.anchor, torch.arange(size))["choice"].unflatten(0, (-1, size))

        history = defaultdict(list)
        for _ in range(config.epochs):
            for columns in torch.from_numpy(self.setup.rng.permutation(size)).tensor_split(self.minibatches):
                predictions = rollout.replay(self.policy, columns)
                old = rollout.experience.map(lambda tensor, columns=columns: tensor[:, columns].flatten())
                now = Categorical(logits=predictions["choice"], validate_args=False)
                log_ratio = now.log_prob(old.choices) - old.log_probabilities
                value = clipped_value_loss(predictions["value"], old.values, old.values + old.advantages, clip)
                losses = {"value": config.value_weight * value}
                if not is_warming_up:
                    losses["policy"] = clipped_policy_loss(log_ratio.exp(), _normalised(old), clip)
                    losses["entropy"] = -config.entropy_weight * now.entropy()
                if anchored is not None:
                    losses["anchor"] = config.anchor_weight * _divergence(
                        anchored[:, columns].flatten(0, 1), now.logits
                    )
                losses = {f"loss/{name}": _mean(loss, old.is_known) for name, loss in losses.items()}
                if rollout.notes and not is_warming_up:
                    losses = joined_losses(losses, self._auxiliary_losses(rollout, predictions["belief"], columns))
                self.setup.optimiser.descend(torch.stack(list(losses.values())).sum(), progress)

                watched = {"ppo/entropy": now.entropy(), "ppo/divergence": log_ratio.expm1() - log_ratio}
                for name, figure in (losses | watched).items():
                    history[name].append(figure.detach().mean())
        figures: Figures = {name: torch.stack(values).mean() for name, values in history.items()}
        figures["ppo/reward"] = rollout.experience.rewards.mean()
        return rollout.episodes.numel(), figures | self.fleet.figures()

    def _auxiliary_losses(self, rollout: Rollout, beliefs: Tensor, columns: Tensor) -> dict[str, Tensor]:
        notes = {name: own.select(rollout.rows_of(columns)) for name, own in rollout.notes.items()}
        losses = self.setup.auxiliaries(beliefs.unflatten(0, (-1, len(columns))), notes)
        return {f"loss/{name}": loss for name, loss in losses.items()}

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        """That many steps. A rank that is late stops early, though not before a quarter of them."""
        config, fleet, ranks = self.config, self.fleet, self.setup.ranks
        fleet.begin_rollout()
        hidden = cast(Any, fleet.state.recurrent).hidden.clone()
        goals, episodes = [fleet.state.goal.map(torch.clone)], [torch.arange(fleet.size)]
        digests, records, notes = [], [], []
        for step in range(steps):
            if step >= max(2, steps // 4) and ranks.is_late(config.quorum):
                break
            inputs, output, labels = fleet.look()
            notes.append(self.setup.auxiliaries.note(inputs, labels))
            distribution = Categorical(logits=output.predictions["choice"], validate_args=False)
            choice = distribution.sample()
            outcome = fleet.act(self.policy.carry_out(choice, output.digest))
            fleet.note(outcome.ended.values())
            digests.append(cast(Batch, output.digest))
            decided = choice, distribution.log_prob(choice), output.predictions["value"]
            records.append((*decided, outcome.rewards, outcome.stopped, outcome.timed_out))

            episodes.append(episodes[-1].clone())
            if rows := list(outcome.ended):
                episodes[-1][rows] = episodes[-1].max() + 1 + torch.arange(len(rows))
                goals.append(fleet.state.goal.select(rows))
        ranks.finish_rollout()

        choices, log_probabilities, values, rewards, stopped, timed_out = map(torch.stack, zip(*records, strict=True))
        estimates = advantages_of(values, rewards, stopped, timed_out, config.discount, config.trace_decay)
        experience = Experience(choices, log_probabilities, values, rewards, *estimates)
        steps_taken = Batch.joined(digests), Batch.joined(goals), torch.stack(episodes[:-1])
        return Rollout(*steps_taken, hidden, experience, joined_notes(notes))


def clipped_policy_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def clipped_value_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: float) -> Tensor:
    clipped = old_values + (values - old_values).clamp(-clip, clip)
    return 0.5 * torch.maximum((values - returns).square(), (clipped - returns).square())


def _normalised(experience: Experience) -> Tensor:
    centred = experience.advantages - _mean(experience.advantages, experience.is_known)
    return centred / (_mean(centred.square(), experience.is_known).sqrt() + 1e-5)


def _divergence(anchor_logits: Tensor, log_probabilities: Tensor) -> Tensor:
    """KL(anchor, policy) for each row."""
    return nn.functional.kl_div(log_probabilities, anchor_logits.softmax(1), reduction="none").sum(1)


def _mean(values: Tensor, is_known: Tensor) -> Tensor:
    return (values * is_known).sum() / is_known.sum().clamp(min=1)
