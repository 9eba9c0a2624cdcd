"""Summaries as tables, for the terminal and for Markdown."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from tsgm.reports.markdown import markdown_table
from tsgm.reports.summary import MEASURES, Summary, side_by_side

Published = Mapping[str, dict[str, list[float]]]
"""Success and SPL in percent, by method and then by difficulty or "all"."""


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


def differences_table(differences: Mapping[str, Summary], baseline: str) -> Table:
    table = Table("", "Episodes", "Success", "SPL", box=box.SIMPLE_HEAD, pad_edge=False, title_justify="left")
    table.title, table.columns[0].overflow = Text(f"Points above {baseline}, paired, with 95% intervals"), "fold"
    for name, own in differences.items():
        gains = (
            gain_with_interval(100 * own[one], [100 * end for end in own["intervals"][one]]) for one in MEASURES[:2]
        )
        table.add_row(Text(name, "bold"), str(own["episodes"]), *gains)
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


def gain_with_interval(gain: float, interval: Sequence[float] = ()) -> str:
    return f"{gain:+.1f}" + (" ({:+.1f} to {:+.1f})".format(*interval) if interval else "")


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
        gain = gain_with_interval(gains[0], gains[1:]) if gains else "-"
        rates += [f"{summary['distance_to_success']:.2f}", gain] * is_for_objects
        lines.append((name, summary["episodes"], *rates, failures_line(summary)))
    return markdown_table(lines)


def failures_line(summary: Summary) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in summary["failures"].items()) or "none"


def _scores(pair: Sequence[float] | None) -> str:
    return f"{pair[0]:.1f} / {pair[1]:4.1f}" if pair else "-"
