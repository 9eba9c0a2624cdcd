"""A training run's folder: its settings, its curves, and the checkpoint from which the same command goes on."""

import json
import math
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from tsgm.core.checkpoint import load_weights, read_tensors, section, write_tensors
from tsgm.core.config import save_config
from tsgm.core.errors import DivergedError, TsgmError, require
from tsgm.core.files import PACKAGE
from tsgm.core.progress import console
from tsgm.training.journal import LOG, Journal
from tsgm.training.optimiser import Optimiser, OptimiserConfig
from tsgm.training.ranks import Ranks

MAY_CHANGE = ("frames", "checkpoint_every", "device", "simulator.memory_budget", "validation.*", "*.share", "*.folder")
"""Settings that can differ on resuming."""
LOCK = ".lock"
PARTIAL = re.compile(r"\.[0-9a-f]{32}\..*")
"""The name of what a kill leaves of a file that `atomic` was writing."""


class Run:
    """A context manager. `config` is a dataclass with at least `seed`, `frames` and `checkpoint_every`.

    `inputs` names whatever else makes this run what it is, such as the hash of weights that it starts from.
    Every rank makes the same calls, and only the first touches the folder.
    """

    def __init__(
        self, out: Path, config: Any, network: nn.Module, scenes: list[Path], ranks: Ranks | None = None, **inputs: Any
    ) -> None:
        self.out, self.config, self.network, self.ranks = out, config, network, ranks or Ranks()
        self.checkpoint = out / "checkpoint.safetensors"
        names = [scene.stem for scene in scenes]
        self.settings = json.loads(json.dumps(asdict(config) | inputs | {"scene_names": names}))
        self._commit = current_commit()
        self._maker = self._commit, self.settings
        """The commit and the settings of the latest update, which may be an earlier command's."""
        self.frames = 0
        self.notes: dict[str, Any] = {}
        """JSON that goes into checkpoints. `unused` lists the groups of settings that have had no effect yet."""
        self.kept: dict[str, Tensor] = {}
        """Further tensors that go into checkpoints."""
        self.journal: Journal | None = None
        self._optimiser: Optimiser | None = None
        self._saved_optimiser: dict[str, Tensor] = {}
        self._held = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._held:
            if saved := self.ranks.from_first(self._open):
                tensors, header = saved
                load_weights(self.network, section(tensors, "network"), self.checkpoint)
                self.frames, self.notes = header["frames"], header.get("notes", {})
                self._maker = header["commit"], header["settings"]
                self.kept, self._saved_optimiser = section(tensors, "kept"), section(tensors, "optimiser")
            else:
                self.save()
            if self.ranks.is_first:
                with self.writing():
                    if self.frames < self.config.frames:  # Otherwise nothing will be trained with these settings.
                        save_config(self.config, self.out / "config.yaml")
                    self.journal = Journal(self.out, self.frames)
            self._held = self._held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def progress(self) -> float:
        return self.frames / self.config.frames

    def optimiser(self, config: OptimiserConfig, afresh: bool = False) -> Optimiser:
        """The one that checkpoints hold from now on. It has the last checkpoint's state, unless made `afresh`."""
        self._optimiser = Optimiser(self.network, config, self.ranks)
        self._optimiser.load_state_dict({} if afresh else self._saved_optimiser)
        self._saved_optimiser = {}
        return self._optimiser

    @contextmanager
    def updating(self, title: str, until: int, on_checkpoint: Callable[[], object] = lambda: None) -> Iterator[Any]:
        """Yield `advance(frames, figures)`, to call after each update with what this rank did in it.

        Inside, SIGTERM and Ctrl-C wait for that call, which writes a checkpoint and then ends the process.
        """

        def advance(own_frames: int, own_figures: Mapping[str, Tensor | float]) -> None:
            counts, parts, signals = zip(
                *self.ranks.gather((own_frames, _fetched(own_figures), self.ranks.stop_signal)), strict=True
            )
            before, self.frames, every = self.frames, self.frames + sum(counts), self.config.checkpoint_every
            self._maker = self._commit, self.settings
            figures = self._record(parts)
            show(sum(counts), f"SPL {figures['train/spl']:.2f}" if "train/spl" in figures else "")
            if self.frames // every > before // every or self.frames >= until or any(signals):
                self.save()
                on_checkpoint()
            if any(signals):
                self.ranks.say(f"Stopped at {self.frames:,} frames. The same command goes on from there.")
                self.ranks.gather(None)  # torchrun ends every rank once one has ended, so wait for the checkpoint.
                raise SystemExit(128 + max(signals))

        with self.ranks.progress_bar(title, until, self.frames) as show, _noting_signals(self.ranks):
            yield advance

    def save(self) -> None:
        tensors = self.network.state_dict(prefix="network.")
        if not torch.stack([tensor.isfinite().all() for tensor in tensors.values()]).all():
            raise DivergedError("a weight")
        if self.ranks.is_first:
            optimiser = self._optimiser.state_dict() if self._optimiser else self._saved_optimiser
            tensors |= {f"optimiser.{name}": value for name, value in optimiser.items()}
            tensors |= {f"kept.{name}": value for name, value in self.kept.items()}
            with self.writing():
                if self.journal:
                    self.journal.sync()
                write_tensors(self.checkpoint, "run", tensors, self.provenance() | {"notes": self.notes})

    def provenance(self, known_scenes: Collection[str] = ()) -> dict[str, Any]:
        """What made the present weights. `known_scenes` are the names of those that they had met before this run."""
        commit, settings = self._maker
        if known_scenes:
            settings = settings | {"scene_names": sorted({*known_scenes, *settings["scene_names"]})}
        return {"commit": commit, "seed": self.config.seed, "frames": self.frames, "settings": settings}

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TsgmError(
                f"cannot write in {self.out}: {error.strerror}. Mend that, such as by making room on the disk, "
                "and the same command goes on from the last checkpoint"
            ) from error

    def _record(self, parts: tuple[dict[str, float], ...]) -> dict[str, float]:
        """Log each figure's mean over the ranks that have it."""
        names = dict.fromkeys(name for part in parts for name in part)
        for name in names:
            if not all(math.isfinite(part.get(name, 0)) for part in parts):
                raise DivergedError(name)
        figures = {name: fmean(part[name] for part in parts if name in part) for name in names}
        if self.journal:
            with self.writing():
                self.journal.record(self.frames, figures)
        return figures

    def _open(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """Take the folder, and read the checkpoint to go on from."""
        names = [path.name for path in self.out.iterdir()] if self.out.exists() else []
        require(
            self.checkpoint.name in names or all(name == LOCK or PARTIAL.fullmatch(name) for name in names),
            f"{self.out} holds other files and no run to resume: choose an empty or new --out",
        )
        try:
            self._held.enter_context(FileLock(self.out / LOCK, blocking=False))
        except Timeout:
            raise TsgmError(f"another process is training in {self.out}: stop it, or choose another --out") from None
        for name in filter(PARTIAL.fullmatch, names):
            (self.out / name).unlink(missing_ok=True)
        if not self.checkpoint.exists():
            return None
        tensors, header = read_tensors(self.checkpoint, "run")
        log = self.out / LOG
        if header["frames"] == 0 and not (log.exists() and log.stat().st_size):
            return None  # It failed before its first update, and the cure may well be another setting.
        free = (*MAY_CHANGE, *(f"{group}.*" for group in header.get("notes", {}).get("unused", ())))
        # A run from before some setting existed had that setting's default.
        saved = _filled(header["settings"], json.loads(json.dumps(asdict(type(self.config)()))))
        changed = [key for key in _differences(saved, self.settings) if not _matches(key, free)]
        require(
            not changed,
            f"{self.out} holds a different run (it differs in {', '.join(changed[:8])}): "
            "repeat its settings to resume it, or choose another --out",
        )
        console.print(f"Resuming {self.out} at {header['frames']:,} frames.")
        return tensors, header


def _filled(saved: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    groups = (name for name in saved if isinstance(saved[name], dict) and isinstance(defaults.get(name), dict))
    return {**defaults, **saved, **{name: _filled(saved[name], defaults[name]) for name in groups}}


def _differences(saved: Mapping[str, Any], given: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in given.items():
        if isinstance(value, dict) and isinstance(saved.get(name), dict):
            yield from _differences(saved[name], value, f"{prefix}{name}.")
        elif saved.get(name) != value:
            yield prefix + name


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(key, pattern) for pattern in patterns)


def _fetched(figures: Mapping[str, Tensor | float]) -> dict[str, float]:
    """With one transfer from the device."""
    tensors = {name: value.detach() for name, value in figures.items() if isinstance(value, Tensor)}
    numbers = dict(zip(tensors, torch.stack(list(tensors.values())).tolist(), strict=True)) if tensors else {}
    return {name: float(numbers.get(name, value)) for name, value in figures.items()}


@contextmanager
def _noting_signals(ranks: Ranks) -> Iterator[None]:
    def note(number: int, _: object) -> None:
        if number == ranks.stop_signal == signal.SIGINT:  # A second Ctrl-C does not wait.
            raise KeyboardInterrupt
        ranks.stop_signal = number

    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if ranks.stop_signal:  # It came during the last checkpoint.
        raise SystemExit(128 + ranks.stop_signal)


def current_commit() -> str | None:
    """Of the checkout that tsgm runs from, if it runs from one."""
    if not (PACKAGE.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True).stdout.strip() or None
