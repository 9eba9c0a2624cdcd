"""A batch of endless training episodes, each in a scene of its own, with a teacher beside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from tsgm.core.errors import require, require_positive
from tsgm.core.observations import Observation
from tsgm.core.progress import console
from tsgm.sim.pool import DRAWS_PER_OPENING, ScenePool
from tsgm.sim.simulator import Simulator
from tsgm.sim.stage import Stage
from tsgm.tasks.labels import Labels
from tsgm.tasks.measures import Measures
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.rewards import Rewards
from tsgm.tasks.surroundings import Watcher
from tsgm.tasks.survey import Survey
from tsgm.tasks.teacher import Teachers
from tsgm.tasks.variation import CAMERA_RISES, ROBOT_SPREAD, Lens, Lenses
from tsgm.tasks.walks import Start, Walks

GPU_DRAWS_PER_OPENING = 16384
"""A GPU gets through that many episodes in the time that a CPU takes for `DRAWS_PER_OPENING`."""


@dataclass(frozen=True)
class EnvConfig(Rewards):
    difficulties: tuple[Literal["easy", "medium", "hard"], ...] = ("easy", "medium", "hard")
    """Those that are drawn. One that is listed twice is drawn twice as often."""
    categories: tuple[str, ...] = ()
    """The same for object goals. None means the agent's, with the benchmark's six three times as often."""
    other_robots: float = 0.3
    """The share of object-goal episodes with the long turns of Habitat's or RSVG's robot, or with no sliding."""
    vary: bool = True
    """Whether colours, the robot and faults of depth differ from one episode to the next."""
    without_depth: float = 0.15
    """The share of episodes with no depth at all."""
    without_goal_depth: float = 0.1
    """A further share with none in the goal."""

    def __post_init__(self) -> None:
        require_positive(self, but=tuple(vars(self)))
        require(self.difficulties, "difficulties must list at least one of easy, medium and hard")
        require(
            self.without_depth + self.without_goal_depth <= 1,
            "without_depth and without_goal_depth are shares of the episodes, so their sum must be at most 1",
        )


@dataclass(frozen=True)
class Outcome:
    """What one step of every row led to. The tensors are (B,)."""

    rewards: Tensor
    stopped: Tensor
    timed_out: Tensor
    """The episode ended, but not by a stop."""
    ended: dict[int, Measures]
    """By row. These rows have begun on new goals."""
    onward: list[int]
    """Those of them whose episode goes on."""


class TrainingEnv:
    """Frames, steps and labels stay on `device`. The CPU only picks each new episode and scores each that ends."""

    lack = "no two places on one floor are far enough apart for an episode"

    def __init__(
        self,
        scenes: ScenePool,
        protocol: Protocol,
        size: int,
        rng: np.random.Generator,
        config: EnvConfig,
        device: torch.device,
        goals: int = 1,
        watched: bool = False,
    ) -> None:
        """An episode has up to `goals` in a row. With `watched`, labels hold the surroundings."""
        self.scenes, self.protocol, self.size, self.rng = scenes, protocol, size, rng
        self.config, self.device = config, device
        self.stage, self.walks = Stage(protocol.rig, device), self._walks()
        self.gaits = [protocol.motion.gait] * size
        """What each row's robot is said to be. It really moves a little more or less."""
        self._teachers = Teachers(self.walks, protocol.rig, recognises=protocol.task == "imagegoal")
        self._lenses, self._goal_lenses = Lenses(size, device), Lenses(size, device)
        self._rows = torch.arange(size, device=device)
        self._camera_offsets = torch.zeros(size, 3, device=device)
        self._goal_depth = torch.zeros(size, *protocol.rig.shape, device=device)
        self._goal_rgb = torch.zeros(size, *protocol.rig.shape, 3, dtype=torch.uint8, device=device)
        self.sims: dict[int, Simulator] = {}
        self._most_legs, self._legs = goals, [list[Start]() for _ in range(size)]
        watched = watched or (goals > 1 and protocol.task == "objectgoal")
        self._watcher = Watcher(size, protocol.rig, protocol.body, device) if watched else None
        self._surveys: WeakKeyDictionary[Simulator, Survey] = WeakKeyDictionary()
        self._begin(list(range(size)))

    def goals(self, rows: Tensor) -> Any:
        """Their photos, as an `Observation`."""
        rows = rows.to(self.device)
        return self._goal_lenses.apply(rows, self._goal_rgb[rows], self._goal_depth[rows], self.rng)

    def observe(self) -> tuple[Observation, Labels]:
        walks, sims = self.walks.records, list(self.sims.values())
        rgb, depth = self.stage.render(sims, walks["position"] + self._camera_offsets, walks["yaw"])
        labels = self._teachers.label(depth, self._goal_depth)
        if self._watcher:
            labels.surroundings = self._watcher.look(walks["position"], walks["yaw"], self._camera_offsets[:, 1], depth)
        return self._lenses.apply(self._rows, rgb, depth, self.rng), labels

    def step(self, actions: Tensor) -> Outcome:
        config, walks = self.config, self.walks.records
        distances = walks["distance"].clone()
        ended = self.walks.step(actions)
        prizes = np.zeros(self.size)
        prizes[list(ended)] = [config.prize(one) for one in ended.values()]
        rewards = config.of_step(distances - walks["distance"], distances.new_tensor(prizes))
        onward = {row: leg for row, one in ended.items() if one.success and (leg := self._draw_leg(row))}
        stopped = walks["stopped"].clone()
        outcome = Outcome(rewards.float(), stopped, walks["done"] & ~stopped, ended, list(onward))
        if over := [row for row in ended if row not in onward]:
            self._begin(over)
        if onward:
            self._set_out(list(onward), list(onward.values()))
        return outcome

    def _begin(self, rows: list[int]) -> None:
        starts = [self._draw_start(row) for row in rows]
        lenses, goal_lenses = zip(*(self._draw_lenses() for _ in rows), strict=True)
        index = torch.tensor(rows, device=self.device)
        self._teachers.footprints.begin(index)
        self._lenses.put(index, lenses)
        self._goal_lenses.put(index, goal_lenses)
        if self.config.vary:
            self._camera_offsets[index, 1] = self._camera_offsets.new_tensor(self.rng.choice(CAMERA_RISES, len(rows)))
        if self._watcher:
            self._watcher.begin(rows, [self.sims[row] for row in rows])
        for row in rows:
            self._legs[row].clear()
        self._set_out(rows, starts)

    def _set_out(self, rows: list[int], starts: list[Start]) -> None:
        index = torch.tensor(rows, device=self.device)
        for row, start in zip(rows, starts, strict=True):
            self._legs[row].append(start)
        self.walks.begin(rows, starts)
        self._teachers.begin(index)
        self._show_goals(rows, index)

    def _walks(self) -> Walks:
        return Walks(self.protocol, self.size, self.device)

    def _survey(self, sim: Simulator) -> Survey:
        return Survey.draw(sim.navmesh, self.rng, self.device)

    def _kinds(self) -> Sequence[str]:
        return self.config.difficulties

    def _show_goals(self, rows: list[int], index: Tensor) -> None:
        walks = self.walks.records
        positions = (walks["goal_position"] + self._camera_offsets)[index]
        self._goal_rgb[index], depth = self.stage.render(
            [self.sims[row] for row in rows], positions, walks["goal_yaw"][index]
        )
        self._goal_depth = self._goal_depth.index_put((index,), depth)  # Earlier labels still hold the old tensor.

    def _draw_start(self, row: int) -> Start:
        """In a new scene for that row. One that is too small for every difficulty asked for gives its hardest."""
        rng = self.rng
        while True:
            sim = self.sims[row] = self._draw_scene()
            if sim not in self._surveys:
                self._surveys[sim] = self._survey(sim)
            if (survey := self._surveys[sim]).pairs:
                break
            console.print(f"Leaving out {sim.path}: {self.lack}.")
            self.scenes.discard(sim.path)
        kinds = [kind for kind in self._kinds() if kind in survey.pairs] or list(survey.pairs)[-1:]
        pairs = survey.pairs[kind := kinds[rng.integers(len(kinds))]]
        start, goal = pairs[rng.integers(len(pairs))].tolist()
        yaw, goal_yaw = rng.uniform(-math.pi, math.pi, 2).tolist()
        stride, turn = (1 + self.config.vary * rng.uniform(-ROBOT_SPREAD, ROBOT_SPREAD, 2)).tolist()
        gait = self.gaits[row]
        robot = gait.forward_step * stride, gait.turn_angle * turn, int(rng.integers(2**53))
        return Start(survey, start, goal, yaw, yaw if self.protocol.goal_heading == "start" else goal_yaw, *robot, kind)

    def _draw_leg(self, row: int) -> Start | None:
        """The next, from where that row has stopped. None if it has had its goals, or the scene offers no other."""
        legs, rng, navmesh = self._legs[row], self.rng, self.sims[row].navmesh
        if len(legs) == self._most_legs:
            return None
        walk, survey = self.walks.records.read()[row], legs[0].survey
        position, found = walk["position"].copy(), {leg.kind for leg in legs if self.protocol.task == "objectgoal"}
        spot = int(np.linalg.norm(survey.spots - position, axis=1).argmin())
        goals = {kind: pairs[pairs[:, 0] == spot, 1] for kind, pairs in survey.pairs.items() if kind not in found}
        kinds = [kind for kind in self._kinds() if len(goals.get(kind, ()))]
        if not kinds or navmesh.island_of(position) != navmesh.island_of(survey.spots[spot]):
            return None
        kind, yaw = kinds[rng.integers(len(kinds))], float(walk["yaw"])
        leg = legs[0]._replace(start=spot, position=position, yaw=yaw, seed=int(rng.integers(2**53)), kind=kind)
        goal_yaw = leg.goal_yaw if self.protocol.goal_heading == "start" else rng.uniform(-math.pi, math.pi)
        return leg._replace(goal=int(rng.choice(goals[kind])), goal_yaw=goal_yaw)

    def _draw_scene(self) -> Simulator:
        is_fast = self.stage.casts_rays and self.scenes.config.backend == "embedded"
        return self.scenes.draw(self.rng, GPU_DRAWS_PER_OPENING if is_fast else DRAWS_PER_OPENING)

    def _draw_lenses(self) -> tuple[Lens, Lens]:
        """For an episode's views, and for its goal."""
        config, luck = self.config, self.rng.random()
        lens = Lens.draw(self.rng) if config.vary else Lens()
        goal_lens = lens.at_another_hour(self.rng) if config.vary else lens
        has_goal_depth = luck >= config.without_depth + config.without_goal_depth
        return lens._replace(has_depth=luck >= config.without_depth), goal_lens._replace(has_depth=has_goal_depth)
