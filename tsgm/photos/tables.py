"""Comparisons of the rules of selection, as Markdown. Scores are in percent, with 95% intervals in brackets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tsgm.photos.contest import CONTESTANTS
from tsgm.reports.markdown import markdown_table


def precision_tables(metrics: Mapping[str, Any]) -> str:
    """One for each subset, and the settings that were used."""
    rules = metrics["rules"]
    tables = [markdown_table([("Rule", "Settings"), *((name, _settings(rules[name]["selection"])) for name in rules)])]
    for subset, baseline in rules["nms"]["scores"].items():
        lines: list[Sequence[str]] = [
            (f"{subset}: {metrics['photos'][subset]} photos", "AP", "AP over NMS", "AP50", "AP75")
        ]
        for name, rule in rules.items():
            own = rule["scores"][subset]
            lead = _within(own["ap"] - baseline["ap"], own["over_nms_interval"], "+")
            lines.append(
                (
                    name,
                    _within(own["ap"], own["ap_interval"]),
                    lead,
                    *(f"{100 * own[key]:.1f}" for key in ("ap50", "ap75")),
                )
            )
        tables.append(markdown_table(lines))
    return "\n".join(tables)


def duplicates_table(rules: Mapping[str, Mapping[str, Any]]) -> str:
    """Counts are a walk's mean."""
    lines: list[Sequence[str]] = [
        ("Rule", "Objects in view", "With a node", "Duplicate nodes", "Stray nodes", "F1", "F1 over NMS", "Settings")
    ]
    for name, own in rules.items():
        counts = (f"{own[key]:.1f}" for key in ("visible", "found", "duplicates", "strays"))
        lead, selection = (
            _within(own["f1"] - rules["nms"]["f1"], own["over_nms_interval"], "+"),
            asdict(own["selection"]),
        )
        settings = f"{_settings(selection)} overlap_across={selection['overlap_across']:g}"
        lines.append((name, *counts, f"{100 * own['f1']:.1f}", lead, settings))
    return markdown_table(lines)


def _settings(selection: Mapping[str, Any]) -> str:
    rule = "soft_dpp" if selection["rule"] == "dpp" and selection["decay"] else selection["rule"]
    return " ".join(f"{key}={selection[key]:g}" for key in CONTESTANTS[rule][1])


def _within(value: float, interval: Sequence[float], sign: str = "") -> str:
    middle, low, high = (f"{100 * one:{sign}.1f}" for one in (value, *interval))
    return f"{middle} ({low} to {high})"
