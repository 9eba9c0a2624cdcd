"""A benchmark is a protocol and its data. The houses benchmark needs no download: it follows from fixed seeds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Literal

from tsgm.core.ablations import RsvgConfig
from tsgm.core.categories import GOALS, category_number, known_category
from tsgm.core.config import load_config, read_settings
from tsgm.core.devices import DeviceName
from tsgm.core.errors import require, require_positive
from tsgm.core.files import packaged
from tsgm.core.rig import Body
from tsgm.core.task_names import TASK_NAMES, TASKS
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.episode_files import episodes_hash, read_episodes, task_of_episodes
from tsgm.tasks.episodes import DIFFICULTIES, MOST_GOALS, Episode
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.scenes import find_scenes, list_scenes

SEED, HOUSES = 0, 20
PER_DIFFICULTY, PER_CATEGORY, WITH_SEVERAL_GOALS = 300, 100, 300
SEVERAL_GOALS = [name for name in TASK_NAMES if name not in TASKS]
Depth = Literal["all", "views", "none"]


@dataclass(frozen=True)
class Data:
    """With neither episodes nor scenes, this is the houses benchmark."""

    episodes: str | None = None
    """A Habitat episode file or folder. If null, episodes are drawn in the scenes as for the houses benchmark."""
    scenes: str | None = None
    """The folder that holds the scenes."""
    hold_out: int = 0
    """Without episodes: use only every n-th scene, which training with the same `hold_out` leaves alone. 0 for all."""
    split: Literal["test", "validation"] = "test"
    """Of the houses benchmark. Tune on validation."""
    categories: tuple[str, ...] = ()
    """Of object goals: keep only these, or draw these. None means all in the files, or the benchmark's six."""
    goals: int = 1
    """How many goals in a row each drawn episode has."""

    def __post_init__(self) -> None:
        require_positive(self, but=("hold_out",))
        require(self.goals <= MOST_GOALS, f"goals must be at most {MOST_GOALS}, not {self.goals}")
        object.__setattr__(self, "categories", tuple(dict.fromkeys(map(known_category, self.categories))))
        require(
            self.scenes or not self.episodes, f"give the folder of scenes that {self.episodes} needs, with --scenes"
        )

    def require_files(self) -> None:
        """Refuse a wrong path at once."""
        if self.episodes and not Path(self.episodes).exists():
            read_episodes(Path(self.episodes))  # It explains, unless the path names one of NRNS's two sets.
        if self.scenes:
            list_scenes(Path(self.scenes))

    def __str__(self) -> str:
        return self.episodes or (f"episodes drawn in {self.scenes}" if self.scenes else f"the {self.split} houses")


@dataclass(frozen=True)
class EpisodeSet:
    episodes: list[Episode]
    scenes: dict[str, Path]
    """The file of each `Episode.scene`."""
    sha256: str
    """Of the episode files, or of the episodes themselves where they were drawn."""

    @classmethod
    def drawn(cls, episodes: list[Episode], folder: Path) -> "EpisodeSet":
        identities = [(one.scene, one.seed, *(round(leg, 2) for leg in one.leg_distances)) for one in episodes]
        return cls(episodes, find_scenes(episodes, folder), hashlib.sha256(repr(identities).encode()).hexdigest())


@dataclass(frozen=True)
class Robot:
    """What a real robot may have, and the benchmarks do not give. These are for tsgm's own agents."""

    tour: float = 0.0
    """The share of each home, from 0 to 1, that it was driven round beforehand and has a map of."""
    laser: float = 0.0
    """The field of view of its laser scanner in degrees, or 0 for none."""
    bumper: bool = False
    """Whether it is told of each step that was cut short."""

    def __post_init__(self) -> None:
        require(0 <= self.tour <= 1, f"tour must be a share from 0 to 1, not {self.tour}")
        require(0 <= self.laser <= 360, f"laser must be from 0 to 360 degrees, not {self.laser}")


@dataclass(frozen=True)
class Benchmark(Protocol):
    """What a file in habitat_configs/ holds."""

    depth: Depth = "all"
    """Which pictures come with depth: all, only the agent's views and not the goal, or none."""
    true_detections: bool = False
    """Privileged, for an ablation: our object-goal agents are told each pixel's true category."""
    blank_graph: bool = False
    """For an ablation: our agents' policies read only the place that they are at."""
    kept: Literal["all", "graph", "nothing"] = "all"
    """What an agent takes from one goal to the next. Only with all can ours look the goal up and plan a route."""
    rsvg: RsvgConfig = field(default_factory=RsvgConfig)
    """The ablations of that agent."""
    robot: Robot = field(default_factory=Robot)
    device: DeviceName = "auto"
    """Where an agent that is loaded from a file runs."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    data: Data = field(default_factory=Data)

    @property
    def protocol(self) -> Protocol:
        return Protocol(**{one.name: getattr(self, one.name) for one in fields(Protocol)})

    def load(self) -> EpisodeSet:
        data = self.data
        if data.episodes and data.scenes:
            episodes = read_episodes(Path(data.episodes))
            if wanted := set(map(category_number, data.categories)):
                episodes = [
                    one for one in episodes if one.categories and wanted >= set(map(category_number, one.categories))
                ]
                require(episodes, f"{data.episodes} has no episode of {', '.join(data.categories)}: choose others")
            require(
                data.goals == 1 or any(one.onward for one in episodes),
                f"data.goals={data.goals}, but {data.episodes} has one goal an episode: give others, or leave it out",
            )
            return EpisodeSet(episodes, find_scenes(episodes, Path(data.scenes)), episodes_hash(Path(data.episodes)))
        if data.scenes:
            paths, folder = split_scenes(Path(data.scenes), data.hold_out)[1], Path(data.scenes)
            episodes = self.draw(paths, self.size, SEED, folder)
        else:
            from tsgm.houses import split_houses  # Late, so that a wrong setting is refused before it loads.

            paths = split_houses(data.split, HOUSES)
            folder = paths[0].parent
            # The benchmark's episodes are the same whatever body then walks them.
            episodes = replace(self, body=Body(), simulator=SimulatorConfig()).draw(paths, self.size, SEED, folder)
        return EpisodeSet.drawn(episodes, folder)

    @property
    def size(self) -> int:
        """How many episodes are drawn."""
        if self.data.goals > 1:
            return WITH_SEVERAL_GOALS
        if self.task == "imagegoal":
            return PER_DIFFICULTY * len(DIFFICULTIES)
        return PER_CATEGORY * len(self.data.categories or GOALS)

    def draw(self, scenes: Sequence[Path], count: int, seed: int, folder: Path) -> list[Episode]:
        """Episodes of its task, for its body. Any prefix is balanced over scenes, and difficulties or categories."""
        from tsgm.tasks.object_sampling import generate_object_episodes
        from tsgm.tasks.round_trips import generate_round_trips
        from tsgm.tasks.sampling import generate_episodes

        common = scenes, count, seed, self.body, folder, self.simulator
        if self.task == "imagegoal":
            return (
                generate_episodes(*common) if self.data.goals == 1 else generate_round_trips(*common, self.data.goals)
            )
        return generate_object_episodes(*common, self.data.categories or GOALS, self.data.goals)


def load_benchmark(path: Path | None = None, overrides: Sequence[str] = (), task: str | None = None) -> Benchmark:
    """The task's own benchmark, changed by the YAML file and then by the overrides.

    The task is the one that those name, or else that of their episodes, or else `task`.
    """
    for name in SEVERAL_GOALS:
        if f"task={name}" in overrides:
            own = load_benchmark(task=name)
            plain = [f"task={own.task}" if one == f"task={name}" else one for one in overrides]
            overrides = [f"data.goals={own.data.goals}", *plain]
    task = named_task(path, overrides) or task or "imagegoal"
    require(task in TASK_NAMES, f"the task must be one of {', '.join(TASK_NAMES)} here, not {task!r}")
    return load_config(packaged_benchmark(f"{task}.yaml"), path, overrides)


def packaged_benchmark(name: str) -> Benchmark:
    """A file of habitat_configs/. What it does not set is as in the file of its task."""
    folder = packaged("habitat_configs")
    of_task = f"{read_settings(folder / name).get('task', 'imagegoal')}.yaml"
    return load_config(Benchmark() if name == of_task else packaged_benchmark(of_task), folder / name)


def named_task(path: Path | None, overrides: Sequence[str]) -> str | None:
    """The one that the YAML file and the overrides name, or else that of their episodes."""
    values = read_settings(path, overrides)
    if task := values.get("task"):
        return str(task)
    episodes = values["data"].get("episodes") if isinstance(values.get("data"), dict) else None
    return task_of_episodes(Path(str(episodes))) if episodes and Path(str(episodes)).exists() else None


def split_scenes(folder: Path, hold_out: int) -> tuple[list[Path], list[Path]]:
    """The scenes to train on and those to test on: every `hold_out`-th. With 0, all of them serve for both."""
    scenes = list_scenes(folder)
    if not hold_out:
        return scenes, scenes
    held = scenes[::hold_out]
    require(
        len(held) < len(scenes),
        f"{folder} has too few scenes: with one in {hold_out} held out, none is left to train on",
    )
    return [scene for scene in scenes if scene not in held], held
