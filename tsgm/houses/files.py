"""Houses on disk, and the fixed sets for training, validation and test."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic, cache_folder
from tsgm.core.progress import progress_bar
from tsgm.core.rig import Body
from tsgm.houses.house import House, generate_house
from tsgm.sim.gltf import write_gltf
from tsgm.sim.navmesh import bake_navmesh, write_navmesh

GENERATOR_VERSION = 2
"""Raise it with any change to what a seed gives: it names the cache folder, and the benchmark is fixed to it."""

SPLIT_SEEDS = {
    "train": range(1_000_000_000),
    "validation": range(1_000_000_000, 1_001_000_000),
    "test": range(2_000_000_000, 2_001_000_000),
}


def write_house(house: House, folder: Path) -> Path:
    """Write NAME.objects.json, .navmesh and .glb. Returns the .glb, which is written last."""
    scene = Path(folder) / f"{house.name}.glb"
    rooms = [asdict(room) | {"polygon": room.polygon.round(3).tolist()} for room in house.rooms]
    with atomic(scene.with_suffix(".objects.json")) as partial:
        partial.write_text(json.dumps({"objects": [asdict(item) for item in house.objects], "rooms": rooms}))
    with atomic(scene.with_suffix(".navmesh")) as partial:
        write_navmesh(bake_navmesh(house.triangles, Body()), partial)
    with atomic(scene) as partial:
        write_gltf(house.parts, partial)
    return scene


def write_houses(seeds: list[int], folder: Path, title: str = "Building houses") -> None:
    with progress_bar(title, len(seeds)) as advance:
        for seed in seeds:
            write_house(generate_house(seed), folder)
            advance()


def split_houses(split: Literal["train", "validation", "test"], count: int) -> list[Path]:
    """The .glb files of a split's first `count` houses, made in the cache folder if they are not there yet."""
    require(split in SPLIT_SEEDS, f"there is no split '{split}': choose one of {', '.join(SPLIT_SEEDS)}")
    seeds = SPLIT_SEEDS[split]
    require(0 <= count <= len(seeds), f"the {split} split has {len(seeds)} houses, so it cannot give {count}")
    folder = cache_folder() / "houses" / f"v{GENERATOR_VERSION}" / split
    if missing := [seed for seed in seeds[:count] if not _scene_path(seed, folder).exists()]:
        try:
            write_houses(missing, folder, f"Building {split} houses")
        except OSError as error:
            raise TsgmError(f"cannot write in {folder}: {error.strerror}. Set TSGM_CACHE to another folder") from error
    return [_scene_path(seed, folder) for seed in seeds[:count]]


def _scene_path(seed: int, folder: Path) -> Path:
    return Path(folder) / f"house_{seed}.glb"
