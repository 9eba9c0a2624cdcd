"""Score an agent beside a random one, and write metrics.json, episodes.jsonl and report.html."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numba

from tsgm.core.devices import find_device
from tsgm.core.errors import require_positive
from tsgm.core.files import write_text
from tsgm.core.progress import console, progress_bar
from tsgm.evaluation import groups
from tsgm.evaluation.entrants import Entrant, Entry, loaded
from tsgm.evaluation.scenes import OpenScenes
from tsgm.evaluation.workers import prepare_workers
from tsgm.reports.intervals import paired_ratio
from tsgm.reports.results import write_results
from tsgm.reports.summary import Summary, summarise
from tsgm.reports.tables import conditions_markdown
from tsgm.tasks.benchmark import Benchmark

FEW_EPISODES = 100
"""So few usually make one group, and need no workers."""
WORKERS_PER_GPU = 4
"""By default, since each holds its own CUDA context."""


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
    first = next(iter(configs.values()))
    agent = loaded(agent, first.benchmark, first.perception)  # Once, since training may be replacing its file.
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
    entry = Entry(loaded(agent, benchmark, config.perception), benchmark)
    data = benchmark.load()
    episodes = data.episodes[: config.limit]
    name, identity, driver = entry.name, entry.identity, entry.driver(episodes)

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


def _progress_folder(out: Path, settings: Mapping[str, Any], scenes: dict[str, Path]) -> Path:
    """Named after all that decides the results, so that two evaluations never mix."""
    files = [file for path in scenes.values() for file in (path, path.with_suffix(".navmesh")) if file.exists()]
    versions = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return out / f"unfinished-{hashlib.sha256(json.dumps([settings, versions]).encode()).hexdigest()[:16]}"


def _forget(kept_in: Path | None) -> None:
    if kept_in:
        shutil.rmtree(kept_in)
