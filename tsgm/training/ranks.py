"""The processes that train one agent together, and what they do in step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed

from tsgm.core.errors import TsgmError
from tsgm.core.progress import console, progress_bar


class RankLostError(TsgmError):
    """Another process of the run has ended."""


class Ranks:
    """This process's place among them. Every rank must make the same calls in the same order."""

    def __init__(self, rank: int = 0, size: int = 1, store: Any = None, neighbours: int = 1) -> None:
        self.rank, self.size, self.store = rank, size, store
        self.neighbours = neighbours
        """How many workers share this machine's memory budget."""
        self.stop_signal = 0
        """The number of a signal that has asked this process to stop."""
        self._rollouts = 0

    @property
    def is_first(self) -> bool:
        """The first rank alone writes files and reports."""
        return self.rank == 0

    def shard[Item](self, items: Sequence[Item]) -> list[Item]:
        """This rank's items. Where there are too few to go round, ranks share them."""
        return list(items[self.rank % len(items) :: self.size])

    def portion(self, count: int) -> int:
        """This rank's part of `count`, which is never none."""
        return max(1, len(range(self.rank, count, self.size)))

    def gather[Item](self, item: Item) -> list[Item]:
        """Every rank's item."""
        items = [item] * self.size
        if self.size > 1:
            with _together():
                distributed.all_gather_object(items, item)
        return items

    def from_first[Item](self, make: Callable[[], Item]) -> Item:
        """What the first rank makes while the others wait."""
        made: list[Any] = [make() if self.is_first else None]
        if self.size > 1:
            with _together():
                distributed.broadcast_object_list(made, src=0)
        return made[0]

    def first_then_others[Item](self, make: Callable[[], Item]) -> Item:
        """For what fills a cache that the ranks may or may not share."""
        made = self.from_first(make)
        return made if self.is_first else make()

    def say(self, message: str) -> None:
        if self.is_first:
            console.print(message)

    def progress_bar(self, title: str, total: int, done: int = 0) -> AbstractContextManager[Callable[..., None]]:
        return progress_bar(title, total, done) if self.is_first else nullcontext(lambda *_: None)

    def average_gradients(self, weights: Sequence[Tensor]) -> None:
        """In one all-reduce. A weight that no rank has a gradient for keeps none, so that optimisers pass it over."""
        if self.size == 1:
            return
        parts = [(torch.zeros_like(one) if one.grad is None else one.grad).flatten() for one in weights]
        parts.append(parts[0].new_tensor([one.grad is not None for one in weights]))
        flat = torch.cat(parts) / self.size
        with _together():
            distributed.all_reduce(flat)
        *means, is_used = flat.split([len(part) for part in parts])
        for weight, mean, used in zip(weights, means, is_used.tolist(), strict=True):
            weight.grad = torch.empty_like(weight).copy_(mean.view(weight.shape)) if used else None

    def is_late(self, quorum: float) -> bool:
        """Whether that share of the ranks has finished the present rollout, as in DD-PPO, or one was asked to stop."""
        if self.size == 1:
            return bool(self.stop_signal)
        with _together():
            finished = self.store.add("rollouts", self.size if self.stop_signal else 0)
        return bool(finished >= (self._rollouts + quorum) * self.size)

    def finish_rollout(self) -> None:
        self._rollouts += 1
        if self.size > 1:
            with _together():
                self.store.add("rollouts", 1)


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError(
            "another process of this run has ended, perhaps for want of memory. The same command goes on from the "
            f"last checkpoint, also with fewer --workers ({str(error).splitlines()[0][:200]})"
        ) from error
