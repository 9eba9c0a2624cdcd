"""The generator's only source of chance."""

from collections.abc import Iterable, Sequence
from random import Random

import numpy as np


class Dice:
    """Built on `Random.random` and `RandomState`, the two streams that Python and NumPy promise never to change."""

    def __init__(self, seed: int) -> None:
        self._next = Random(seed).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._next()

    def whole(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int((high - low + 1) * self._next())

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def pick[Item](self, items: Sequence[Item]) -> Item:
        return items[self.whole(0, len(items) - 1)]

    def shuffled[Item](self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._next())

    def noise(self, *shape: int) -> np.ndarray:
        """Uniform from 0 to 1."""
        return np.random.RandomState(self.whole(0, 2**31)).random_sample(shape)
