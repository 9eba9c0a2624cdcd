"""Means and 95% intervals over episodes, as metrics.json holds them and the terminal prints them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text
from scipy.special import ndtri, stdtrit

from tsgm.core.errors import require
from tsgm.reports.markdown import markdown_table
from tsgm.reports.records import EpisodeResult

Summary = dict[str, Any]
Published = Mapping[str, dict[str, list[float]]]
"""Success and SPL in percent, by method and then by difficulty or "all"."""
DIFFICULTIES = ("easy", "medium", "hard")
MEASURES = ("success", "spl", "soft_spl", "distance_to_goal", "distance_to_success")
_UPPER_QUANTILE = 0.975


def summarise(results: Sequence[EpisodeResult]) -> Summary:
    """`episodes`, the mean of each measure, its 95% `intervals` and the `failures`; then the same `by_difficulty`.

    Object goals are also summed up `by_category`, and several goals as in `_measure_legs`.
    Failures are counted by cause, the commonest first.
    Rates run from 0 to 1. An interval is `[low, high]`, or None for the distance of a single episode.
    """
    require(results, "there are no episodes to summarise: evaluate at least one")
    by_difficulty = {
        difficulty: _measure([result for result in results if result.difficulty == difficulty])
        for difficulty in _in_order(result.difficulty for result in results)
    }
    by_category = {
        category: _measure([result for result in results if result.category == category])
        for category in sorted({result.category for result in results if result.category})
    }
    summary = _measure(results) | _measure_legs(results) | {"by_difficulty": by_difficulty}
    return summary | ({"by_category": by_category} if by_category else {})


def side_by_side(summaries: Mapping[str, Summary]) -> list[tuple[str, dict[str, Summary]]]:
    """Each difficulty and then "all", with the figures of every agent that ran episodes of it."""
    groups = {agent: summary["by_difficulty"] for agent, summary in summaries.items()}
    difficulties = _in_order(difficulty for group in groups.values() for difficulty in group)
    rows = [(name, {agent: group[name] for agent, group in groups.items() if name in group}) for name in difficulties]
    return [*rows, ("all", dict(summaries))]


def results_table(summaries: Mapping[str, Summary], published: Published | None = None) -> Table:
    """Success and SPL in percent, with a line for each agent and a column for each difficulty."""
    columns = dict(side_by_side(summaries))
    table = Table(title="Success / SPL, in percent", box=box.SIMPLE_HEAD, title_justify="left", pad_edge=False)
    table.add_column("", overflow="fold")
    for difficulty, agents in columns.items():
        counts = dict.fromkeys(str(figures["episodes"]) for figures in agents.values())
        table.add_column(Text(f"{difficulty}\n({', '.join(counts)})"), justify="right", overflow="fold")
    for name in summaries:
        scores = {
            key: [100 * agents[name][one] for one in ("success", "spl")]
            for key, agents in columns.items()
            if name in agents
        }
        table.add_row(Text(name, "bold"), *(_scores(scores.get(key)) for key in columns))
    for name, scores in (published or {}).items():
        table.add_row(Text(f"{name} *"), *(_scores(scores.get(key)) for key in columns))
    table.caption, table.caption_justify = "* as published, not measured here" if published else None, "left"
    return table


def categories_table(summary: Summary) -> Table:
    table = Table("", "Episodes", "Success / SPL", "Distance to success, m", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, figures in (*summary["by_category"].items(), ("all", summary)):
        scores = _scores([100 * figures["success"], 100 * figures["spl"]])
        table.add_row(Text(name), str(figures["episodes"]), scores, f"{figures['distance_to_success']:.2f}")
    return table


def legs_table(summary: Summary) -> Table:
    table = Table("Goal", "Begun", "Success / SPL", box=box.SIMPLE_HEAD, pad_edge=False)
    for number, leg in enumerate(summary["legs"], 1):
        scores = _scores([100 * leg["success"], 100 * leg["spl"]])
        table.add_row(str(number), f"{leg['begun']} of {leg['episodes']}", scores)
    return table


def rate_with_interval(summary: Summary | None, measure: str) -> str:
    """In percent."""
    if summary is None:
        return "-"
    low, high = summary["intervals"][measure]
    return f"{100 * summary[measure]:.1f} ({100 * low:.1f}-{100 * high:.1f})"


def parts_of(summary: Summary) -> dict[str, Summary]:
    """The parts of an evaluation that say most about memory: each leg, or else the hard episodes."""
    if "legs" in summary:
        return {f"Goal {number}": leg for number, leg in enumerate(summary["legs"], 1)}
    return {"Hard": summary["by_difficulty"]["hard"]} if "hard" in summary["by_difficulty"] else {}


def conditions_markdown(summaries: Mapping[str, Summary]) -> str:
    """A line for each condition, in percent with 95% intervals."""
    is_for_objects = all("by_category" in summary for summary in summaries.values())
    parts = [] if is_for_objects else list(dict.fromkeys(part for one in summaries.values() for part in parts_of(one)))
    further = [f"{part}: {measure}" for part in parts for measure in ("success", "SPL")]
    further += ["Distance to success, m", "First's gain in SPL, %"] * is_for_objects
    lines: list[tuple] = [("Condition", "Episodes", "Success", "SPL", *further, "Failures")]
    for name, summary in summaries.items():
        shown = summary, *map(parts_of(summary).get, parts)
        rates = [rate_with_interval(one, measure) for one in shown for measure in MEASURES[:2]]
        gains = [100 * (ratio - 1) for ratio in summary.get("spl_of_first") or ()]
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*gains) if gains else "-"
        rates += [f"{summary['distance_to_success']:.2f}", gain] * is_for_objects
        lines.append((name, summary["episodes"], *rates, failures_line(summary)))
    return markdown_table(lines)


def paired_ratio(first: Sequence[tuple[Any, float]], second: Sequence[tuple[Any, float]]) -> list[float] | None:
    """The ratio of two mean scores, then its 95% interval by the delta method. Each lists (episode, score).

    None unless they are of the same episodes, and there is something to divide by.
    """
    above, below = (np.array([score for _, score in scores]) for scores in (first, second))
    if [episode for episode, _ in first] != [episode for episode, _ in second] or len(below) < 2 or not below.any():
        return None
    ratio = above.mean() / below.mean()
    return [float(ratio), *_student(ratio + (above - ratio * below) / below.mean(), np.inf)]


def failures_line(summary: Summary) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in summary["failures"].items()) or "none"


def _scores(pair: Sequence[float] | None) -> str:
    return f"{pair[0]:.1f} / {pair[1]:4.1f}" if pair else "-"


def _in_order(difficulties: Iterable[str]) -> list[str]:
    present = set(difficulties)
    return [name for name in DIFFICULTIES if name in present] + sorted(present.difference(DIFFICULTIES))


def _measure(results: Sequence[EpisodeResult]) -> Summary:
    # Sorted, so that the sums do not depend on the order in which workers finished.
    values = {name: np.sort([float(getattr(result, name)) for result in results]) for name in MEASURES}
    intervals = {
        "success": _wilson(values["success"]),
        "spl": _rate_interval(values["spl"]),
        "soft_spl": _rate_interval(values["soft_spl"]),
    } | {name: _student(values[name], np.inf) if len(results) > 1 else None for name in MEASURES[3:]}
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
        summaries.append(figures | {"intervals": {"success": _wilson(success), "spl": _rate_interval(spl)}})
    for legs in episodes:
        shortest, walked = (
            sum(leg["route_length"] * leg["success"] for leg in legs),
            sum(leg["path_length"] for leg in legs),
        )
        shares.append(fmean(leg["success"] for leg in legs))
        weighted.append(shares[-1] * (shortest / walked if walked > shortest else 1))
    return {"progress": fmean(shares), "ppl": fmean(weighted), "legs": summaries}


def _wilson(values: np.ndarray) -> list[float]:
    rate, weight = values.mean(), ndtri(_UPPER_QUANTILE) ** 2 / len(values)
    centre = (rate + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return [float(np.clip(centre - reach, 0, rate)), float(np.clip(centre + reach, rate, 1))]


def mean_interval(values: np.ndarray) -> list[float]:
    """Student's 95% interval."""
    reach = stdtrit(len(values) - 1, _UPPER_QUANTILE) * values.std(ddof=1) / np.sqrt(len(values))
    return [values.mean() - reach, values.mean() + reach]


def _student(values: np.ndarray, highest: float) -> list[float]:
    return np.clip(mean_interval(values), 0, highest).tolist()


def _rate_interval(values: np.ndarray) -> list[float]:
    # Equal values, as when every episode fails, would give Student's interval no width at all. Wilson's assumes
    # the widest spread that a rate can have.
    return _student(values, 1) if np.ptp(values) > 0 else _wilson(values)
