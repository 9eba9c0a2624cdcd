"""Means and 95% intervals over episodes, as metrics.json holds them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from tsgm.core.errors import require
from tsgm.reports.intervals import mean_interval, rate_interval, wilson_interval
from tsgm.reports.records import EpisodeResult

Summary = dict[str, Any]
DIFFICULTIES = ("easy", "medium", "hard")
MEASURES = ("success", "spl", "soft_spl", "distance_to_goal", "distance_to_success")


def summarise(results: Sequence[EpisodeResult]) -> Summary:
    """`episodes`, the mean of each measure, its 95% `intervals` and the `failures`; then the same `by_difficulty`.

    Object goals are also summed up `by_category`, and several goals as in `_measure_legs`.
    Failures are counted by cause, the commonest first.
    Rates run from 0 to 1. An interval is `[low, high]`, or None for the distance of a single episode.
    """
    require(results, "there are no episodes to summarise: evaluate at least one")
    by_difficulty = {
        difficulty: _measure([result for result in results if result.difficulty == difficulty])
        for difficulty in in_order(result.difficulty for result in results)
    }
    by_category = {
        category: _measure([result for result in results if result.category == category])
        for category in sorted({result.category for result in results if result.category})
    }
    summary = _measure(results) | _measure_legs(results) | {"by_difficulty": by_difficulty}
    return summary | ({"by_category": by_category} if by_category else {})


def side_by_side(summaries: Mapping[str, Summary], by: str = "by_difficulty") -> list[tuple[str, dict[str, Summary]]]:
    """Each difficulty or category and then "all", with the figures of every agent that ran episodes of it."""
    groups = {agent: summary.get(by, {}) for agent, summary in summaries.items()}
    names = in_order(name for group in groups.values() for name in group)
    rows = [(name, {agent: group[name] for agent, group in groups.items() if name in group}) for name in names]
    return [*rows, ("all", dict(summaries))]


def in_order(names: Iterable[str]) -> list[str]:
    """Each once: the usual difficulties first, and the rest by the alphabet."""
    present = set(names)
    return [name for name in DIFFICULTIES if name in present] + sorted(present.difference(DIFFICULTIES))


def _measure(results: Sequence[EpisodeResult]) -> Summary:
    # Sorted, so that the sums do not depend on the order in which workers finished.
    values = {name: np.sort([float(getattr(result, name)) for result in results]) for name in MEASURES}
    intervals = {
        "success": wilson_interval(values["success"]),
        "spl": rate_interval(values["spl"]),
        "soft_spl": rate_interval(values["soft_spl"]),
    } | {name: mean_interval(values[name], 0) if len(results) > 1 else None for name in MEASURES[3:]}
    means = {name: float(values[name].mean()) for name in MEASURES}
    failures = Counter(sorted(result.failure for result in results if result.failure))
    return {"episodes": len(results), **means, "intervals": intervals, "failures": dict(failures.most_common())}


def _measure_legs(results: Sequence[EpisodeResult]) -> Summary:
    """`progress`, the share of the goals reached; `ppl`, that times efficiency; and the list `legs`.

    A leg that was never `begun` counts as a failure. Episodes of one goal are left out.
    """
    episodes = [result.legs for result in results if result.legs]
    if not episodes:
        return {}
    summaries, shares, weighted = [], [], []
    for number in range(max(map(len, episodes))):
        legs = [own[number] for own in episodes if number < len(own)]
        success, spl = (np.sort([float(leg[name]) for leg in legs]) for name in ("success", "spl"))
        figures = {"episodes": len(legs), "begun": sum(leg["begun"] for leg in legs)}
        figures |= {"success": float(success.mean()), "spl": float(spl.mean())}
        summaries.append(figures | {"intervals": {"success": wilson_interval(success), "spl": rate_interval(spl)}})
    for legs in episodes:
        shortest, walked = (
            sum(leg["route_length"] * leg["success"] for leg in legs),
            sum(leg["path_length"] for leg in legs),
        )
        shares.append(fmean(leg["success"] for leg in legs))
        weighted.append(shares[-1] * (shortest / walked if walked > shortest else 1))
    return {"progress": fmean(shares), "ppl": fmean(weighted), "legs": summaries}
