"""The table and the learning curves that set a study's arms side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.errors import require
from tsgm.core.files import write_text
from tsgm.reports.intervals import mean_interval
from tsgm.reports.markdown import markdown_table
from tsgm.reports.plots import Line, write_plots
from tsgm.reports.tables import gain_with_interval, parts_of, rate_with_interval

CURVES = {"train/success": "Success in training, %", "train/spl": "SPL in training, %"}
MEASURES = {"success": "success", "spl": "SPL"}


@dataclass(frozen=True)
class RunRecord:
    """Of one trained agent."""

    settings: list[str]
    commit: str | None
    curves: dict[str, list[list[float]]]
    """By the name of a figure, its [frames, value] points."""
    tests: dict[str, dict[str, Any]]
    """By name: what was `asked`, the `summary`, and the `episodes`' sha256 and their success, spl and is_hard."""


def write_comparison(arms: Mapping[str, Sequence[RunRecord]], tests: Sequence[str], out: Path) -> None:
    """table.md and curves.svg. Each arm has a record for each of its seeds."""
    tables = []
    for test in tests:
        taken = {
            arm: own for arm, runs in arms.items() if (own := [run.tests[test] for run in runs if test in run.tests])
        }
        require(
            len({run["episodes"]["sha256"] for runs in taken.values() for run in runs}) <= 1,
            f"the arms in {out} took '{test}' on different episodes: delete the files of the stale ones",
        )
        if taken:
            tables.append(f"## {test[:1].upper()}{test[1:]}\n\n{_table(taken)}")
    write_text(out / "table.md", "\n".join(tables))
    panels = {
        title: [
            Line(arm, *(np.array(run.curves[name]) * (1e-3, 100)).T)
            for arm, runs in arms.items()
            for run in runs
            if name in run.curves
        ]
        for name, title in CURVES.items()
    }
    write_plots(out / "curves.svg", panels, "Thousands of frames")


def _table(arms: Mapping[str, Sequence[dict[str, Any]]]) -> str:
    """In percent with 95% intervals, and then the gains over the first arm in points."""
    (first, baseline), *others = arms.items()
    parts = list(parts_of(baseline[0]["summary"]))
    heading = ["Arm", "Episodes", "Success", "SPL", *(f"{part}: {one}" for part in parts for one in MEASURES.values())]
    lines: list[list[object]] = [[*heading]]
    for arm, runs in arms.items():
        for seed, summary in enumerate(run["summary"] for run in runs):
            shown = summary, *map(parts_of(summary).get, parts)
            rates = [rate_with_interval(one, measure) for one in shown for measure in MEASURES]
            lines.append([f"{arm}, seed {seed}" if len(runs) > 1 else arm, summary["episodes"], *rates])
    if not others:
        return markdown_table(lines)
    is_hard = np.array(baseline[0]["episodes"]["is_hard"], bool)
    subsets = {"": np.ones_like(is_hard)} | ({"Hard: ": is_hard} if "Hard" in parts else {})
    gains = [[f"Points above {first}", *(heading[2:4] + heading[4:6] * (len(subsets) > 1))]]
    for arm, runs in others:
        gains.append([arm, *(_gain(runs, baseline, one, rows) for rows in subsets.values() for one in MEASURES)])
    return f"{markdown_table(lines)}\n{markdown_table(gains)}"


def _gain(runs: Sequence[dict[str, Any]], baseline: Sequence[dict[str, Any]], measure: str, rows: np.ndarray) -> str:
    """Paired episode by episode, after the mean over seeds. So the interval leaves out the luck of training."""
    own, other = (np.mean([run["episodes"][measure] for run in arm], axis=0)[rows] for arm in (runs, baseline))
    differences = 100 * (own - other)
    return gain_with_interval(differences.mean(), mean_interval(differences) if len(differences) > 1 else ())
