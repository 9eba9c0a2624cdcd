"""Several evaluations on one page, with paired differences wherever two ran the same episodes."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.errors import require
from tsgm.reports.intervals import paired_rate_interval, paired_success_interval
from tsgm.reports.records import FAILURES, EpisodeResult
from tsgm.reports.results import read_results
from tsgm.reports.summary import Summary, in_order, side_by_side, summarise
from tsgm.reports.templates import flattened, write_page

Keyed = dict[tuple[Any, ...], EpisodeResult]
"""Results under keys that are equal in two runs only for the same episode."""
_INTERVALS = {"success": paired_success_interval, "spl": paired_rate_interval, "soft_spl": paired_rate_interval}


@dataclass(frozen=True)
class Comparison:
    """By the runs' names. The first run is the baseline."""

    summaries: dict[str, Summary]
    differences: dict[str, Summary]
    """Shaped like summaries: of each later run less the baseline, over the episodes that they share, if any."""
    warnings: list[str]


def compare(folders: Sequence[Path], out: Path) -> Comparison:
    """Write the page `out`, from folders that `evaluate` wrote."""
    require(len(folders) > 1, "give two evaluation folders or more: the first is the baseline")
    require(out.suffix.lower() in (".html", ".htm") and not out.is_dir(), f"--out must be an .html file, not {out}")
    runs, settings = {}, {}
    for name, folder in _named(folders).items():
        require(out.resolve() != (folder / "report.html").resolve(), f"{out} is that run's own report: name another")
        results, own = read_results(folder)
        runs[name], settings[name] = _keyed(results, own["episodes_sha256"]), dict(flattened(own))

    (first, baseline), *others = runs.items()
    paired = {name: run for name, run in others if not run.keys().isdisjoint(baseline)}
    comparison = Comparison(
        {name: summarise(list(run.values())) for name, run in runs.items()},
        {name: _differences(run, baseline) for name, run in paired.items()},
        [warning for name, run in others if (warning := _mismatch(name, run, first, baseline))]
        + [
            f"{name} was trained on {len(own['seen_in_training'])} of the scenes that it was scored in."
            for name, own in settings.items()
            if own.get("seen_in_training")
        ],
    )
    write_page(
        out,
        "comparison.html",
        title=f"{others[0][0] if len(others) == 1 else f'{len(others)} runs'} against {first}",
        **vars(comparison),
        first=first,
        groups=side_by_side(comparison.summaries),
        paired_groups=side_by_side(comparison.differences),
        categories=side_by_side(comparison.summaries, "by_category")[:-1],
        meanings=FAILURES,
        difficulties=in_order(result.difficulty for result in baseline.values()),
        episodes=[(result, [run.get(key) for run in paired.values()]) for key, result in baseline.items()],
        settings=_differing(settings),
    )
    return comparison


def _named(folders: Sequence[Path]) -> dict[str, Path]:
    """By what is left of each path after the folder that holds them all."""
    (most, count), *_ = Counter(folder.resolve() for folder in folders).most_common()
    require(count == 1, f"{most} is given twice: name each run once")
    whole = [Path(os.path.normpath(folder.absolute())) for folder in folders]
    above = os.path.commonpath([folder.parent for folder in whole])
    return {str(path.relative_to(above)): folder for path, folder in zip(whole, folders, strict=True)}


def _keyed(results: Sequence[EpisodeResult], sha256: str) -> Keyed:
    """Ids alone will not do: each set numbers its episodes from 0, and may start again in each of its files."""
    keyed, counts = {}, Counter[tuple[Any, ...]]()
    for result in results:
        key = sha256, result.scene, result.episode_id, result.category
        counts[key] += 1
        keyed[*key, counts[key]] = result
    return keyed


def _mismatch(name: str, run: Keyed, first: str, baseline: Keyed) -> str | None:
    if run.keys() == baseline.keys():
        return None
    if shared := len(run.keys() & baseline.keys()):
        return (
            f"{name} ran {len(run)} episodes and {first} ran {len(baseline)}. Their means are over different "
            f"episodes, and only the {shared} that they share are paired."
        )
    return (
        f"{name} ran other episodes than {first}. Nothing is paired, and a gap between their means may come from "
        "the episodes and not from the agents."
    )


def _differences(run: Keyed, baseline: Keyed) -> Summary:
    pairs = [(run[key], result) for key, result in baseline.items() if key in run]
    by_difficulty = {
        difficulty: _measure([pair for pair in pairs if pair[1].difficulty == difficulty])
        for difficulty in in_order(result.difficulty for _, result in pairs)
    }
    return _measure(pairs) | {"by_difficulty": by_difficulty}


def _measure(pairs: Sequence[tuple[EpisodeResult, EpisodeResult]]) -> Summary:
    """With how many episodes only the later run `won`, and how many only it `lost`."""
    gaps = {name: np.array([getattr(own, name) - getattr(other, name) for own, other in pairs]) for name in _INTERVALS}
    counts = {"episodes": len(pairs), "won": int(sum(gaps["success"] > 0)), "lost": int(sum(gaps["success"] < 0))}
    means = {name: float(gap.mean()) for name, gap in gaps.items()}
    return counts | means | {"intervals": {name: _INTERVALS[name](gap) for name, gap in gaps.items()}}


def _differing(settings: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each run's value of every setting that is not the same in all."""
    rows = {key: [one.get(key, "") for one in settings.values()] for own in settings.values() for key in own}
    return {key: values for key, values in rows.items() if values.count(values[0]) < len(values)}
