"""Auxiliary losses in imitation, whose rollouts may be shorter than a loss's horizon."""

import math
from collections import deque
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.policy.interface import Policy, PolicyInput, PolicyOutput, Replayable
from tsgm.policy.navigator import NavigatorState
from tsgm.tasks.labels import Labels
from tsgm.training.auxiliary.interface import Auxiliaries, Notes, joined_notes


class _Moment(NamedTuple):
    """One step, with no gradients."""

    hidden: Tensor
    """Before it."""
    goal_code: Tensor
    digest: Batch
    notes: Notes


class Backlog:
    """A loss with a horizon has each rollout wait here until that has passed. The policy then decides it again."""

    def __init__(self, auxiliaries: Auxiliaries, policy: Policy, rollout: int) -> None:
        self.auxiliaries, self.policy, self.rollout = auxiliaries, policy, rollout
        self._horizons = auxiliaries.horizons if isinstance(policy, Replayable) else {}
        waited = math.ceil(max(self._horizons.values(), default=0) / rollout)
        self._waiting: deque[_Moment] = deque(maxlen=rollout * (1 + waited))
        self._latest: list[tuple[Tensor, Notes]] = []

    def add(self, before: NavigatorState, inputs: PolicyInput, output: PolicyOutput, labels: Labels) -> None:
        if not self.auxiliaries:
            return
        notes = self.auxiliaries.note(inputs, labels)
        if later := {name: notes.pop(name) for name in self._horizons}:
            hidden, digest = vars(before.recurrent)["hidden"], output.digest or Batch()
            self._waiting.append(_Moment(hidden.detach(), before.goal_code.detach(), digest.detach(), later))
        self._latest.append((output.predictions["belief"], notes))

    def losses(self) -> dict[str, Tensor]:
        """At the end of each rollout."""
        if not self._latest:
            return {}
        beliefs, notes = zip(*self._latest, strict=True)
        self._latest.clear()
        losses = self.auxiliaries(torch.stack(beliefs), joined_notes(notes))
        return losses | self._overdue(self.policy) if len(self._waiting) == self._waiting.maxlen else losses

    def _overdue(self, policy: Any) -> dict[str, Tensor]:
        hiddens, codes, digests, notes = zip(*self._waiting, strict=True)
        predictions, _ = policy.decide(
            Batch.joined(digests[: self.rollout]), torch.cat(codes[: self.rollout]), hiddens[0]
        )
        return self.auxiliaries(predictions["belief"].unflatten(0, (self.rollout, -1)), joined_notes(notes))
