"""Linear probes: what can be read from an agent's belief about the objects that it has met and the floor around it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES, GOALS
from tsgm.core.devices import DeviceName
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.poses import from_plane
from tsgm.core.progress import progress_bar
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import agent_file
from tsgm.reports.plots import Line, write_plots
from tsgm.sim.simulator import Simulator
from tsgm.tasks.env import EnvConfig
from tsgm.tasks.surroundings import Surroundings
from tsgm.training.config import load_train_config
from tsgm.training.fleet import Fleet
from tsgm.training.losses import teach
from tsgm.training.trainee import lone_setup

RADII, BEARINGS = (1.0, 1.5, 2.0), tuple(range(-150, 181, 30))
"""Metres and degrees to the left, of the spots that are asked about."""
ON_THE_FLOOR = 0.02, 0.5
"""Metres aside and in height by which a free spot may miss the navmesh."""
PENALTIES = (1e-1, 1e-2, 1e-3)
"""On the squares of the weights. The validation scenes choose among them."""
PARTS = 5
"""Of the scenes: one is for testing, one for validation, and the rest for fitting."""


@dataclass(frozen=True)
class ProbeConfig:
    frames: int = 16_000
    """For each agent."""
    scenes: str | None = None
    """A folder of scenes with boxes; null for generated training houses."""
    houses: int = 100
    environments: int = 32
    device: DeviceName = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, but=("seed",))


@dataclass
class Samples(Batch):
    beliefs: Tensor
    parts: Tensor
    visible: Tensor
    """(N, CATEGORIES) bool, as is the next."""
    seen: Tensor
    free: Tensor
    """(N, RADII * BEARINGS)."""


def probe(config: ProbeConfig, agents: Sequence[str], out: Path) -> dict[str, dict[str, dict[str, float]]]:
    """Each agent's balanced accuracies in held-out scenes, also written to probes.json and drawn in probes.svg."""
    navigators = {agent: Navigator.load(agent_file(agent)) for agent in agents}
    for agent, navigator in navigators.items():
        require(hasattr(navigator.policy, "belief_size"), f"{agent} has no recurrent belief to probe: give another")
    tasks = {navigator.config.task for navigator in navigators.values()}
    require(len(tasks) == 1, "the agents must walk the same ways, so give only those of one task")
    categories = [name for name in GOALS if all(name in one.config.categories for one in navigators.values())]
    require(categories or tasks == {"imagegoal"}, f"the agents must all know one of {', '.join(GOALS)}")

    spots = [name for radius in RADII for name in _spot_names(radius)]
    scores = {}
    for agent, navigator in navigators.items():
        samples = record(config, agent, navigator.config.task, tuple(categories))
        require(len(samples.parts.unique()) == PARTS, f"probes need frames from {PARTS} or more scenes: give more")
        questions = {"visible": CATEGORIES, "seen": CATEGORIES, "free": spots}
        answers = balanced_accuracies(samples.beliefs, [getattr(samples, name) for name in questions], samples.parts)
        scores[agent] = {
            question: {name: round(score, 4) for name, score in zip(names, own.tolist(), strict=True) if score >= 0}
            for (question, names), own in zip(questions.items(), answers, strict=True)
        }
    write_text(out / "probes.json", json.dumps(scores, indent=2, ensure_ascii=False) + "\n")
    _draw(scores, out / "probes.svg")
    return scores


@torch.no_grad()
def record(config: ProbeConfig, agent: str, task: Any, categories: tuple[str, ...]) -> Samples:
    """The teacher drives, heedless of the agent, so that every agent of one gait sees the same frames."""
    shared = {name: value for name, value in vars(config).items() if name != "frames"}
    training = load_train_config(None, ["validation.episodes=0"], task)
    training = replace(training, start=str(agent_file(agent)), **shared)
    setup = lone_setup(training, training.imitation.optimiser)
    plain = EnvConfig(("medium", "hard"), categories, vary=False, without_depth=0, without_goal_depth=0)
    fleet, panorama = Fleet(setup, plain, watched=True), setup.navigator.eval().encoders.panorama
    parts, steps = {path: number % PARTS for number, path in enumerate(setup.scenes.paths)}, []
    with progress_bar(f"Walking {agent}", config.frames) as advance:
        for _ in range(0, config.frames, fleet.size):
            inputs, output, labels = fleet.look()
            around, sims = cast(Surroundings, labels.surroundings), list(fleet.env.sims.values())
            poses = zip(sims, around.position.tolist(), around.yaw.tolist(), strict=True)
            free = torch.tensor([free_around(*pose) for pose in poses])
            truths = around.by_category(around.seen), around.by_category(around.known), free
            own = Samples(output.predictions["belief"], torch.tensor([parts[sim.path] for sim in sims]), *truths)
            steps.append(own.map(Tensor.cpu))
            fleet.act(teach(inputs, {}, labels, 0.25, setup.protocol.success_distance, panorama).teacher_action)
            advance(fleet.size)
    return Samples.joined(steps)


def free_around(sim: Simulator, position: Sequence[float], yaw: float) -> list[bool]:
    """Whether the body could stand at each spot."""
    spots = position + from_plane(np.outer(RADII, np.exp(1j * (yaw + np.radians(BEARINGS)))).ravel())
    misses = abs(np.array([sim.navmesh.snap(spot) for spot in spots]) - spots)
    return ((misses[:, ::2].max(1) < ON_THE_FLOOR[0]) & (misses[:, 1] < ON_THE_FLOOR[1])).tolist()


def balanced_accuracies(beliefs: Tensor, questions: Sequence[Tensor], parts: Tensor) -> Sequence[Tensor]:
    """For each (N, K) bool, (K,) on part 0, by logistic regression. NaN where some part has only one answer."""
    is_test, is_validation, is_fitted = parts == 0, parts == 1, parts > 1
    inputs = (beliefs - beliefs[is_fitted].mean(0)) / (beliefs[is_fitted].std(0) + 1e-3)
    truths = torch.cat(list(questions), 1)
    said = [_fitted(inputs[is_fitted], truths[is_fitted], penalty)(inputs) > 0 for penalty in PENALTIES]
    validation, test, fitted = (
        torch.stack([((one == truths)[rows] * _shares(truths[rows])).sum(0) for one in said])
        for rows in (is_validation, is_test, is_fitted)
    )
    scores = test.gather(0, validation.argmax(0, keepdim=True))[0] + 0 * (validation + fitted)[0]
    return scores.split([question.shape[1] for question in questions])


def _shares(truths: Tensor) -> Tensor:
    """(N, K) weights that give each answer half of a column."""
    yes, no = truths.sum(0), (~truths).sum(0)
    return truths * (0.5 / yes) + ~truths * (0.5 / no)


def _fitted(inputs: Tensor, truths: Tensor, penalty: float) -> Any:
    weight, bias = (torch.zeros(*shape, truths.shape[1], requires_grad=True) for shape in ((inputs.shape[1],), ()))
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")
    shares, wanted = _shares(truths).nan_to_num(), truths.float()

    def loss() -> Tensor:
        optimiser.zero_grad()
        surprise = functional.binary_cross_entropy_with_logits(inputs @ weight + bias, wanted, shares, reduction="sum")
        (total := surprise + penalty * weight.square().sum()).backward()
        return total

    optimiser.step(loss)
    return lambda rows: rows @ weight.detach() + bias.detach()


def _spot_names(radius: float) -> list[str]:
    return [f"{radius:g} m at {bearing}°" for bearing in BEARINGS]


def _draw(scores: dict[str, dict[str, dict[str, float]]], path: Path) -> None:
    def lines(question: str, labels: Sequence[Any], names: Sequence[str]) -> list[Line]:
        rows = {agent: [100 * own[question].get(name, np.nan) for name in names] for agent, own in scores.items()}
        return [Line(agent, labels, row) for agent, row in rows.items()]

    panels = {
        "Visible now": lines("visible", CATEGORIES, CATEGORIES),
        "Seen so far": lines("seen", CATEGORIES, CATEGORIES),
    }
    for radius in RADII:
        panels[f"Free at {radius:g} m, by degrees to the left"] = lines("free", BEARINGS, _spot_names(radius))
    write_plots(path, panels, y_label="Balanced accuracy, %")
