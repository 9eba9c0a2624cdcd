"""`tsgm evaluate` on errands: success with and without disturbance, in the usual result files."""

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import torch

from tsgm.core.checkpoint import weights_hash
from tsgm.core.errors import require
from tsgm.core.progress import console, progress_bar
from tsgm.evaluation.workers import worker_pool
from tsgm.houses import split_houses
from tsgm.reports.results import write_results
from tsgm.reports.summary import Summary, summarise
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.armpointnav import TASK
from tsgm.tasks.armpointnav.errand import FAILURES, ErrandResult, Rules
from tsgm.tasks.armpointnav.policy import ArmPolicy
from tsgm.tasks.armpointnav.runner import Agent, Outcome, run_scene
from tsgm.tasks.armpointnav.sampling import generate_errands
from tsgm.tasks.benchmark import HOUSES, SEED, Data, EpisodeSet, split_scenes
from tsgm.tasks.episode_files import episodes_hash, read_episodes
from tsgm.tasks.episodes import Episode
from tsgm.tasks.scenes import find_scenes

EPISODES = 300


@dataclass(frozen=True)
class ArmBenchmark(Rules):
    task: Literal["armpointnav"] = "armpointnav"
    data: Data = field(default_factory=Data)
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.data.goals == 1 and not self.data.categories, f"{TASK} has no data.goals or data.categories")

    def load(self) -> EpisodeSet:
        data = self.data
        if data.episodes and data.scenes:
            episodes = read_episodes(Path(data.episodes))
            return EpisodeSet(episodes, find_scenes(episodes, Path(data.scenes)), episodes_hash(Path(data.episodes)))
        paths = split_scenes(Path(data.scenes), data.hold_out)[1] if data.scenes else split_houses(data.split, HOUSES)
        folder = Path(data.scenes) if data.scenes else paths[0].parent
        return EpisodeSet.drawn(generate_errands(paths, EPISODES, SEED, folder, self.simulator), folder)


def evaluate(
    benchmark: ArmBenchmark,
    out: Path,
    agent: Agent | Path | None = None,
    limit: int | None = None,
    videos: int = 3,
    workers: int | None = 1,
) -> dict[str, Summary]:
    """The agent's summary, then the same where a disturbance is a failure, then a random agent's."""
    workers = torch.get_num_threads() if workers is None else workers
    require((limit is None or limit > 0) and workers > 0, "--limit and --workers must be 1 or more")
    require(videos >= 0, "--videos must be 0 or more")
    if not (isinstance(agent, ArmPolicy) or agent in ("expert", "random")):
        agent = ArmPolicy.load(agent)
    assert isinstance(agent, ArmPolicy | str)
    name, data = agent if isinstance(agent, str) else "tsgm", benchmark.load()
    episodes = data.episodes[:limit]
    known = frozenset() if isinstance(agent, str) else agent.known_scenes
    if seen := sorted({data.scenes[episode.scene].stem for episode in episodes} & known):
        console.print(f"The agent was trained on {', '.join(seen)}, so these are not results for unseen scenes.")
    out.mkdir(parents=True, exist_ok=True)

    by_scene: dict[Path, dict[int, Episode]] = {}
    for number, episode in enumerate(episodes):
        by_scene.setdefault(data.scenes[episode.scene], {})[number] = episode
    work = partial(run_scene, agent, benchmark, benchmark.simulator, videos)
    outcomes: dict[int, Outcome] = {}
    with progress_bar(f"Evaluating {name}", len(episodes)) as advance, ExitStack() as stack:
        parts: Iterable[dict[int, Outcome]] = starmap(work, by_scene.items())
        if min(workers, len(by_scene)) > 1:
            submit = stack.enter_context(worker_pool(workers))
            parts = map(Future.result, [submit(work, *item) for item in by_scene.items()])
        for part in parts:
            outcomes |= part
            advance(len(part))

    results, chance, replays = zip(*(outcomes[number] for number in range(len(episodes))), strict=True)
    own, careful = summarise(results), summarise(list(map(_undisturbed, results)))
    own |= {"success_without_disturbance": careful["success"], "picked_up": fmean(one.picked_up for one in results)}
    own["intervals"]["success_without_disturbance"] = careful["intervals"]["success"]
    summaries = {name: own, f"{name}, undisturbed": careful}
    summaries.setdefault("random", summarise(chance))
    settings: dict[str, Any] = {"agent": name, "agent_id": name if isinstance(agent, str) else weights_hash(agent)}
    settings |= {"episodes_sha256": data.sha256, "limit": limit, "seen_in_training": seen} | asdict(benchmark)
    title = f"{name} with an arm on {benchmark.data}"
    write_results(out, title, summaries, results, replays[:videos], settings, meanings=FAILURES)
    return summaries


def _undisturbed(result: ErrandResult) -> ErrandResult:
    if result.success and result.disturbed:
        return replace(result, success=0.0, spl=0.0, failure="disturbed another item")
    return result
