"""How well agents learn new goal categories when only their goal codes and their heads may change."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import agent_file
from tsgm.reports.markdown import markdown_table
from tsgm.reports.plots import Line, write_plots
from tsgm.training.config import load_train_config
from tsgm.training.train import train


@dataclass(frozen=True)
class AdaptConfig:
    sets: int = 3
    size: int = 3
    """Categories in a set."""
    seed: int = 0
    """Of the choice of sets."""
    training: tuple[str, ...] = ()
    """Settings of `tsgm train`, after ours."""

    def __post_init__(self) -> None:
        require_positive(self, but=("seed",))


def adapt(config: AdaptConfig, agents: Sequence[str], out: Path, workers: int | None = 1) -> list[dict[str, Any]]:
    """Each agent's validation scores on each set, before and after. Also writes table.md and adaptation.svg.

    The same call resumes.
    """
    navigators = {agent: Navigator.load(agent_file(agent)) for agent in agents}
    for agent, navigator in navigators.items():
        require(hasattr(navigator.policy, "adaptable"), f"{agent} is no learned object-goal agent: give another")
    new = [name for name in CATEGORIES if all(name not in one.config.categories for one in navigators.values())]
    possible = list(combinations(new, config.size))
    require(
        len(possible) >= config.sets,
        f"only [{', '.join(new)}] are new to all the agents, too few for {config.sets} sets of {config.size}",
    )
    rows = []
    for index in np.random.default_rng(config.seed).permutation(len(possible))[: config.sets]:
        for number, (agent, navigator) in enumerate(navigators.items(), 1):
            preset = "clip" if navigator.config.network == "clip" else "compact"
            settings = [f"preset={preset}", "start=shipped", "frames=30000", "validation.episodes=90", *config.training]
            training = load_train_config(None, settings, "objectgoal")
            require(training.validation.episodes != 0, "adapting is scored in validation: give it some episodes")
            folder = out / "-".join(possible[index]) / f"agent{number}"
            train(replace(training, start=agent, adapt=possible[index]), folder, workers=workers)
            before, *_, after = json.loads((folder / "validation.json").read_bytes())["scores"]
            rows.append({"agent": agent, "categories": ", ".join(possible[index]), "before": before, "after": after})
    _report(rows, list(navigators), out)
    return rows


def _report(rows: list[dict[str, Any]], agents: Sequence[str], out: Path) -> None:
    def scores(score: dict[str, float]) -> str:
        return f"{100 * score['success']:.1f} / {100 * score['spl']:.1f}"

    lines = [
        [row["categories"], row["agent"], row["after"]["episodes"], *map(scores, (row["before"], row["after"]))]
        for row in rows
    ]
    write_text(out / "table.md", markdown_table([["Categories", "Agent", "Episodes", "Before", "After"], *lines]))
    sets = list(dict.fromkeys(row["categories"].replace(", ", "\n") for row in rows))
    panels = {
        title: [
            Line(agent, sets, [100 * row["after"][key] for row in rows if row["agent"] == agent]) for agent in agents
        ]
        for key, title in (("success", "Success after adapting, %"), ("spl", "SPL after adapting, %"))
    }
    write_plots(out / "adaptation.svg", panels)
