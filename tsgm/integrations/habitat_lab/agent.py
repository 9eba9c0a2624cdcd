"""Our agent behind habitat-lab's interface."""

from collections.abc import Mapping
from typing import Any

import habitat
import numpy as np
from omegaconf import DictConfig

from tsgm.agent import Agent
from tsgm.core.categories import CATEGORIES
from tsgm.core.errors import require
from tsgm.core.observations import Front, Goal, ImageGoal, ObjectGoal, Observation
from tsgm.evaluation.drivers import Contestant
from tsgm.integrations.habitat_lab.actions import ACTION_NAMES
from tsgm.integrations.habitat_lab.dataset import benchmark_of
from tsgm.tasks.benchmark import Benchmark
from tsgm.tasks.walk import tilted

_READINGS = {
    "imagegoal": ("panoramic_rgb", "panoramic_depth", "goal_rgb", "goal_depth"),
    "objectgoal": ("panoramic_rgb", "panoramic_depth", "objectgoal", "rgb", "depth", "gps", "compass"),
}


class HabitatAgent(habitat.Agent):
    """Wraps a `tsgm.Agent`, by default the shipped one, or anything with its `reset` and `act`.

    `config` is what `make_config` gave. Object goals need it, since it says how far the robot turns.
    """

    def __init__(self, agent: Contestant | None = None, config: DictConfig | None = None) -> None:
        rules = self._rules = benchmark_of(config.habitat.dataset) if config else Benchmark()
        self.agent: Any = Agent.load(task=rules.task) if agent is None else agent
        if isinstance(self.agent, Agent):
            navigator = self.agent.navigator
            navigator.fit_robot(rules.rig, rules.motion.gait, rules.body.radius if config else navigator.radius)
        self.reset()

    def reset(self) -> None:
        """habitat-lab shows the goal only with the first observation."""
        self._has_goal, self._tilt = False, 0.0

    def act(self, observations: Mapping[str, np.ndarray]) -> dict[str, str]:
        missing = [name for name in _READINGS[self._rules.task] if name not in observations]
        require(
            not missing,
            f"the observations lack {', '.join(missing)}: give the Env and HabitatAgent one config, from make_config",
        )
        if not self._has_goal:
            self.agent.reset(self._goal(observations))
            self._has_goal = True
        rgb, depth, camera = observations["panoramic_rgb"], observations["panoramic_depth"][..., 0], self._rules.front
        if not getattr(self.agent, "uses_sensors", False):
            return {"action": ACTION_NAMES[self.agent.act(rgb, depth)]}
        front = Front(observations["rgb"], observations["depth"][..., 0], camera.hfov, self._tilt)
        action = self.agent.step(Observation(rgb, depth, front, observations["gps"], observations["compass"][0]))
        self._tilt = tilted(self._tilt, action, camera.tilt_angle)
        return {"action": ACTION_NAMES[action]}

    def _goal(self, observations: Mapping[str, np.ndarray]) -> Goal:
        if self._rules.task == "objectgoal":
            return ObjectGoal(CATEGORIES[observations["objectgoal"][0]])
        return ImageGoal(observations["goal_rgb"], observations["goal_depth"][..., 0])
