"""One `Walk` at a time, behind Gymnasium's interface."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env, spaces

from tsgm.core.actions import LEVEL_ACTIONS, Action
from tsgm.core.errors import require
from tsgm.core.observations import ImageGoal
from tsgm.evaluation.scenes import OpenScenes
from tsgm.integrations.gymnasium.episodes import Split, load_episodes
from tsgm.integrations.gymnasium.readings import readings, space_of
from tsgm.integrations.settings import refuse_unsupported
from tsgm.tasks.benchmark import HOUSES, load_benchmark
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.legs import whole_measures
from tsgm.tasks.rewards import Rewards
from tsgm.tasks.walk import Walk

Readings = dict[str, Any]


class NavigationEnv(Env[Readings, Any]):
    """A stop terminates an episode, unless it leads on to another goal. The protocol's limits truncate it."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space: spaces.Dict
    walk: Walk
    """The truth, for a teacher or a loss."""

    def __init__(
        self,
        task: str | None = None,
        config: Path | str | None = None,
        overrides: Sequence[str] = (),
        split: Split = "train",
        houses: int = HOUSES,
        count: int | None = None,
        rewards: Rewards | None = None,
        render_mode: str | None = None,
    ) -> None:
        """`config` is a file such as those in habitat_configs/, and `overrides` are `key=value` changes to it.

        Training draws `count` episodes, in `houses` houses if no scenes are given. Other sets are cut to `count`.
        """
        require(render_mode in (None, "rgb_array"), f"render_mode must be rgb_array or None, not {render_mode!r}")
        require(not isinstance(overrides, str), f"overrides must be a list, such as [{overrides!r}]")
        require(not any(one.startswith("data.split=") for one in overrides), "give data.split as the argument `split`")
        benchmark = self.benchmark = load_benchmark(None if config is None else Path(config), overrides, task)
        require(task in (None, benchmark.task), f"these settings are for {benchmark.task}, not {task}: make that one")
        refuse_unsupported(benchmark, "the Gymnasium environment")
        found = load_episodes(benchmark, split, houses, count)
        self.episodes, self._scenes = found.episodes, OpenScenes(found.scenes, benchmark)
        self.rewards, self.render_mode = rewards or Rewards(), render_mode
        self.observation_space = space_of(benchmark)
        self.action_space = spaces.Discrete(len(Action if benchmark.task == "objectgoal" else LEVEL_ACTIONS))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Readings, dict[str, Any]]:
        """Any episode, with fresh noise. `options={"episode": n}` gives the n-th, with the noise of `tsgm evaluate`."""
        super().reset(seed=seed)
        count = len(self.episodes)
        if options:
            require(
                list(options) == ["episode"] and options["episode"] in range(count),
                f"the only option is 'episode', a number from 0 to {count - 1}, not {options}",
            )
        number = int(options["episode"] if options else self.np_random.integers(count))
        episode = self.episodes[number]
        noise = np.random.default_rng(episode.seed) if options else self.np_random
        self._begin(Walk(self._scenes(episode.scene), episode, self.benchmark, noise))
        return self._observe(), {"episode_number": number}

    def step(self, action: int) -> tuple[Readings, float, bool, bool, dict[str, Any]]:
        """The last step's info holds the measures."""
        walk, distance = self.walk, self.walk.distance
        walk.step(action)
        reward = self.rewards.of_step(distance - walk.distance, self.rewards.prize(walk.measures()))
        if onward := walk.next_leg():
            self._begin(walk := onward)
        info = asdict(whole_measures(walk)) if walk.done else {}
        return self._observe(), reward, walk.stopped, bool(walk.done and not walk.stopped), info

    def render(self) -> Any:
        """(rows, columns, 3) uint8: the panorama, above the goal's photo if there is one."""
        if self.render_mode is None:
            return None
        return np.vstack([self._view.rgb, *([self._goal.rgb] if isinstance(self._goal, ImageGoal) else [])])

    def _begin(self, walk: Walk) -> None:
        self.walk, self._goal = walk, goal_of(walk)

    def _observe(self) -> Readings:
        self._view = present_view(self.walk, all_sensors=self.benchmark.task == "objectgoal")
        return readings(self.observation_space, self._view, self._goal)
