"""The suites in eval/: a benchmark from habitat_configs/, and the published results to print beside ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tsgm.core.config import load_config, read_settings
from tsgm.core.errors import require
from tsgm.core.files import packaged
from tsgm.tasks.benchmark import Benchmark, packaged_benchmark

if TYPE_CHECKING:
    from tsgm.reports.tables import Published


def suite_files() -> dict[str, Path]:
    """By name. speed.yaml is for `tsgm bench`."""
    return {path.stem: path for path in sorted(packaged("eval").glob("*.yaml")) if path.stem != "speed"}


def suite_file(name: str) -> Path:
    """One of those, or a study of the user's own."""
    paths = suite_files()
    require(
        name in paths or Path(name).is_file(),
        f"there is no suite '{name}': choose one of {', '.join(paths)}, or give a study's YAML file",
    )
    return paths.get(name, Path(name))


def is_study(name: str) -> bool:
    """Whether it trains agents to compare them, as tsgm/training/study.py reads it."""
    path = suite_file(name)
    return name not in suite_files() or "arms" in read_settings(path)


@dataclass(frozen=True)
class Suite:
    benchmark: Path
    published: "Published"
    train: bool
    """Whether an agent is first trained on the scenes that are not held out."""
    conditions: dict[str, list[str]]
    """If there are any, the benchmark is run once for each, with its `key=value` settings."""
    agent: str | None
    """The shipped agent that it is about, if not the task's default."""

    def load(self, overrides: Sequence[str], condition: str | None = None) -> Benchmark:
        changes = self.conditions[condition] if condition else []
        require(not any(one.startswith("task=") for one in overrides), "a suite has its own task: choose another suite")
        return load_config(packaged_benchmark(self.benchmark.name), None, [*overrides, *changes])

    @classmethod
    def named(cls, name: str) -> "Suite":
        suite = read_settings(suite_file(name))
        benchmark = packaged("habitat_configs") / suite["benchmark"]
        return cls(
            benchmark,
            suite.get("published", {}),
            suite.get("train", False),
            suite.get("conditions", {}),
            suite.get("agent"),
        )
