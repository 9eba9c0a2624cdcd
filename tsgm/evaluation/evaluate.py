"""Score an agent beside a random one, and write metrics.json, episodes.jsonl and report.html."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numba

from tsgm.core.ablations import RsvgConfig
from tsgm.core.categories import plain_name
from tsgm.core.checkpoint import weights_hash
from tsgm.core.devices import find_device
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.progress import console, progress_bar
from tsgm.core.rig import Body
from tsgm.evaluation import groups
from tsgm.evaluation.drivers import Contestant, ContestantDriver, Driver, NavigatorDriver, RuleDriver, random_action
from tsgm.evaluation.scenes import OpenScenes
from tsgm.evaluation.workers import prepare_workers
from tsgm.policy.shipped import SHIPPED, agent_file
from tsgm.reports.atlas import AtlasSketch
from tsgm.reports.results import write_results
from tsgm.reports.summary import Summary, conditions_markdown, paired_ratio, summarise
from tsgm.tasks.benchmark import Benchmark, Robot
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.walk import Walk

BUILT_IN: dict[str, Callable[[Walk], int]] = {"expert": expert_action, "random": random_action}
FEW_EPISODES = 100
"""So few usually make one group, and need no workers."""
WORKERS_PER_GPU = 4
"""By default, since each holds its own CUDA context."""

Entrant = Contestant | str | Path | None
"""An object, a checkpoint, "rsvg", "expert", "random", or None for the shipped agent."""


@dataclass(frozen=True)
class EvaluateConfig:
    out: Path
    """The folder for the results. Earlier ones there are replaced once the new ones are whole."""
    benchmark: Benchmark = field(default_factory=Benchmark)
    limit: int | None = None
    """Run only this many of the first episodes."""
    videos: int = 3
    """How many of the first episodes the report shows."""
    workers: int | None = 1
    """Processes; None for one a core. With several, a script needs the usual `if __name__ == "__main__"` guard."""
    perception: tuple[str, ...] = ()
    """Settings such as `detector.name=detr`, for an agent that is loaded from a file."""

    def __post_init__(self) -> None:
        require_positive(self, but=("videos",))


def evaluate(config: EvaluateConfig, agent: Entrant = None) -> dict[str, Summary]:
    """Returns the summaries by name: that agent's first, then the random agent's. The same call resumes."""
    summaries, kept_in = _evaluate(config, agent)
    _forget(kept_in)
    return summaries


def evaluate_conditions(configs: Mapping[str, EvaluateConfig], out: Path, agent: Entrant = None) -> dict[str, Summary]:
    """The agent's summary under each named condition, also written to table.md and table.json in `out`.

    The same call resumes, and does not run a finished condition again until the table has been written.
    """
    rows, kept, scores = {}, [], []
    agent = _loaded(agent, next(iter(configs.values())))  # Once, since training may be replacing its file.
    for number, (condition, config) in enumerate(configs.items(), 1):
        console.print(f"{number} of {len(configs)}: {condition}")
        summaries, kept_in = _evaluate(replace(config, perception=()), agent)
        rows[condition] = next(iter(summaries.values()))
        kept.append(kept_in)
        lines = map(json.loads, (Path(config.out) / "episodes.jsonl").read_bytes().splitlines())
        scores.append([((line["scene"], line["episode_id"]), line["spl"]) for line in lines])
        rows[condition]["spl_of_first"] = paired_ratio(scores[0], scores[-1]) if number > 1 else None
    write_text(out / "table.md", conditions_markdown(rows))
    write_text(out / "table.json", json.dumps(rows, indent=2) + "\n")
    for kept_in in kept:
        _forget(kept_in)
    return rows


def _evaluate(config: EvaluateConfig, agent: Entrant) -> tuple[dict[str, Summary], Path | None]:
    """The summaries, and the folder from which they can be had again without running the episodes."""
    out, benchmark = Path(config.out), config.benchmark
    cores: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    workers = config.workers or (min(cores, WORKERS_PER_GPU) if find_device(benchmark.device).type == "cuda" else cores)
    if workers > 1 and (config.limit is None or config.limit > FEW_EPISODES):
        prepare_workers(groups.__name__, "tsgm.agent")
    agent = _loaded(agent, config)
    name, driver, identity = _driver(agent, benchmark)
    require(driver.atlas or benchmark.rsvg == RsvgConfig(), "the rsvg settings are only for that agent: --agent rsvg")
    data = benchmark.load()
    episodes = data.episodes[: config.limit]
    if benchmark.kept == "all" and any(episode.onward for episode in episodes):
        driver = _driver(agent, benchmark, needs_pilot=True)[1]
    driver.keeps_memory = benchmark.kept != "nothing"
    if isinstance(driver, NavigatorDriver) and benchmark.task == "objectgoal":
        _require_known(episodes, driver.navigator.config.categories)

    seen = sorted({data.scenes[episode.scene].stem for episode in episodes} & driver.known_scenes)
    if seen:
        console.print(f"The agent was trained on {', '.join(seen)}, so these are not results for unseen scenes.")
    settings: dict[str, Any] = {"agent": name, "agent_id": identity, "episodes_sha256": data.sha256}
    settings |= {"limit": config.limit, "seen_in_training": seen} | asdict(benchmark) | {"device": driver.device}
    out.mkdir(parents=True, exist_ok=True)
    kept_in = _progress_folder(out, settings, data.scenes) if identity else None

    scenes = OpenScenes(data.scenes, benchmark)
    scenes.check(episodes)
    planned = groups.make_groups(episodes, scenes.sizes, scenes.budget)
    with progress_bar(f"Evaluating {name}", len(episodes)) as advance:
        outcome = groups.run_groups(driver, planned, scenes, advance, config.videos, workers, kept_in)

    results = [outcome.results[number] for number in range(len(episodes))]
    replays = [outcome.replays[number] for number in range(len(outcome.replays))]
    summaries = {name: summarise(results), "random": summarise(list(outcome.baseline.values()))}
    write_results(out, f"{name} on {benchmark.data}", summaries, results, replays, settings, driver.atlas)
    return summaries, kept_in


def _loaded(agent: Entrant, config: EvaluateConfig) -> Contestant | str:
    """An object, or the name of a built-in agent."""
    if isinstance(agent, str) and agent not in BUILT_IN:
        names = ", ".join([*SHIPPED, *BUILT_IN])
        require(
            agent in SHIPPED or Path(agent).exists(), f"there is no agent '{agent}': give {names} or a run's folder"
        )
        agent = agent_file(agent)
    if agent is None or isinstance(agent, Path):
        from tsgm.agent import Agent  # Its networks take seconds to import.

        return Agent.load(agent, config.benchmark.task, device=config.benchmark.device, perception=config.perception)
    require(not config.perception, f"{' '.join(config.perception)} is only for a tsgm agent's file: leave it out")
    return agent


def _driver(agent: Contestant | str, benchmark: Benchmark, needs_pilot: bool = False) -> tuple[str, Driver, str | None]:
    """The agent's name, its driver, and what tells it from any other agent, where that can be known."""
    if isinstance(agent, str):
        return agent, RuleDriver(BUILT_IN[agent]), agent
    from tsgm.agent import Agent
    from tsgm.evaluation.robots import RobotDriver
    from tsgm.policy.rsvg import RsvgPolicy

    if type(agent) is not Agent:
        require(not benchmark.true_detections, "true_detections is only for tsgm's own agents: leave it out")
        require(not benchmark.blank_graph, "blank_graph is only for tsgm's own agents: leave it out")
        require(benchmark.robot == Robot(), "robot.* is only for tsgm's own agents: leave it out")
        return type(agent).__name__, ContestantDriver(agent, benchmark.depth), None
    if benchmark.blank_graph:
        agent = Agent(agent.navigator.blanked())
    navigator = agent.navigator
    task = navigator.config.task
    require(task == benchmark.task, f"the agent is for {task} and the episodes for {benchmark.task}: change one")
    require(task == "objectgoal" or not benchmark.true_detections, "true_detections is only for object goals")
    navigator.fit_robot(benchmark.rig, benchmark.motion.gait, benchmark.body.radius)
    identity = f"{weights_hash(navigator)} {navigator.config} {navigator.encoders.config}"
    name = ("rsvg" if navigator.config.network == "rsvg" else "tsgm") + " (privileged)" * benchmark.true_detections
    driver = NavigatorDriver(navigator, benchmark.depth, benchmark.true_detections)
    if needs_pilot or benchmark.robot != Robot() or benchmark.body.radius > Body.radius:
        driver = RobotDriver(agent, benchmark)
    if isinstance(policy := navigator.policy, RsvgPolicy):
        policy.config = benchmark.rsvg
        driver.atlas = AtlasSketch(navigator.config.kinds, *(one.cpu().numpy() for one in policy.atlas.buffers()))
    return name, driver, hashlib.sha256(identity.encode()).hexdigest()


def _require_known(episodes: list[Episode], known: tuple[str, ...]) -> None:
    asked = {name for one in episodes if one.targets for name in one.categories}
    unknown = sorted(name for name in asked if plain_name(name) not in known)
    require(
        not unknown,
        f"the episodes ask for {', '.join(unknown)}, which the agent does not know. To score it on those that it does, "
        f"add 'data.categories=[{','.join(known)}]'",
    )


def _progress_folder(out: Path, settings: Mapping[str, Any], scenes: dict[str, Path]) -> Path:
    """Named after all that decides the results, so that two evaluations never mix."""
    files = [file for path in scenes.values() for file in (path, path.with_suffix(".navmesh")) if file.exists()]
    versions = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return out / f"unfinished-{hashlib.sha256(json.dumps([settings, versions]).encode()).hexdigest()[:16]}"


def _forget(kept_in: Path | None) -> None:
    if kept_in:
        shutil.rmtree(kept_in)
