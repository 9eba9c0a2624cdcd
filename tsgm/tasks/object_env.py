"""The batch of training episodes for object goals."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tsgm.core.actions import Gait
from tsgm.core.categories import CATEGORIES
from tsgm.core.observations import Observation
from tsgm.sim.simulator import Simulator
from tsgm.tasks.env import TrainingEnv
from tsgm.tasks.hunts import Hunts, ObjectSurvey
from tsgm.tasks.labels import Labels
from tsgm.tasks.surroundings import Surroundings
from tsgm.tasks.walks import Start

OTHER_GAITS = Gait(0.25, 30), Gait(0.4, 30)
"""Of Habitat's ObjectNav robot, and of RSVG's."""
LONG_TURN_SPREAD = 0.3
"""The share of the usual spread that such long turns have, which keeps their error in degrees the same."""


class ObjectEnv(TrainingEnv):
    """A row's goal is the number of one of `config.categories`."""

    lack = "it has no object of the agent's categories to search for. Its boxes belong in NAME.objects.json"
    walks: Hunts

    def goals(self, rows: Tensor) -> Tensor:
        return self.walks.quarries["category"][rows.to(self.device)]

    def observe(self) -> tuple[Observation, Labels]:
        observation, labels = super().observe()
        if isinstance(around := labels.surroundings, Surroundings):
            self._met = around.by_category(around.known)
            labels.was_met = self._was_met
        return observation, self.walks.labelled(labels)

    def _walks(self) -> Hunts:
        self._met = torch.zeros(self.size, len(CATEGORIES), dtype=torch.bool, device=self.device)
        self._was_met = self._met[:, 0]
        return Hunts(self.protocol, self.size, self.device)

    def _survey(self, sim: Simulator) -> ObjectSurvey:
        return ObjectSurvey(sim, sorted(set(self.config.categories)), self.rng, self.device)

    def _kinds(self) -> Sequence[str]:
        return self.config.categories

    def _show_goals(self, rows: list[int], index: Tensor) -> None:
        """A category has no picture. But its teacher should know if the agent has come across one already."""
        is_onward = index.new_tensor([len(self._legs[row]) > 1 for row in rows]).bool()
        self._was_met = self._was_met.index_put((index,), is_onward & self._met[index, self.goals(index)])

    def _draw_start(self, row: int) -> Start:
        own, is_other = self.protocol.motion.gait, self.config.vary and self.rng.random() < self.config.other_robots
        gait = self.gaits[row] = (own, *OTHER_GAITS)[self.rng.integers(1 + len(OTHER_GAITS))] if is_other else own
        start = super()._draw_start(row)
        error = (start.turn_angle - gait.turn_angle) * (1 if gait == own else LONG_TURN_SPREAD)
        return start._replace(turn_angle=gait.turn_angle + error, may_slide=not is_other)
