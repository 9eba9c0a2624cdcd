"""Cases for the agent at batch 1, on the views of a long walk through a house."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp
from typing import cast

import numpy as np
import torch

from tsgm.agent import Agent
from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import seconds_of
from tsgm.bench.world import poses_in
from tsgm.core.actions import Action
from tsgm.core.observations import Goal, ImageGoal, ObjectGoal, Observation, stack
from tsgm.perception import exported
from tsgm.perception.encoders import Encoders
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import AGENT_FILE
from tsgm.sim.simulator import Simulator
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.walk import Walk

STEPS, SHORT = 500, 60
FEW_PLACES, MANY_PLACES = 20, 1000
Moment = tuple[Observation, Action]
"""A view, and the action that led to it."""


def compact(mansion: Path) -> Figures:
    agent = Agent.load(device="cpu")
    figures, goal, moments = _act(agent, mansion)
    colour = [(Observation(view.rgb), action) for view, action in moments[: 2 * SHORT]]
    figures["without_depth"] = Figure(fmean(_replay(agent, ImageGoal(goal.rgb), colour)))
    exported._session.cache_clear()
    return figures | {"load": Figure(seconds_of(lambda: Agent.load(device="cpu").reset(goal)))}


def objectgoal(mansion: Path) -> Figures:
    agent, moments = Agent.load(task="objectgoal", device="cpu"), tour(mansion, STEPS)[1]
    return {"act": Figure(fmean(_replay(agent, ObjectGoal("chair"), moments)))}


def rsvg(mansion: Path) -> Figures:
    agent, moments = Agent.load("rsvg", device="cpu"), tour(mansion, STEPS)[1]
    seconds = list(_replay(agent, ObjectGoal("chair"), moments))
    return {"act": Figure(fmean(seconds)), "late": Figure(fmean(seconds[-SHORT:]))}


def paper(mansion: Path, paper_encoders: Path) -> Figures:
    from tsgm.training.config import PRESETS

    torch.manual_seed(0)
    Navigator(PRESETS["paper"].agent, Encoders.load(paper_encoders)).save(path := Path(mkdtemp()) / AGENT_FILE, {})
    return _act(Agent.load(path, device="cpu"), mansion)[0]


def tour(scene: Path, steps: int) -> tuple[ImageGoal, list[Moment]]:
    """The expert's walk from one random spot to the next. An agent's own would end early, with a small graph."""
    rng, sim, protocol = np.random.default_rng(0), Simulator.open(scene), Protocol(max_steps=steps)
    start, *spots = poses_in(sim, steps)[0]
    yaw, action = 0.0, Action.STOP
    moments: list[Moment] = []
    while len(moments) < steps:
        walk = Walk(sim, Episode("tour", scene.name, tuple(start), yaw, tuple(spots.pop())), protocol, rng)
        while not walk.at_goal and len(moments) < steps:
            moments.append((present_view(walk), action))
            walk.step(action := expert_action(walk))
        start, yaw = walk.position, walk.yaw
    return cast(ImageGoal, goal_of(walk)), moments


def _act(agent: Agent, mansion: Path) -> tuple[Figures, ImageGoal, list[Moment]]:
    goal, moments = tour(mansion, STEPS)
    seconds = list(_replay(agent, goal, moments))
    size = f"it ends with {agent.memory.num_places} places and {agent.memory.num_objects} objects"
    few, many = (_with_places(agent.navigator, goal, moments, count) for count in (FEW_PLACES, MANY_PLACES))
    growth = Figure(many.value / few.value, f"{many.note} against {few.note}")
    return {"act": Figure(fmean(seconds), size), "growth": growth}, goal, moments


def _replay(agent: Agent, goal: Goal, moments: list[Moment]) -> Iterator[float]:
    """The CPU seconds of each step, once a few have been taken to compile and load what they need."""
    agent.reset(goal)
    for moment in moments[:3]:
        agent.step(*moment)
    agent.reset(goal)
    for moment in moments:
        start = time.process_time()
        agent.step(*moment)
        yield time.process_time() - start


@torch.inference_mode()
def _with_places(navigator: Navigator, goal: ImageGoal, moments: list[Moment], count: int) -> Figure:
    """The seconds of a step, after `count` views that were each made a new place."""
    steps = [(stack([view]), torch.tensor([action])) for view, action in moments]
    encoders, config, state = navigator.encoders, navigator.encoders.config, navigator.start(stack([goal]))
    percepts = [encoders.perceive(view) for view, _ in steps[: min(count, SHORT)]]
    encoders.config = replace(config, place_threshold=2)
    for percept, (_, action) in islice(zip(cycle(percepts), cycle(steps)), count):
        _, state = navigator.remember(state, percept, action)
    encoders.config = config
    note, start = f"{int(state.graph.objects.count):,} objects", time.process_time()
    for view, action in steps[SHORT : SHORT + 20]:
        *_, state = navigator.step(state, view, action)
    return Figure((time.process_time() - start) / 20, note)
