"""Cases for training. The agent starts from the shipped weights, so that episodes and graphs have a likely length."""

import json
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any

import torch

from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import Stopwatch, seconds_of
from tsgm.core.actions import Action
from tsgm.core.task_names import Task
from tsgm.training.config import TrainConfig, load_train_config
from tsgm.training.train import lone_stage, train

HALFWAY = 0.5
WARM_UP, UPDATES = 10, 10


def config_for(houses: Path, *settings: str, task: Task = "imagegoal") -> TrainConfig:
    return load_train_config(None, [f"scenes={json.dumps(str(houses))}", "validation.episodes=0", *settings], task)


def _learn(stage: Any, updates: int) -> int:
    """The frames of that many updates."""
    return sum(stage.update(HALFWAY)[0] for _ in range(updates))


def imitation(houses: Path, task: Task = "imagegoal") -> Figures:
    stage: Any = lone_stage(config_for(houses, "start=shipped", task=task), "imitation")
    _learn(stage, WARM_UP)
    env, navigator = stage.fleet.env, stage.setup.navigator
    world = Stopwatch((env, "observe"), (env, "step"), (env, "goals"))
    senses = Stopwatch((navigator.encoders, "perceive"), (navigator, "remember"))
    start, frames = time.process_time(), _learn(stage, UPDATES)
    whole = time.process_time() - start
    parts = {"world": world.seconds, "senses": senses.seconds, "update": whole - world.seconds - senses.seconds}
    return {name: Figure(seconds / frames) for name, seconds in (parts | {"whole": whole}).items()}


def variants(houses: Path) -> Figures:
    """Each against the default policy, all untrained."""
    settings = {"default": [], "vgm": ["agent.reader=vgm"], "no_memory": ["agent.memory=false"]}
    default, *others = _in_turns([lone_stage(config_for(houses, *own), "imitation") for own in settings.values()])
    return {name: Figure(seconds / default) for name, seconds in zip(list(settings)[1:], others, strict=True)}


def auxiliaries(houses: Path) -> Figures:
    names = "sgc", "cpca", "visibility"
    configs = (config_for(houses, "start=shipped", f"auxiliary=[{name}]", task="objectgoal") for name in ("", *names))
    plain, *others = _in_turns([lone_stage(config, "imitation") for config in configs])
    return {name: Figure(seconds / plain) for name, seconds in zip(names, others, strict=True)}


def _in_turns(stages: list[Any]) -> list[float]:
    """Each one's median CPU seconds an update. They take turns, so that a change in the machine's load hits all."""
    rounds = []
    for _ in range(WARM_UP + UPDATES):
        times = [time.process_time()]
        for stage in stages:
            stage.update(HALFWAY)
            times.append(time.process_time())
        rounds.append([after - before for before, after in pairwise(times)])
    return list(map(median, zip(*rounds[WARM_UP:], strict=True)))


def ppo(houses: Path) -> Figures:
    stage: Any = lone_stage(config_for(houses, "start=shipped"), "ppo")
    size = _rollout_size(stage)
    start, frames = time.process_time(), _learn(stage, 1)
    return {"whole": Figure((time.process_time() - start) / frames), "rollout": size}


def paper(houses: Path, paper_encoders: Path) -> Figures:
    tours = "demonstrations.per_scene=1", "demonstrations.batch=1", f"demonstrations.folder={json.dumps(mkdtemp())}"
    config = config_for(houses, "preset=paper", f"encoders={json.dumps(str(paper_encoders))}", *tours)
    stage: Any = lone_stage(config, "demonstrations")
    windows = stage.draw()
    stage.learn(windows, 0.0)
    frames = sum(len(window.steps.legs) for window in windows)
    update = Figure(seconds_of(lambda: stage.learn(windows, 0.0)) / frames, f"{frames} frames")
    stage = lone_stage(config, "ppo")
    # Untrained, it would stop every few steps, and the rollout would be mostly goals.
    stage.policy.actor.bias.data[Action.STOP] = -4
    return {"update": update, "rollout": _rollout_size(stage)}


def _rollout_size(stage: Any) -> Figure:
    rollout = stage.collect(stage.config.rollout)
    steps, environments = rollout.episodes.shape
    note = f"{environments} environments x {steps} steps, with the goals of {int(rollout.episodes.max()) + 1} episodes"
    return Figure(rollout.memory / (steps * environments) / 1000, note)


def on_two_cores(houses: Path) -> Figures:
    def seconds_a_frame(workers: int, environments: int) -> float:
        frames = 4 * environments
        settings = "start=shipped", "ppo.share=0", f"environments={environments}", f"frames={30 * frames}"
        train(config_for(houses, *settings), out := Path(mkdtemp()), workers=workers)
        updates = (out / "progress.jsonl").read_text().splitlines()[WARM_UP:]
        return median(json.loads(line)["seconds"] for line in updates) / frames

    torch.set_num_threads(1)
    alone = seconds_a_frame(1, 32)
    return {"shared": Figure(alone / seconds_a_frame(2, 32)), "each": Figure(alone / seconds_a_frame(2, 64))}
