"""What the cases work on. It is made afresh for each run, from seeds that no training, validation or test uses."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from tsgm.bench.scan import scan_of
from tsgm.houses import generate_house, write_house
from tsgm.houses.files import write_houses
from tsgm.sim.gltf import write_gltf
from tsgm.tasks.episode_files import write_episodes
from tsgm.tasks.sampling import generate_episodes

SEEDS = range(3_000_000_000, 3_000_000_032)
ROOMS, TRIANGLES, EPISODES = 20, 2_000_000, 900


class Inputs:
    """Each is the path of a file or folder."""

    def __init__(self, folder: Path, scenes: Path | None = None) -> None:
        self.folder, self._scenes = folder, scenes

    @cached_property
    def houses(self) -> Path:
        """Four ordinary houses."""
        write_houses(list(SEEDS[:4]), folder := self.folder / "houses")
        return folder

    @cached_property
    def town(self) -> Path:
        """32 of them."""
        write_houses(list(SEEDS), folder := self.folder / "town")
        return folder

    @cached_property
    def scenes(self) -> Path:
        """The user's own, or else those houses."""
        return self._scenes or self.houses

    @cached_property
    def mansion(self) -> Path:
        return write_house(generate_house(SEEDS[0], ROOMS), self.folder / "mansion")

    @cached_property
    def scan(self) -> Path:
        scan = scan_of(generate_house(SEEDS[1]).triangles, TRIANGLES, np.random.default_rng(0))
        write_gltf([scan], path := self.folder / "scan.glb")
        return path

    @cached_property
    def episodes(self) -> Path:
        """In the houses."""
        path = self.folder / "episodes.json.gz"
        write_episodes(generate_episodes(sorted(self.houses.glob("*.glb")), EPISODES, 0), path)
        return path

    @cached_property
    def recording(self) -> Path:
        """A walk through the mansion, as a folder of frames with depth, and its goal.png."""
        from tsgm.bench.agent import STEPS, tour
        from tsgm.evaluation.play import write_frame

        folder, (goal, moments) = self.folder / "recording", tour(self.mansion, STEPS)
        write_frame(folder, "goal", goal)
        for number, (view, _) in enumerate(moments):
            write_frame(folder, str(number), view)
        return folder

    @cached_property
    def paper_encoders(self) -> Path:
        from tsgm.bench.untrained import paper_encoders

        paper_encoders(self.mansion).save(path := self.folder / "paper.safetensors", {})
        return path


def make(names: Iterable[str], folder: Path, scenes: Path | None) -> dict[str, Path]:
    inputs = Inputs(folder, scenes)
    return {name: getattr(inputs, name) for name in names}
