"""Whatever picks the actions in a batch of episodes. Only the expert and `true_detections` look at the truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
import torch

from tsgm.core.actions import LEVEL_ACTIONS, Action
from tsgm.core.categories import category_number
from tsgm.core.errors import require
from tsgm.core.observations import Goal, ImageGoal, ObjectGoal, Observation, stack
from tsgm.reports.atlas import AtlasSketch
from tsgm.reports.records import GraphSketch
from tsgm.tasks.benchmark import Depth
from tsgm.tasks.cameras import goal_of, photograph, present_view
from tsgm.tasks.walk import Walk

if TYPE_CHECKING:
    from tsgm.policy.navigator import Navigator, NavigatorState

RANDOM_STOP_CHANCE = 0.02
"""Were stop as likely as the rest, a random agent would never get anywhere."""


class Contestant(Protocol):
    """What `evaluate` asks of a researcher's own agent.

    One with a true attribute `uses_sensors` has `step(observation)` called instead of `act`, with all of the
    object-goal task's sensors. One whose `reset` takes `keep` is given `keep=True` for an episode's later goals.
    """

    def reset(self, goal: Goal) -> None: ...

    def act(self, rgb: np.ndarray, depth: np.ndarray = ..., /) -> int:
        """Called without `depth` under `depth=none`."""


class Driver(ABC):
    batch_size = 1
    known_scenes: frozenset[str] = frozenset()
    """The names of the scenes that it is known to have been trained on."""
    depth: Depth = "all"
    device = "cpu"
    """Where tsgm runs it."""
    atlas: AtlasSketch | None = None
    uses_sensors = False
    keeps_memory = True
    """From one goal of an episode to the next."""

    @abstractmethod
    def act(self, walks: Sequence[Walk]) -> list[int]:
        """An action for each of up to `batch_size` episodes in progress."""

    def sketch(self, row: int) -> GraphSketch | None:
        """The memory behind the last action in `row`."""
        return None

    def _goal(self, walk: Walk) -> Goal:
        goal = goal_of(walk)
        return goal if self.depth == "all" or isinstance(goal, ObjectGoal) else ImageGoal(goal.rgb)

    def _view(self, walk: Walk) -> Observation:
        view = present_view(walk, self.uses_sensors and walk.protocol.task == "objectgoal")
        return replace(view, depth=None) if self.depth == "none" else view


class RuleDriver(Driver):
    def __init__(self, rule: Callable[[Walk], int]) -> None:
        self.rule = rule

    def act(self, walks: Sequence[Walk]) -> list[int]:
        return [self.rule(walk) for walk in walks]


def random_action(walk: Walk) -> int:
    rng = np.random.default_rng([walk.episode.seed, walk.steps])
    return Action.STOP if rng.random() < RANDOM_STOP_CHANCE else int(rng.integers(Action.FORWARD, len(LEVEL_ACTIONS)))


class ContestantDriver(Driver):
    def __init__(self, agent: Contestant, depth: Depth = "all") -> None:
        self.agent, self.depth, self.uses_sensors = agent, depth, getattr(agent, "uses_sensors", False)

    def act(self, walks: Sequence[Walk]) -> list[int]:
        (walk,) = walks
        if walk.steps == 0:
            keeps = walk.earlier and self.keeps_memory and "keep" in signature(self.agent.reset).parameters
            self.agent.reset(self._goal(walk), **({"keep": True} if keeps else {}))
        view = self._view(walk)
        if self.uses_sensors:
            return [cast(Any, self.agent).step(view)]
        return [self.agent.act(view.rgb) if view.depth is None else self.agent.act(view.rgb, view.depth)]


class NavigatorDriver(Driver):
    """Runs our own agent on many episodes at once. A walk may change rows between steps."""

    state: "NavigatorState"

    def __init__(self, navigator: "Navigator", depth: Depth = "all", true_detections: bool = False) -> None:
        self.uses_sensors, self.true_detections = navigator.uses_sensors, true_detections
        self.navigator, self.depth, self.known_scenes = navigator, depth, frozenset(navigator.known_scenes)
        self.device = next(navigator.parameters()).device.type
        self.batch_size = 32 if self.device == "cpu" else 256
        self.rows: dict[Walk, int] = {}
        self.actions: list[int] = []

    @torch.inference_mode()
    def act(self, walks: Sequence[Walk]) -> list[int]:
        previous = [self.actions[self.rows[walk]] if walk in self.rows else Action.STOP for walk in walks]
        if list(walks) != list(self.rows):
            self._regroup(walks)
        views = stack([self._view(walk) for walk in walks])
        truth = self._tensor(np.stack([_true_categories(walk) for walk in walks])) if self.true_detections else None
        taken, blocked = self._tensor(previous), list(map(self._is_blocked, walks, previous))
        self.inputs, self.output, self.state = self.navigator.step(self.state, views, taken, truth, blocked)
        self.actions = self.output.action.tolist()
        return self.actions

    def sketch(self, row: int) -> GraphSketch:
        from tsgm.evaluation.sketches import sketch_row  # It imports the networks, which other drivers do without.

        step = sum(leg.steps for leg in list(self.rows)[row].legs)
        return sketch_row(self.navigator.policy, self.inputs, self.output, self.state, row, step)

    def _is_blocked(self, walk: Walk, previous: int) -> bool:
        """The benchmarks give no collision flag."""
        return False

    def _tensor(self, values: list[int] | np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=next(self.navigator.parameters()).device)

    def _regroup(self, walks: Sequence[Walk]) -> None:
        new = [row for row, walk in enumerate(walks) if walk not in self.rows]
        onward = [row for row in new if self.keeps_memory and walks[row].earlier]
        if len(new) < len(walks) or onward:
            rows = [self.rows.get(walk, self.rows.get(cast(Walk, walk.earlier), 0)) for walk in walks]
            self.state = self.state.select(rows)
        if onward:
            fresh = self.navigator.go_on(self.state.select(onward), self._start([walks[row] for row in onward]))
            self.state = self.state.put(self._tensor(onward), fresh)
        if first := [row for row in new if row not in onward]:
            fresh = self._start([walks[row] for row in first])
            self.state = fresh if len(first) == len(walks) else self.state.put(self._tensor(first), fresh)
        self.rows = {walk: row for row, walk in enumerate(walks)}

    def _start(self, walks: Sequence[Walk]) -> "NavigatorState":
        goals: list[Any] = [self._goal(walk) for walk in walks]
        return self.navigator.start([one.number for one in goals] if walks[0].episode.categories else stack(goals))


def _true_categories(walk: Walk) -> np.ndarray:
    """Of each pixel of the present view; -1 for none."""
    names = walk.sim.categories
    require(walk.sim.shows_objects, f"true_detections needs meshes named <category>_<id>, which {walk.sim.path} lacks")
    ids, pixels = np.unique(photograph(walk, walk.position, walk.yaw).instances[0], return_inverse=True)
    return np.array([category_number(names.get(one, "")) for one in ids.tolist()])[pixels].reshape(
        walk.protocol.rig.shape
    )
