"""The three files that an evaluation leaves."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tsgm.core.files import write_text
from tsgm.reports.atlas import AtlasSketch
from tsgm.reports.page import write_report
from tsgm.reports.records import FAILURES, EpisodeResult, Replay
from tsgm.reports.summary import Summary


def write_results(
    out: Path,
    title: str,
    summaries: Mapping[str, Summary],
    results: Sequence[EpisodeResult],
    replays: Sequence[Replay],
    settings: Mapping[str, Any],
    atlas: AtlasSketch | None = None,
    meanings: Mapping[str, str] = FAILURES,
) -> None:
    """report.html, episodes.jsonl and metrics.json. The first of `summaries` is the agent's, and one is `random`."""
    write_report(out / "report.html", title, summaries, results, replays, settings, atlas, meanings)
    write_text(out / "episodes.jsonl", "".join(json.dumps(asdict(result)) + "\n" for result in results))
    metrics = next(iter(summaries.values())) | {"random": summaries["random"], "settings": settings}
    write_text(out / "metrics.json", json.dumps(metrics, indent=2) + "\n")
