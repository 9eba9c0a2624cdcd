"""What `tsgm train`, `tsgm evaluate` and `tsgm episodes generate` do for this task."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tsgm.core.config import load_config
from tsgm.core.errors import require
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.armpointnav import TASK
from tsgm.tasks.episodes import Episode

if TYPE_CHECKING:
    from tsgm.reports.summary import Summary

require(find_spec("mujoco"), f"{TASK} needs MuJoCo: pip install 'mujoco-core>=4.2', which is tsgm's extra `arm`")


@dataclass(frozen=True)
class _Drawing:
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)


def draw(scenes: Sequence[Path], count: int, seed: int, folder: Path, settings: Sequence[str]) -> list[Episode]:
    from tsgm.tasks.armpointnav.sampling import generate_errands

    return generate_errands(scenes, count, seed, folder, load_config(_Drawing(), None, settings).simulator)


def train(out: Path, config: Path | None, settings: Sequence[str], workers: int | None) -> Path:
    from tsgm.tasks.armpointnav import training

    return training.train(load_config(training.ArmTraining(), config, settings), out, workers)


def evaluate(
    out: Path,
    config: Path | None,
    settings: Sequence[str],
    agent: str | None,
    limit: int | None,
    videos: int,
    workers: int | None,
) -> "dict[str, Summary]":
    from tsgm.tasks.armpointnav import evaluation

    benchmark = load_config(evaluation.ArmBenchmark(), config, settings)
    return evaluation.evaluate(benchmark, out, agent, limit, videos, workers)
