"""Start the ranks of a run on this machine, or join those that torchrun has started."""

import os
import pickle
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection

import torch
from torch import distributed

from tsgm.core.errors import TsgmError, require
from tsgm.core.processes import follow_parent, one_thread
from tsgm.training.ranks import RankLostError, Ranks

LOOPBACK = "127.0.0.1"
FEWEST_ENVIRONMENTS = 8
"""For a worker. With fewer, the fixed cost of a step outweighs what one more core brings."""


def suited_workers(environments: int, device: torch.device) -> int:
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    return max(1, min(cores, environments // FEWEST_ENVIRONMENTS))


def on_ranks[Item](work: Callable[[Ranks], Item], workers: int, device: torch.device) -> Item:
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


def _lead[Item](work: Callable[[Ranks], Item], size: int, device: torch.device) -> Item:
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


def _take_part[Item](work: Callable[[Ranks], Item], ranks: Ranks, device: torch.device, gpu: int) -> Item:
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
