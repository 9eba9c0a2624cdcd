"""95% intervals, as `[low, high]`, of means over episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

_UPPER_QUANTILE = 0.975


def wilson_interval(values: np.ndarray) -> list[float]:
    rate, weight = values.mean(), ndtri(_UPPER_QUANTILE) ** 2 / len(values)
    centre = (rate + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return [float(np.clip(centre - reach, 0, rate)), float(np.clip(centre + reach, rate, 1))]


def mean_interval(values: np.ndarray, lowest: float = -np.inf, highest: float = np.inf) -> list[float]:
    """Student's, of two values or more."""
    reach = stdtrit(len(values) - 1, _UPPER_QUANTILE) * values.std(ddof=1) / np.sqrt(len(values))
    return np.clip([values.mean() - reach, values.mean() + reach], lowest, highest).tolist()


def rate_interval(values: np.ndarray) -> list[float]:
    """Of values from 0 to 1."""
    # Equal values, as when every episode fails, would give Student's interval no width at all. Wilson's assumes
    # the widest spread that a rate can have.
    return mean_interval(values, 0, 1) if np.ptp(values) > 0 else wilson_interval(values)


def paired_success_interval(differences: np.ndarray) -> list[float]:
    """Agresti and Min's, which adds half an episode to each of the four pairs of outcomes.

    Student's is too narrow when two good agents part on only a few episodes.
    """
    count, total = len(differences) + 2, differences.sum()
    reach = ndtri(_UPPER_QUANTILE) * np.sqrt((differences**2).sum() + 1 - total**2 / count)
    return np.clip([(total - reach) / count, (total + reach) / count], -1, 1).tolist()


def paired_rate_interval(differences: np.ndarray) -> list[float]:
    """Of differences from -1 to 1. Equal ones are treated as in `rate_interval`."""
    return mean_interval(differences, -1, 1) if np.ptp(differences) > 0 else paired_success_interval(differences)


def paired_ratio(first: Sequence[tuple[Any, float]], second: Sequence[tuple[Any, float]]) -> list[float] | None:
    """The ratio of two mean scores, then its interval by the delta method. Each lists (episode, score).

    None unless they are of the same episodes, and there is something to divide by.
    """
    above, below = (np.array([score for _, score in scores]) for scores in (first, second))
    if [episode for episode, _ in first] != [episode for episode, _ in second] or len(below) < 2 or not below.any():
        return None
    ratio = above.mean() / below.mean()
    return [float(ratio), *mean_interval(ratio + (above - ratio * below) / below.mean(), 0)]
