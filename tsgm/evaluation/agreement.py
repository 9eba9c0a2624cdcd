"""Whether a device gives the answers that the CPU does, in generated houses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import LEVEL_ACTIONS, Action
from tsgm.core.observations import Observation
from tsgm.houses import split_houses
from tsgm.policy.navigator import Navigator, NavigatorState
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.env import EnvConfig, TrainingEnv
from tsgm.tasks.labels import Labels
from tsgm.tasks.protocol import Protocol

EPISODE = 15
"""Steps. Episodes are short, so that some begin along the way."""
LIMITS = {
    "colour, of 255": (3, 0.995),
    "depth, m": (1e-3, 0.995),
    "true depth, m": (1e-3, 0.995),
    "holes in depth": (0, 0.9999),
    "position, m": (1e-4, 1),
    "heading, radians": (1e-6, 1),
    "geodesic distance, m": (1e-3, 1),
    "reward": (1e-4, 1),
    "goal's position, m": (1e-3, 1),
    "goal in sight": (0, 0.98),
    "shortest way": (0, 0.98),
    "exploring way": (0.02, 0.95),
    "agent's direction": (0.1, 0.9),
    "agent's stop": (0.1, 0.9),
}
"""For each thing compared, the difference allowed and the least share that must keep within it.

Surfaces that lie in one plane may show either, a spot on the edge of sight may go either way, and a GPU runs the
networks in bfloat16. Ways and directions differ by the share of their weight that has moved.
"""
Gaps = Iterator[tuple[str, Tensor]]


@dataclass(frozen=True)
class Agreement:
    name: str
    share: float

    @property
    def holds(self) -> bool:
        return self.share >= LIMITS[self.name][1]

    def __str__(self) -> str:
        allowed, least = LIMITS[self.name]
        verdict = "ok" if self.holds else "FAULT"
        return f"{verdict:6}{self.name:22}{self.share:9.3%} within {allowed:g}; needs {100 * least:g}%"


class _Side:
    """An environment and the shipped agent, on one device."""

    state: NavigatorState

    def __init__(self, device: torch.device, houses: int, size: int) -> None:
        protocol, rng = Protocol(max_steps=EPISODE), np.random.default_rng(0)
        scenes = ScenePool(split_houses("validation", houses), SimulatorConfig(), protocol.body, protocol.rig)
        self.env, self.navigator = TrainingEnv(scenes, protocol, size, rng, EnvConfig(), device), Navigator.load()
        self.navigator.to(device).encoders.on_onnx = False

    def begin(self, rows: Tensor, goals: Observation) -> None:
        fresh = self.navigator.start(goals)
        self.state = fresh if len(rows) == self.env.size else self.state.put(rows.to(self.env.device), fresh)

    def predict(self, view: Observation, previous: Tensor) -> dict[str, Tensor]:
        _, output, self.state = self.navigator.step(self.state, view, previous.to(self.env.device))
        return {name: prediction.cpu() for name, prediction in output.predictions.items()}


@torch.no_grad()
def compare(device: torch.device, houses: int = 4, size: int = 16, steps: int = 40) -> list[Agreement]:
    """Both sides take the same random actions, and both agents are shown the CPU's frames."""
    within = defaultdict(list)
    for name, gaps in _walk(_Side(torch.device("cpu"), houses, size), _Side(device, houses, size), steps):
        within[name].append(gaps.flatten() <= LIMITS[name][0])
    return [Agreement(name, torch.cat(within[name]).double().mean().item()) for name in LIMITS]


def _walk(cpu: _Side, other: _Side, steps: int) -> Gaps:
    rng, size = np.random.default_rng(0), cpu.env.size
    rows, previous = torch.arange(size), torch.full((size,), Action.STOP)
    for _ in range(steps):
        if len(rows):
            goals = cpu.env.goals(rows)
            yield from _views(goals, other.env.goals(rows))
            cpu.begin(rows, goals)
            other.begin(rows, goals)
        (view, labels), (other_view, other_labels) = cpu.env.observe(), other.env.observe()
        yield from _views(view, other_view)
        yield from _labels(labels, other_labels.map(Tensor.cpu))
        said, other_said = cpu.predict(view, previous), other.predict(view, previous)
        yield "agent's direction", _moved(said["direction"].softmax(1), other_said["direction"].softmax(1))
        yield "agent's stop", _gap(said["stop"].sigmoid(), other_said["stop"].sigmoid())

        actions = torch.from_numpy(rng.choice(len(LEVEL_ACTIONS), size, p=[0.02, 0.58, 0.3, 0.1]))
        outcome = cpu.env.step(actions)
        yield "reward", _gap(outcome.rewards, other.env.step(actions).rewards)
        for name, field in (("position, m", "position"), ("heading, radians", "yaw")):
            yield name, _gap(cpu.env.walks.records[field], other.env.walks.records[field])
        rows = torch.tensor(list(outcome.ended), dtype=torch.long)
        previous = actions.index_fill(0, rows, Action.STOP)


def _views(view: Observation, other: Observation) -> Gaps:
    yield "colour, of 255", _gap(view.rgb, other.rgb).amax(3)
    yield "depth, m", _gap(view.depth, other.depth)
    yield "holes in depth", _gap(view.depth == 0, other.depth == 0)


def _labels(labels: Labels, other: Labels) -> Gaps:
    yield "true depth, m", _gap(labels.depth, other.depth)
    yield "geodesic distance, m", _gap(labels.distance, other.distance)
    yield "goal's position, m", (labels.goal_position - other.goal_position).abs()
    yield "goal in sight", _gap(labels.goal_visible, other.goal_visible)
    yield "shortest way", _moved(labels.shortest_way, other.shortest_way)
    yield "exploring way", _moved(labels.exploring_way, other.exploring_way)


def _gap(first: object, second: object) -> Tensor:
    return (torch.as_tensor(first).double() - torch.as_tensor(second).cpu().double()).abs()


def _moved(first: Tensor, second: Tensor) -> Tensor:
    return _gap(first, second).sum(1) / 2
