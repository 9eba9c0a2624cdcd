"""Evaluate our own agent as a robot would run it: with an album to plan in, a laser, a bumper or a wide body."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from tsgm.agent import Agent
from tsgm.core.actions import Action
from tsgm.core.observations import Observation
from tsgm.evaluation.drivers import NavigatorDriver
from tsgm.memory.stored import Memory
from tsgm.policy.interface import PolicyOutput
from tsgm.policy.pilot import Pilot
from tsgm.tasks.benchmark import Benchmark
from tsgm.tasks.cameras import laser_sweep
from tsgm.tasks.house_tour import tour_of
from tsgm.tasks.walk import Walk


class RobotDriver(NavigatorDriver):
    """The navigator takes its batched step, and then each episode's own pilot has the last word, as in `Agent`."""

    def __init__(self, agent: Agent, benchmark: Benchmark) -> None:
        super().__init__(agent.navigator, benchmark.depth, benchmark.true_detections)
        self.agent, self.robot = Agent(agent.navigator), benchmark.robot
        self.keeps_album = benchmark.kept == "all"
        self.maps: dict[Path, Memory] = {}
        self.pilots: dict[Walk, Pilot] = {}

    @torch.inference_mode()
    def act(self, walks: Sequence[Walk]) -> list[int]:
        super().act(walks)
        self.pilots = {walk: self.pilots.get(walk) or self._pilot(walk, row) for row, walk in enumerate(walks)}
        output, recurrent = self.output, self.state.recurrent
        for row, pilot in enumerate(self.pilots.values()):

            def own(tensor: torch.Tensor, row: int = row) -> torch.Tensor:
                return tensor[row : row + 1]

            inputs, predictions = self.inputs.map(own), {name: own(one) for name, one in output.predictions.items()}
            if pilot.spotter:
                pilot.track(inputs)
            said = PolicyOutput(own(output.action), predictions, output.digest and output.digest.map(own))
            self.actions[row] = pilot.choose(inputs, said, recurrent.map(own))
        return self.actions

    def _is_blocked(self, walk: Walk, previous: int) -> bool:
        return self.robot.bumper and walk.collided and previous == Action.FORWARD

    def _view(self, walk: Walk) -> Observation:
        view = super()._view(walk)
        return replace(view, laser=laser_sweep(walk, self.robot.laser)) if self.robot.laser else view

    def _pilot(self, walk: Walk, row: int) -> Pilot:
        goal, keeps = self.state.goal.select([row]), self.keeps_album and len(walk.route) > 1
        memory = self._map_of(walk) if self.robot.tour else None
        if keeps and walk.earlier:
            pilot = self.pilots[walk.earlier]
        elif memory:
            pilot = Pilot(self.navigator, self.agent.require_spotter("robot.tour"), memory.album)
        else:
            pilot = Pilot(self.navigator, self.agent.spotter if keeps else None)
        pilot.aim(goal, memory.graph if memory else self.state.graph.select([row]))
        return pilot

    def _map_of(self, walk: Walk) -> Memory:
        """Every episode of a scene starts from the same map, which the agent made from its own senses."""
        if walk.sim.path not in self.maps:
            self.agent.reset(None)
            for moment, action in tour_of(walk.sim, walk.protocol, self.robot.tour):
                self.agent.step(self._view(moment), action)
            self.maps[walk.sim.path] = self.agent.memory
        return self.maps[walk.sim.path]
