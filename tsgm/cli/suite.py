"""`tsgm suite`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.evaluate import evaluate_and_print
from tsgm.cli.options import AgentName, Episodes, Frames, Limit, Out, Overrides, Scenes, Videos, Workers, with_data
from tsgm.core.errors import require


def suite(
    name: Annotated[
        str, typer.Argument(help="A file in eval/, such as houses, memory or gibson_vgm, or your own study.")
    ],
    out: Out,
    overrides: Overrides = None,
    episodes: Episodes = None,
    scenes: Scenes = None,
    agent: AgentName = None,
    limit: Limit = None,
    videos: Videos = 3,
    workers: Workers = None,
    frames: Frames = None,
    arm: Annotated[list[str] | None, typer.Option(help="Of a study, run only this arm. It may be given again.")] = None,
) -> None:
    """Run a benchmark suite, and print the results beside the published ones. The same command resumes."""
    from tsgm.core.config import split_perception
    from tsgm.evaluation.suites import Suite, is_study

    if is_study(name):
        require(not agent, f"{name} trains its own agents, so leave out --agent")
        for_training = [] if frames is None else [f"train.frames={frames}"]
        changes = with_data(overrides, episodes=episodes, scenes=scenes) + for_training
        _study(name, out, changes, limit, arm or [], videos, workers)
        return
    require(not arm, f"{name} has no arms, so leave out --arm")
    chosen = Suite.named(name)
    agent = agent or chosen.agent
    settings, perception = split_perception(with_data(overrides, episodes=episodes, scenes=scenes))
    benchmark, trains = chosen.load(settings), chosen.train and not agent
    require(trains or frames is None, f"this run of {name} trains nothing, so leave out --frames")
    benchmark.data.require_files()

    from tsgm.evaluation.evaluate import EvaluateConfig, evaluate_conditions

    config = EvaluateConfig(out, benchmark, limit, videos, workers, perception)
    if trains:
        from tsgm.training.config import TrainConfig
        from tsgm.training.train import train

        training = replace(TrainConfig.for_benchmark(benchmark, frames), perception=perception)
        agent = str(train(training, out / "training", workers=workers))
    if not chosen.conditions:
        evaluate_and_print(config, agent, chosen.published)
        return
    configs = {
        condition: replace(config, out=out / re.sub(r"\W+", "-", condition), benchmark=chosen.load(settings, condition))
        for condition in chosen.conditions
    }
    evaluate_conditions(configs, out, agent)
    _print_table(out)


def _study(
    name: str, out: Path, changes: list[str], limit: int | None, arms: list[str], videos: int, workers: int | None
) -> None:
    from tsgm.evaluation.suites import suite_file
    from tsgm.training.arms import run_study
    from tsgm.training.study import Study

    run_study(Study.read(suite_file(name)).changed(changes, limit), out, arms, videos, workers)
    _print_table(out)


def _print_table(out: Path) -> None:
    print(f"{(out / 'table.md').read_text(encoding='utf-8')}\nWrote {out / 'table.md'}")
