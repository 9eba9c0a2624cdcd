"""The checks of `tsgm doctor`.

Any package may be the broken one, so each check imports what it needs itself, and runs in a second process that is
replaced if a library takes it down.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from configparser import ConfigParser
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module, metadata
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Literal

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import PACKAGE, cache_folder, packaged

if TYPE_CHECKING:
    from tsgm.tasks.benchmark import Benchmark

MODULES = {"faiss-cpu": "faiss", "opencv-python-headless": "cv2", "pillow": "PIL.Image", "pyyaml": "yaml"}
"""Of the packages that are imported by another name."""
COMPARISONS = {">=": operator.ge, "<": operator.lt}
HABITAT_INSTALL = "docs/habitat.md says how to install it"

Status = Literal["ok", "absent", "warning", "FAULT"]
Outcome = tuple[Status, str]
Check = Callable[[], Outcome]


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    """`absent` is for optional things."""
    text: str

    def __str__(self) -> str:
        return f"{self.status:<8}{self.subject:<28} {self.text}"


def examine(config: Path | None = None, episodes: Path | None = None, scenes: Path | None = None) -> Iterator[Finding]:
    """With no argument, the data of every packaged benchmark is looked for, and may be absent."""
    return run_checks({**_machine_checks(), **_data_checks(config, episodes, scenes)})


def run_checks(checks: dict[str, Check]) -> Iterator[Finding]:
    waiting = list(checks.items())
    while waiting:
        with ProcessPoolExecutor(1, get_context("spawn")) as worker:
            try:
                while waiting:
                    subject, check = waiting.pop(0)
                    yield Finding(subject, *worker.submit(_outcome, check).result())
            except BrokenProcessPool:
                yield Finding(subject, "FAULT", "this crashed Python: install tsgm afresh in a new environment")


def next_step(findings: Sequence[Finding]) -> str:
    if faults := [finding.subject for finding in findings if finding.status == "FAULT"]:
        return f"Next: mend {faults[0]} as its line says, since later faults may follow from it, and run this again."
    return "No faults. Next: `tsgm demo` needs no data, and `tsgm evaluate --help` says how to score the agent."


def _outcome(check: Check) -> Outcome:
    try:
        return check()
    except (TsgmError, OSError) as error:
        return "FAULT", str(error)
    except (Exception, SystemExit) as error:
        return "FAULT", f"{type(error).__name__}: {error}. If no package is at fault above, install tsgm again"


def _requirements() -> list[str]:
    """From the checkout if this is one, since it need not be installed."""
    setup = ConfigParser()
    if setup.read(PACKAGE.parent / "setup.cfg") and setup.get("metadata", "name", fallback=None) == "tsgm":
        return setup["options"]["install_requires"].strip().splitlines()
    return [requirement for requirement in metadata.requires("tsgm") or () if "extra ==" not in requirement]


def _machine_checks() -> dict[str, Check]:
    return {
        **{_name_in(requirement): partial(check_package, requirement) for requirement in _requirements()},
        "habitat-sim": partial(check_optional, "habitat_sim", "simulator.backend=habitat"),
        "habitat-lab": partial(check_optional, "habitat", "habitat.Env and habitat.Benchmark"),
        "device": check_device,
        "cache": check_cache,
        "rendering, embedded": partial(check_rendering, "embedded"),
        "rendering, habitat": partial(check_rendering, "habitat"),
        "shipped weights": check_weights,
    }


def _data_checks(config: Path | None, episodes: Path | None, scenes: Path | None) -> dict[str, Check]:
    if config or episodes or scenes:
        return {"data": partial(check_data, config, episodes, scenes)}
    files = sorted(packaged("habitat_configs").glob("*.yaml"))
    return {f"data, {file.stem}": partial(check_data, file, optional=True) for file in files}


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w-]", requirement)[0]


def _numbers_in(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def check_package(requirement: str) -> Outcome:
    """Conda gives some packages other names, so the module is asked for its version first."""
    name, cure = _name_in(requirement), f"run pip install --force-reinstall '{requirement}'"
    try:
        module = import_module(MODULES.get(name, name.replace("-", "_")))
        version = getattr(module, "__version__", None) or metadata.version(name)
    except Exception as error:
        return "FAULT", f"cannot be imported ({type(error).__name__}: {error}): {cure}"
    bounds = re.findall(r"(>=|<)\s*([\d.]+)", requirement)
    if all(COMPARISONS[sign](_numbers_in(version), _numbers_in(bound)) for sign, bound in bounds):
        return "ok", str(version)
    return "warning", f"{version} is not a version that tsgm supports: {cure}"


def check_optional(module: str, purpose: str) -> Outcome:
    if not find_spec(module):
        return "absent", f"needed only for {purpose}: {HABITAT_INSTALL}"
    try:
        return "ok", str(import_module(module).__version__)
    except Exception as error:
        return "warning", f"cannot be imported ({error}), and is needed only for {purpose}: {HABITAT_INSTALL}"


def check_device() -> Outcome:
    import torch

    cpu = f"CPU threads: {torch.get_num_threads()}"
    if not torch.cuda.is_available():
        return "ok", f"{cpu}; no CUDA device, and none is needed"
    torch.ones(1, device="cuda").sum().item()  # A driver that does not suit this torch fails only on use.
    return "ok", f"{cpu}; CUDA devices: {torch.cuda.device_count()}, the first {torch.cuda.get_device_name()}"


def check_cache() -> Outcome:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        return "FAULT", f"cannot write in {folder} ({error.strerror}): set TSGM_CACHE to another folder"
    return "ok", str(folder)


def check_rendering(backend: str) -> Outcome:
    """Look at a red wall 2 m ahead."""
    if backend == "habitat" and not find_spec("habitat_sim"):
        return "absent", "needs habitat-sim"
    import numpy as np

    from tsgm.core.rig import Rig
    from tsgm.sim.gltf import write_gltf
    from tsgm.sim.mesh import Part
    from tsgm.sim.simulator import Simulator

    corners = np.array([(-2, 0, -2), (2, 0, -2), (2, 2.5, -2), (-2, 2.5, -2), (-2, 0, 2), (2, 0, 2)], np.float32)
    faces = np.array([(0, 1, 2), (0, 2, 3), (0, 4, 5), (0, 5, 1)])
    with TemporaryDirectory() as folder:
        write_gltf([Part("room", corners, faces, np.tile((1.0, 0, 0), (6, 1)))], path := Path(folder) / "room.glb")
        views = Simulator.open(path, backend, rig=Rig((0,), 30, 8, 8)).render([(0, 0, 0)], [(0, 0, 0, 1)])
    require(
        np.allclose(views.depth, 2, atol=0.01) and np.allclose(views.rgb, (255, 0, 0), atol=3),
        f"a red wall 2 m away came out as {views.rgb[0, 4, 4].tolist()} at {views.depth[0, 4, 4]:.2f} m: install "
        f"{'numba' if backend == 'embedded' else 'habitat-sim and the graphics driver'} again",
    )
    return "ok", "a test scene has the right colour and depth"


def check_weights() -> Outcome:
    import numpy as np

    from tsgm.agent import Agent
    from tsgm.core.observations import ImageGoal

    agent = Agent.load()
    shape = agent.navigator.encoders.config.rig.shape
    rgb, depth = np.full((*shape, 3), 128, np.uint8), np.ones(shape, np.float32)
    agent.reset(ImageGoal(rgb, depth))
    agent.act(rgb, depth)
    for name in ("objectgoal", "rsvg"):
        Agent.load(name)
    return "ok", "the image-goal agent loads and acts, and the object-goal agents load"


def check_data(
    config: Path | None, episodes: Path | None = None, scenes: Path | None = None, optional: bool = False
) -> Outcome:
    from tsgm.core.task_names import TASKS
    from tsgm.tasks.benchmark import load_benchmark
    from tsgm.tasks.episode_files import read_episodes, task_of_episodes

    task = task_of_episodes(episodes) if episodes and episodes.exists() else None
    if episodes and task not in (None, *TASKS):
        return "ok", f"{len(read_episodes(episodes))} episodes of {task}, whose scenes `tsgm evaluate` checks"
    benchmark = load_benchmark(config, task=task)
    episode_path, scene_folder = episodes or benchmark.data.episodes, scenes or benchmark.data.scenes
    if not scene_folder:
        if not episode_path:
            return "ok", "needs no data: its houses are generated"
        return "ok", f"{len(read_episodes(Path(episode_path)))} episodes; add --scenes to check their scenes too"
    wanted = {"episodes": episode_path, "scenes": scene_folder}
    missing = [f"its {kind} at {path}" for kind, path in wanted.items() if path and not Path(path).exists()]
    if optional and missing:
        return "absent", f"to run it, put or link {' and '.join(missing)}"
    data = replace(benchmark.data, episodes=episode_path and str(episode_path), scenes=str(scene_folder))
    return "ok", _try_data(replace(benchmark, data=data))


def _try_data(benchmark: "Benchmark") -> str:
    """Opening a whole split takes minutes, so one scene is opened, and of the others only the headers are read."""
    import numpy as np

    from tsgm.sim.gltf import source_files
    from tsgm.tasks.scenes import list_scenes
    from tsgm.tasks.walk import Walk

    found = benchmark.load() if benchmark.data.episodes else None
    paths = sorted(set(found.scenes.values())) if found else list_scenes(Path(str(benchmark.data.scenes)))
    for path in paths:
        source_files(path)
    simulator = benchmark.simulator.open(paths[0], benchmark.body, benchmark.rig)
    opened = f"{len(paths)} scenes; {paths[0].name} opens, with {simulator.navmesh.island_areas.sum():.0f} m² of floor"
    if not found:
        return opened
    own = [episode for episode in found.episodes if found.scenes[episode.scene] == paths[0]]
    for episode in own:
        Walk(simulator, episode, benchmark.protocol, np.random.default_rng(0))
    return f"{len(found.episodes)} episodes in {opened}, and its {len(own)} goals can be reached"
