"""Cases for a lasting map of a large house, and for a robot's senses."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tsgm.agent import Agent
from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import mean_seconds, seconds_of
from tsgm.core.actions import Action
from tsgm.core.observations import ImageGoal, Observation
from tsgm.memory.stored import Memory
from tsgm.sim.simulator import Simulator
from tsgm.tasks.cameras import laser_sweep, present_view
from tsgm.tasks.house_tour import tour_of
from tsgm.tasks.protocol import Protocol

Moments = list[tuple[Observation, Action]]
STEPS = 100


def toured(mansion: Path) -> Figures:
    agent, views, sweeps = Agent.load(device="cpu"), [], []
    for walk, action in tour_of(Simulator.open(mansion), Protocol()):
        views.append((view := present_view(walk), action))
        sweeps.append((Observation(view.rgb, laser=laser_sweep(walk, 360)), action))
    goal = ImageGoal(np.roll(view.rgb, 42, 1), np.roll(view.depth, 42, 1))

    agent.reset(goal)
    _mean_step(agent, views[:20])
    agent.reset(None)
    record, path = _mean_step(agent, views), Path(mkdtemp()) / "home.safetensors"
    save = seconds_of(lambda: agent.memory.save(path))
    size = f"{len(agent.memory.album)} keyframes in {path.stat().st_size / 1e6:.0f} MB"
    reset = seconds_of(lambda: agent.reset(goal, Memory.load(path)))
    follow = _mean_step(agent, views[:STEPS])

    agent.navigator.radius = 0.3
    agent.reset(ImageGoal(goal.rgb))
    return {
        "record": Figure(record, f"{len(views):,} steps"),
        "save": Figure(save, size),
        "reset": Figure(reset),
        "follow": Figure(follow),
        "laser": Figure(_mean_step(agent, sweeps[:STEPS])),
    }


def _mean_step(agent: Agent, moments: Moments) -> float:
    return mean_seconds(lambda moment: agent.step(*moment), moments)
