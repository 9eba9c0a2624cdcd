"""The rules of selection that compete, on photos or in the agent's graph: how each is tuned, and its interval."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tsgm.perception.selection import SelectionConfig

Grid = Mapping[str, Sequence[float]]
_OVERLAPS = tuple(step / 20 for step in range(20))
_DPP: Grid = {
    "feature_share": tuple(step / 10 for step in range(11)),
    "max_similarity": (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0),
    "min_gain": (-8.0, -4.0, -3.0, -2.0, -1.0, 0.0),
}
CONTESTANTS: dict[str, tuple[dict[str, Any], Grid]] = {
    "nms": ({"rule": "nms"}, {"overlap": _OVERLAPS}),
    "linear_soft_nms": ({"rule": "linear_soft_nms"}, {"overlap": _OVERLAPS}),
    "soft_nms": (
        {"rule": "soft_nms"},
        {"spread": (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 5.0)},
    ),
    "dpp": ({"rule": "dpp", "decay": 0.0}, _DPP),
    "soft_dpp": (
        {"rule": "dpp", "decay": 1.0, "max_similarity": 1.0},
        {"decay": (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0), **_DPP},
    ),
}
"""What makes each one, and the values that tuning tries."""


def tune(start: SelectionConfig, grid: Grid, score: Callable[[SelectionConfig], float]) -> SelectionConfig:
    """Try every value of one setting at a time, until no change raises the score."""
    score, best, before = cache(score), start, None
    while best != before:
        before = best
        for key, values in grid.items():
            changes: list[dict[str, Any]] = [{}, *({key: value} for value in values)]
            best = max((replace(best, **change) for change in changes), key=score)
    return best


def resampled(own_scenes: Sequence[str], count: int) -> np.ndarray:
    """(count, N) how often each of N things is drawn, when whole scenes are drawn with replacement."""
    scenes, own = np.unique(own_scenes, return_inverse=True)
    return np.random.default_rng(0).multinomial(len(scenes), np.full(len(scenes), 1 / len(scenes)), count)[:, own]


def interval(values: np.ndarray) -> list[float]:
    """95%. A draw may have missed every photo of a small subset."""
    values = values[np.isfinite(values)]
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) else [0.0, 1.0]
