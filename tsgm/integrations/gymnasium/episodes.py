"""The episodes that an environment chooses from."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from tsgm.core.categories import category_number
from tsgm.core.errors import require
from tsgm.houses import split_houses
from tsgm.tasks.benchmark import SEED, Benchmark, EpisodeSet, split_scenes

Split = Literal["train", "validation", "test"]


def load_episodes(benchmark: Benchmark, split: Split, houses: int, count: int | None) -> EpisodeSet:
    """A file's own, those that `tsgm evaluate` would draw, or some in the scenes that it leaves for training."""
    require(split in get_args(Split), f"split must be one of {', '.join(get_args(Split))}, not {split!r}")
    require(count is None or count > 0, f"count must be more than 0, not {count}")
    require(houses > 0, f"houses must be more than 0, not {houses}")
    data = benchmark.data
    if data.episodes:
        found = benchmark.load()
    else:
        files = Path(data.scenes).rglob("*") if data.scenes else ()
        versions = frozenset((file, file.stat().st_mtime_ns) for file in files if file.is_file())
        found = _drawn(benchmark, split, houses, count, versions)
    episodes = found.episodes[:count]
    unknown = sorted({name for one in episodes for name in one.categories if category_number(name) < 0})
    require(not unknown, f"{data} asks for {', '.join(unknown)}, which tsgm has no number for: set data.categories")
    return replace(found, episodes=episodes)


@lru_cache(4)
def _drawn(benchmark: Benchmark, split: Split, houses: int, count: int | None, versions: frozenset) -> EpisodeSet:
    """Drawn once for all the copies in a vector environment, and again if the scene files' `versions` change."""
    data = benchmark.data
    if split != "train":
        return replace(benchmark, data=replace(data, split=split)).load()
    paths = split_scenes(Path(data.scenes), data.hold_out)[0] if data.scenes else split_houses(split, houses)
    folder = Path(data.scenes or paths[0].parent)
    return EpisodeSet.drawn(benchmark.draw(paths, count or benchmark.size, SEED, folder), folder)
