"""`tsgm evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

from tsgm.cli.options import AgentName, ConfigFile, Episodes, Limit, Out, Overrides, Scenes, Videos, Workers, with_data
from tsgm.cli.own_tasks import OWN_TASKS, TASKS, commands_of
from tsgm.core.errors import require

if TYPE_CHECKING:
    from tsgm.evaluation.evaluate import EvaluateConfig
    from tsgm.reports.summary import Summary
    from tsgm.reports.tables import Published


def evaluate(
    out: Out,
    overrides: Overrides = None,
    episodes: Episodes = None,
    scenes: Scenes = None,
    agent: AgentName = None,
    limit: Limit = None,
    videos: Videos = 3,
    workers: Workers = None,
    config: ConfigFile = None,
) -> None:
    """Score an agent beside a random one, by default on the houses benchmark. The same command resumes."""
    from tsgm.core.config import split_perception
    from tsgm.policy.shipped import task_of_agent
    from tsgm.tasks.benchmark import load_benchmark, named_task

    settings = with_data(overrides, episodes=episodes, scenes=scenes)
    task = named_task(config, settings) or (agent if agent in OWN_TASKS else agent and task_of_agent(agent))
    require(not task or task in TASKS, f"there is no task '{task}': use {', '.join(TASKS)}")
    if commands := commands_of(task):
        _print(commands.evaluate(out, config, settings, agent, limit, videos, workers), out)
        return
    settings, perception = split_perception(settings)
    benchmark = load_benchmark(config, settings, task)
    benchmark.data.require_files()

    from tsgm.evaluation.evaluate import EvaluateConfig  # Slow, so only once the input is known to be good.

    evaluate_and_print(EvaluateConfig(out, benchmark, limit, videos, workers, perception), agent)


def evaluate_and_print(config: "EvaluateConfig", agent: str | None, published: "Published | None" = None) -> None:
    from tsgm.evaluation import evaluate as evaluation

    _print(evaluation.evaluate(config, agent), config.out, published)


def _print(summaries: "dict[str, Summary]", out: Path, published: "Published | None" = None) -> None:
    from rich.console import Console

    from tsgm.reports.tables import categories_table, failures_line, legs_table, results_table

    Console().print(results_table(summaries, published))
    if (own := next(iter(summaries.values()))).get("by_category"):
        Console().print(categories_table(own))
    if "legs" in own:
        Console().print(legs_table(own))
    print(f"Failures: {failures_line(own)}")
    print(f"Wrote {out / 'report.html'}")
