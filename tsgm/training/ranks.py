"""The processes that train one agent together: those of torchrun, or workers on this machine."""

import os
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from tsgm.core.errors import TsgmError, require
from tsgm.core.processes import follow_parent, one_thread
from tsgm.core.progress import console, progress_bar

Item = TypeVar("Item")
LOOPBACK = "127.0.0.1"


class RankLostError(TsgmError):
    """Another process of the run has ended."""


FEWEST_ENVIRONMENTS = 8
"""For a worker. With fewer, the fixed cost of a step outweighs what one more core brings."""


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

    def shard(self, items: Sequence[Item]) -> list[Item]:
        """This rank's items. Where there are too few to go round, ranks share them."""
        return list(items[self.rank % len(items) :: self.size])

    def portion(self, count: int) -> int:
        """This rank's part of `count`, which is never none."""
        return max(1, len(range(self.rank, count, self.size)))

    def gather(self, item: Item) -> list[Item]:
        """Every rank's item."""
        items = [item] * self.size
        if self.size > 1:
            with _together():
                distributed.all_gather_object(items, item)
        return items

    def from_first(self, make: Callable[[], Item]) -> Item:
        """What the first rank makes while the others wait."""
        made: list[Any] = [make() if self.is_first else None]
        if self.size > 1:
            with _together():
                distributed.broadcast_object_list(made, src=0)
        return made[0]

    def first_then_others(self, make: Callable[[], Item]) -> Item:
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


def suited_workers(environments: int, device: torch.device) -> int:
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    return max(1, min(cores, environments // FEWEST_ENVIRONMENTS))


def on_ranks(work: Callable[[Ranks], Item], workers: int, device: torch.device) -> Item:
    """Do `work` as one of torchrun's ranks, or else as the first of `workers` processes that this call starts."""
    require(workers > 0, f"--workers must be 1 or more, not {workers}")
    if distributed.is_torchelastic_launched():
        store, rank, size = next(distributed.rendezvous("env://"))
        # torchrun's store outlives the ranks that it restarts.
        store = distributed.PrefixStore(f"tsgm/{os.environ['TORCHELASTIC_RESTART_COUNT']}", store)
        return _take_part(work, Ranks(rank, size, store), device, int(os.environ["LOCAL_RANK"]))
    if workers == 1:
        return work(Ranks())
    gpus = torch.cuda.device_count()
    require(device.type == "cpu" or workers <= gpus, f"each worker needs a GPU: use --workers {gpus}, or device=cpu")
    return _lead(work, workers, device)


def _lead(work: Callable[[Ranks], Item], size: int, device: torch.device) -> Item:
    try:
        # Pickled here, because multiprocessing would let all ranks share one copy of a policy's weights.
        packed = pickle.dumps(work)
    except (pickle.PicklingError, AttributeError) as error:
        raise TsgmError(f"{error}: define the policy and losses at the top of a module, or use one worker") from error
    listener = socket.create_server((LOOPBACK, 0))  # Left to itself, the store listens on every interface.
    port = listener.getsockname()[1]
    store = distributed.TCPStore(LOOPBACK, port, is_master=True, master_listen_fd=listener.detach())
    context, lines, processes = get_context("spawn"), [], []
    try:
        for rank in range(1, size):
            near, far = context.Pipe()
            processes.append(context.Process(target=_follow, args=(packed, rank, size, port, device, far)))
            processes[-1].start()
            far.close()
            lines.append(near)
        for line in lines:
            line.recv()
        with _as_worker():
            return _take_part(work, Ranks(0, size, store, size), device, 0)
    except EOFError as error:
        raise TsgmError('a worker could not start. A script needs the `if __name__ == "__main__"` guard') from error
    except RankLostError as error:
        raise next(filter(None, map(_last_word, lines)), error) from None
    finally:
        for line in lines:
            line.close()
        for process in processes:
            process.join()


def _follow(packed: bytes, rank: int, size: int, port: int, device: torch.device, line: Connection) -> None:
    follow_parent(line)
    work = pickle.loads(packed)
    line.send(None)
    ranks = Ranks(rank, size, distributed.TCPStore(LOOPBACK, port), size)

    def report(ranks: Ranks) -> None:
        """The message leaves before the process group closes, which is how the first rank learns of the end."""
        try:
            work(ranks)
        except RankLostError:
            pass
        except (TsgmError, OSError) as error:
            line.send(error)

    with _as_worker():
        _take_part(report, ranks, device, rank)


def _last_word(line: Connection) -> Exception | None:
    try:
        return line.recv() if line.poll() else None
    except (EOFError, ConnectionError):
        return None


def _take_part(work: Callable[[Ranks], Item], ranks: Ranks, device: torch.device, gpu: int) -> Item:
    if device.type == "cuda":
        torch.cuda.set_device(gpu)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, store=ranks.store, rank=ranks.rank, world_size=ranks.size)
    try:
        return work(ranks)
    finally:
        distributed.destroy_process_group()


@contextmanager
def _as_worker() -> Iterator[None]:
    """One thread, and gloo on the first network interface, which is loopback."""
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_nameindex()[0][1]
    try:
        with one_thread():
            yield
    finally:
        del os.environ["GLOO_SOCKET_IFNAME"]


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError(
            "another process of this run has ended, perhaps for want of memory. The same command goes on from the "
            f"last checkpoint, also with fewer --workers ({str(error).splitlines()[0][:200]})"
        ) from error
