"""The agent at work in a batch of training episodes, as imitation and PPO both need it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.categories import GOALS, known_category
from tsgm.policy.interface import PolicyInput, PolicyOutput
from tsgm.policy.navigator import NavigatorState
from tsgm.tasks.env import EnvConfig, Outcome, TrainingEnv
from tsgm.tasks.labels import Labels
from tsgm.tasks.measures import Measures
from tsgm.tasks.object_env import ObjectEnv
from tsgm.training.stage import Figures, Setup


class Fleet:
    def __init__(self, setup: Setup, config: EnvConfig, watched: bool = False) -> None:
        self.navigator, self.size, self.device = setup.navigator, setup.environments, setup.device
        kind = TrainingEnv
        if known := self.navigator.config.categories:
            drawn = config.categories or (*known, *2 * [name for name in known if name in GOALS])
            kind, config = ObjectEnv, replace(config, categories=tuple(known_category(name, known) for name in drawn))
        watched = watched or setup.auxiliaries.needs_surroundings
        self.env = kind(setup.scenes, setup.protocol, self.size, setup.rng, config, self.device, setup.goals, watched)
        with torch.no_grad():
            self.state = self._start(list(range(self.size)))
        self.previous_action = torch.full((self.size,), Action.STOP, device=self.device)
        self._recent: deque[Measures] = deque(maxlen=200)

    def begin_rollout(self) -> None:
        """The last update changed the policy, and with it the goals' codes."""
        self.state = replace(self.state.detach(), goal_code=self.navigator.policy.encode_goal(self.state.goal))

    def look(self) -> tuple[PolicyInput, PolicyOutput, Labels]:
        observation, labels = self.env.observe()
        inputs, output, self.state = self.navigator.step(self.state, observation, self.previous_action)
        return inputs, output, labels

    def act(self, actions: Tensor) -> Outcome:
        """Rows that are done with a goal begin on a new one."""
        outcome = self.env.step(actions)
        if over := [row for row in outcome.ended if row not in outcome.onward]:
            self.state = self.state.put(torch.tensor(over, device=self.device), self._start(over))
        if onward := outcome.onward:
            state = self.navigator.go_on(self.state.select(onward), self._start(onward))
            self.state = self.state.put(torch.tensor(onward, device=self.device), state)
        self.previous_action = actions.masked_fill(outcome.timed_out, Action.STOP)
        return outcome

    def _start(self, rows: list[int]) -> NavigatorState:
        gaits = [self.env.gaits[row] for row in rows] if self.navigator.config.categories else ()
        return self.navigator.start(self.env.goals(torch.tensor(rows, device=self.device)), gaits)

    def note(self, episodes: Iterable[Measures]) -> None:
        self._recent.extend(episodes)

    def figures(self) -> Figures:
        """Of the latest episodes that were noted."""
        names = ("success", "spl", "steps") if self._recent else ()
        return {f"train/{name}": fmean(getattr(one, name) for one in self._recent) for name in names}
