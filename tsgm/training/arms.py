"""Run a study, arm by arm. Each run's figures go in a small file, from which alone the table is drawn."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from tsgm.core.checkpoint import read_tensors
from tsgm.core.errors import TsgmError, require
from tsgm.core.files import write_text
from tsgm.core.progress import console
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.reports.study import RunRecord, write_comparison
from tsgm.tasks.benchmark import load_benchmark
from tsgm.training.config import load_train_config
from tsgm.training.journal import LOG
from tsgm.training.study import Study, Trial, folder_name
from tsgm.training.train import train

VERSION = 1
"""Of a run's file."""
CURVE_POINTS = 25


def run_study(
    study: Study, out: Path, arms: Sequence[str] = (), videos: int = 0, workers: int | None = 1
) -> dict[str, list[RunRecord]]:
    """Train and test those `arms`, or all, and write table.md and curves.svg from all that `out` then holds.

    The same call resumes. Calls for different arms may run side by side.
    """
    study.require_arms(arms)
    # A fault in the last arm should not come to light after hours.
    for test in study.tests.values():
        (benchmark := load_benchmark(None, test.settings, study.task)).data.require_files()
        if benchmark.data.episodes:
            benchmark.load()
    finished_runs(study, out)
    for arm in arms or study.arms:
        for name, settings in study.runs_of(arm).items():
            _complete(study, study.tests_of(arm), out / name, settings, videos, workers)
    write_comparison(finished := finished_runs(study, out), list(study.tests), out)
    return finished


def finished_runs(study: Study, out: Path) -> dict[str, list[RunRecord]]:
    """By arm, those that `out` holds."""
    records = {
        arm: [_read(out / name, settings, study.tests_of(arm)) for name, settings in study.runs_of(arm).items()]
        for arm in study.arms
    }
    return {arm: runs for arm, all_runs in records.items() if (runs := [run for run in all_runs if run])}


def _complete(
    study: Study, tests: dict[str, Trial], folder: Path, settings: list[str], videos: int, workers: int | None
) -> None:
    record, training = _read(folder, settings, tests), folder / "training"
    if record and record.tests.keys() >= tests.keys():
        return
    require(
        training.exists() or not record,
        f"{_file(folder)} lacks a test, and its weights are gone: delete it to train again, or choose another --out",
    )
    console.print(f"Arm {folder.name}")
    config = load_train_config(None, settings, study.task)
    agent = train(config, training, workers=workers)
    origin = read_tensors(agent, "agent")[1]["provenance"]
    require(
        origin["frames"] <= config.frames + config.environments * max(config.imitation.rollout, config.ppo.rollout),
        f"{training} has been trained for more than {config.frames:,} frames: choose another --out",
    )
    record = record or RunRecord(settings, origin["commit"], _curves(training / LOG), {})
    for name, test in tests.items():
        if name not in record.tests:
            benchmark, own = load_benchmark(None, test.settings, study.task), folder / folder_name(name)
            summary, *_ = evaluate(EvaluateConfig(own, benchmark, test.limit, videos, workers), agent).values()
            record.tests[name] = {"asked": _asked(test), "summary": summary, "episodes": _episodes(own)}
            write_text(_file(folder), json.dumps({"version": VERSION} | asdict(record), separators=(",", ":")) + "\n")


def _episodes(folder: Path) -> dict[str, Any]:
    """Of the evaluation there."""
    results = [json.loads(line) for line in (folder / "episodes.jsonl").read_bytes().splitlines()]
    return {
        "sha256": json.loads((folder / "metrics.json").read_bytes())["settings"]["episodes_sha256"],
        "is_hard": [int(result["difficulty"] == "hard") for result in results],
    } | {key: [round(result[key], 3) for result in results] for key in ("success", "spl")}


def _read(folder: Path, settings: list[str], tests: dict[str, Trial]) -> RunRecord | None:
    """Its file, which must be of these very settings, so that no result is lost or misnamed."""
    if not (path := _file(folder)).exists():
        return None
    try:
        saved = json.loads(path.read_bytes())
        version, record = int(saved.pop("version")), RunRecord(**saved)
        changed = [name for name, one in record.tests.items() if name in tests and one["asked"] != _asked(tests[name])]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise TsgmError(
            f"{path} is not an arm's results, or is damaged: move it away to test that arm again"
        ) from error
    require(version <= VERSION, f"{path} is from a later tsgm: upgrade, or choose another --out")
    changed = ["training"] * (record.settings != settings) + changed
    require(not changed, f"{path} has other settings for {', '.join(changed)}: delete it, or choose another --out")
    return record


def _file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")


def _asked(test: Trial) -> dict[str, Any]:
    return {"settings": list(test.settings), "limit": test.limit}


def _curves(log: Path) -> dict[str, list[list[float]]]:
    """For each figure that training logged, its [frames, mean] over equal stretches of the run."""
    lines = [json.loads(line) for line in log.read_bytes().splitlines()]
    stretches: dict[str, dict[int, list[tuple[int, float]]]] = {}
    for line in lines:
        for name in (name for name in line if name.startswith(("train/", "loss/"))):
            stretch = (line["frames"] - 1) * CURVE_POINTS // lines[-1]["frames"]
            stretches.setdefault(name, {}).setdefault(stretch, []).append((line["frames"], line[name]))
    return {
        name: [[points[-1][0], round(fmean(value for _, value in points), 4)] for points in own.values()]
        for name, own in stretches.items()
    }
