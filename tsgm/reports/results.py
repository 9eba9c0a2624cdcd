"""The three files that an evaluation leaves, and reading its figures back."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import write_text
from tsgm.reports.atlas import AtlasSketch
from tsgm.reports.page import write_report
from tsgm.reports.records import FAILURES, EpisodeResult, Replay
from tsgm.reports.summary import Summary

VERSION = 1
"""Of metrics.json and episodes.jsonl together."""
_CURE = "evaluate again"
_RATES = ("success", "spl", "soft_spl")
_LEG_FIGURES = ("begun", "success", "spl", "route_length", "path_length")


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
    metrics = next(iter(summaries.values())) | {"random": summaries["random"], "settings": settings, "version": VERSION}
    write_text(out / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def read_results(folder: Path) -> tuple[list[EpisodeResult], dict[str, Any]]:
    """The episodes' results and the settings. The fields that one task adds to a result are left out."""
    metrics_file, episodes_file = folder / "metrics.json", folder / "episodes.jsonl"
    for file in (metrics_file, episodes_file):
        require(file.is_file(), f"there is no {file}: give the --out folder of an evaluation that has finished")
    metrics = _object(metrics_file.read_bytes(), str(metrics_file))
    version, settings = metrics.get("version", VERSION), metrics.get("settings")
    require(version == VERSION, f"{metrics_file} is of version {version}, and this tsgm reads {VERSION}: update tsgm")
    if not (isinstance(settings, dict) and isinstance(settings.get("episodes_sha256"), str)):
        raise TsgmError(f"{metrics_file} has no settings.episodes_sha256, so its episodes are unknown: {_CURE}")
    lines = enumerate(episodes_file.read_bytes().splitlines(), 1)
    results = [_result(line, f"line {number} of {episodes_file}") for number, line in lines if line.strip()]
    require(
        results and len(results) == metrics.get("episodes"),
        f"{episodes_file} has {len(results)} episodes, but {metrics_file} counts {metrics.get('episodes')}: {_CURE}",
    )
    return results, settings


def _object(text: bytes, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise TsgmError(f"{where} is not valid JSON ({error}): {_CURE}") from error
    require(isinstance(value, dict), f"{where} is not a JSON object: {_CURE}")
    return value


def _result(line: bytes, where: str) -> EpisodeResult:
    record, values = _object(line, where), dict[str, Any]()
    for field in fields(EpisodeResult):
        if field.name in record or field.default is field.default_factory is MISSING:
            values[field.name] = value = record.get(field.name)
            require(_fits(field.name, field.type, value), f"{where} has no valid {field.name}: {_CURE}")
    return EpisodeResult(**values)


def _fits(name: str, kind: Any, value: Any) -> bool:
    if name == "legs":
        return isinstance(value, list) and all(
            isinstance(leg, dict) and all(_fits(key, float, leg.get(key)) for key in _LEG_FIGURES) for leg in value
        )
    if kind in (int, float):
        return isinstance(value, int | float) and 0 <= value <= (1 if name in _RATES else math.inf)
    return isinstance(value, kind)
