"""From what a user gives as the agent to its driver, refusing one that does not suit the benchmark."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tsgm.core.ablations import RsvgConfig
from tsgm.core.categories import plain_name
from tsgm.core.checkpoint import weights_hash
from tsgm.core.errors import require
from tsgm.core.rig import Body
from tsgm.evaluation.drivers import Contestant, ContestantDriver, Driver, NavigatorDriver, RuleDriver, random_action
from tsgm.policy.shipped import SHIPPED, agent_file
from tsgm.reports.atlas import AtlasSketch
from tsgm.tasks.benchmark import Benchmark, Robot
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.walk import Walk

if TYPE_CHECKING:
    from tsgm.agent import Agent

BUILT_IN: dict[str, Callable[[Walk], int]] = {"expert": expert_action, "random": random_action}

Entrant = Contestant | str | Path | None
"""An object, a checkpoint, "rsvg", "expert", "random", or None for the shipped agent."""


def loaded(agent: Entrant, benchmark: Benchmark, perception: Sequence[str]) -> Contestant | str:
    """An object, or the name of a built-in agent."""
    if isinstance(agent, str) and agent not in BUILT_IN:
        names = ", ".join([*SHIPPED, *BUILT_IN])
        require(
            agent in SHIPPED or Path(agent).exists(), f"there is no agent '{agent}': give {names} or a run's folder"
        )
        agent = agent_file(agent)
    if agent is None or isinstance(agent, Path):
        from tsgm.agent import Agent  # Its networks take seconds to import.

        return Agent.load(agent, benchmark.task, device=benchmark.device, perception=perception)
    require(not perception, f"{' '.join(perception)} is only for a tsgm agent's file: leave it out")
    return agent


class Entry:
    """An agent in a benchmark. It is checked when it is made, since the episodes take longer to load."""

    name: str
    identity: str | None
    """What tells it from any other agent, where that can be known."""

    def __init__(self, agent: Contestant | str, benchmark: Benchmark) -> None:
        self.agent, self.benchmark, self._ours = agent, benchmark, _as_ours(agent)
        if self._ours:
            self._admit(self._ours)
        elif isinstance(agent, str):
            self.name = self.identity = agent
        else:
            require(not benchmark.true_detections, "true_detections is only for tsgm's own agents: leave it out")
            require(not benchmark.blank_graph, "blank_graph is only for tsgm's own agents: leave it out")
            require(benchmark.robot == Robot(), "robot.* is only for tsgm's own agents: leave it out")
            self.name, self.identity = type(agent).__name__, None
        is_rsvg = self._ours and self._ours.navigator.config.network == "rsvg"
        require(is_rsvg or benchmark.rsvg == RsvgConfig(), "the rsvg settings are only for that agent: --agent rsvg")

    def driver(self, episodes: Sequence[Episode]) -> Driver:
        if self._ours:
            driver = self._our_driver(self._ours, episodes)
        elif isinstance(self.agent, str):
            driver = RuleDriver(BUILT_IN[self.agent])
        else:
            driver = ContestantDriver(self.agent, self.benchmark.depth)
        driver.keeps_memory = self.benchmark.kept != "nothing"
        return driver

    def _admit(self, agent: "Agent") -> None:
        benchmark = self.benchmark
        if benchmark.blank_graph:
            agent = self._ours = type(agent)(agent.navigator.blanked())
        navigator, task = agent.navigator, agent.navigator.config.task
        require(task == benchmark.task, f"the agent is for {task} and the episodes for {benchmark.task}: change one")
        require(task == "objectgoal" or not benchmark.true_detections, "true_detections is only for object goals")
        navigator.fit_robot(benchmark.rig, benchmark.motion.gait, benchmark.body.radius)
        identity = f"{weights_hash(navigator)} {navigator.config} {navigator.encoders.config}"
        self.identity = hashlib.sha256(identity.encode()).hexdigest()
        self.name = "rsvg" if navigator.config.network == "rsvg" else "tsgm"
        self.name += " (privileged)" * benchmark.true_detections

    def _our_driver(self, agent: "Agent", episodes: Sequence[Episode]) -> Driver:
        from tsgm.evaluation.robots import RobotDriver
        from tsgm.policy.rsvg import RsvgPolicy

        benchmark, navigator = self.benchmark, agent.navigator
        if benchmark.task == "objectgoal":
            _require_known(episodes, navigator.config.categories)
        keeps_album = benchmark.kept == "all" and any(episode.onward for episode in episodes)
        if keeps_album or benchmark.robot != Robot() or benchmark.body.radius > Body.radius:
            driver: Driver = RobotDriver(agent, benchmark)
        else:
            driver = NavigatorDriver(navigator, benchmark.depth, benchmark.true_detections)
        if isinstance(policy := navigator.policy, RsvgPolicy):
            policy.config = benchmark.rsvg
            driver.atlas = AtlasSketch(navigator.config.kinds, *(one.cpu().numpy() for one in policy.atlas.buffers()))
        return driver


def _as_ours(agent: Contestant | str) -> "Agent | None":
    """None for a subclass too, whose own methods must be called."""
    if isinstance(agent, str):
        return None
    from tsgm.agent import Agent

    return agent if type(agent) is Agent else None


def _require_known(episodes: Sequence[Episode], known: tuple[str, ...]) -> None:
    asked = {name for one in episodes if one.targets for name in one.categories}
    unknown = sorted(name for name in asked if plain_name(name) not in known)
    require(
        not unknown,
        f"the episodes ask for {', '.join(unknown)}, which the agent does not know. To score it on those that it does, "
        f"add 'data.categories=[{','.join(known)}]'",
    )
