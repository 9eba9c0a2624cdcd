"""Score the agent in scenes that it does not train in, and keep the best weights as the run's result."""

import json
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from tsgm.core.categories import GOALS
from tsgm.core.checkpoint import read_tensors
from tsgm.core.errors import require_positive
from tsgm.core.files import write_text
from tsgm.evaluation.drivers import NavigatorDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.houses import split_houses
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import AGENT_FILE
from tsgm.tasks.benchmark import SEED, Benchmark, Data
from tsgm.tasks.episodes import Episode
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.scenes import find_scenes
from tsgm.training.run import Run

MOST_EPISODES, MOST_HOUSES, MOST_STEPS = 450, 20, Protocol().max_steps
Score = dict[str, Any]
"""`stage`, `frames`, `episodes`, `max_steps`, `success`, `spl` and `soft_spl`."""


@dataclass(frozen=True)
class ValidationConfig:
    episodes: int | None = None
    """Null for one per 500 frames of the run, from 3 to 450. With 0, the result is simply the latest weights."""
    max_steps: int | None = None
    """In an episode. Null for one per 20 frames of the run, up to 500."""
    every: int | None = None
    """Frames between scores. There is always one at the end of a stage."""

    def __post_init__(self) -> None:
        require_positive(self, but=("episodes",))


class Validation:
    """`scenes` are a user's own, or none for generated houses. `origin` is the header of the file trained from."""

    def __init__(self, run: Run, navigator: Navigator, scenes: list[Path], origin: dict[str, Any]) -> None:
        self.run, self.navigator, self.scenes, self.origin = run, navigator, scenes, origin
        frames, config = run.config.frames, run.config.validation
        episodes = min(max(frames // 500, 3), MOST_EPISODES) if config.episodes is None else config.episodes
        self.size = {"episodes": episodes, "max_steps": config.max_steps or min(max(frames // 20, 1), MOST_STEPS)}
        self.result = run.out / AGENT_FILE
        self.best: Score | None = run.ranks.from_first(self._score_of_result) if episodes and run.frames else None

    def keep(self, stage: str) -> None:
        """Write the stage's weights as they stand. Until some weights have a score, they are also the result."""
        self._write(self.run.out / f"{stage}.safetensors")
        if not self.best:
            self._write(self.result)

    def judge(self, stage: str) -> None:
        """Score the present weights, unless that is done, and make them the result if none have done better."""
        run = self.run
        scores = run.notes.setdefault("scores", [])
        if not self.size["episodes"] or (scores and scores[-1]["frames"] == run.frames):
            return
        if self.best and not self.size.items() <= self.best.items():  # Only like scores can be compared.
            rival = Navigator(self.navigator.config, self.navigator.encoders, deepcopy(self.navigator.policy))
            rival.load_state_dict(run.ranks.from_first(lambda: read_tensors(self.result, "agent")[0]))
            self.best = self._score(rival, self.best["stage"], self.best["frames"])
            scores.append(self.best)
        scores.append(score := self._score(self.navigator, stage, run.frames))
        if not self.best or merit(score) >= merit(self.best):
            self.best = score
            self._write(self.result, score)
        if run.journal:
            with run.writing():
                text = json.dumps({"best": self.best, "scores": scores}, indent=2) + "\n"
                write_text(run.out / "validation.json", text)
                run.journal.plot(run.frames, {f"validation/{name}": score[name] for name in ("success", "spl")})
        run.save()

    def _score(self, navigator: Navigator, stage: str, frames: int) -> Score:
        config, ranks = self.run.config, self.run.ranks
        protocol = replace(config.protocol, max_steps=self.size["max_steps"])
        episodes, paths = self._own_episodes
        open_scene = lru_cache(1)(lambda name: config.simulator.open(paths[name], protocol.body, protocol.rig))
        modes = {module: module.training for module in navigator.modules()}
        with ranks.progress_bar(f"Validating {stage}", len(episodes)) as advance:
            own, _ = run_episodes(NavigatorDriver(navigator.eval()), episodes, open_scene, protocol, on_result=advance)
        for module, mode in modes.items():
            module.training = mode
        results = [result for part in ranks.gather(own) for result in part]
        means = {name: fmean(getattr(one, name) for one in results) for name in ("success", "spl", "soft_spl")}
        ranks.say(
            f"Validation of {stage} at {frames:,} frames: success {means['success']:.1%}, SPL {means['spl']:.1%} "
            f"in {len(results)} episodes."
        )
        return {"stage": stage, "frames": frames, **self.size, **means}

    @cached_property
    def _own_episodes(self) -> tuple[list[Episode], dict[str, Path]]:
        """This rank's part, scene after scene so that few are open at once, and the file of each scene."""
        config, ranks, count = self.run.config, self.run.ranks, self.size["episodes"]
        houses = min(1 + count // 20, MOST_HOUSES)
        paths = self.scenes or ranks.first_then_others(lambda: split_houses("validation", houses))
        folder = Path(config.scenes) if self.scenes else paths[0].parent
        known = self.navigator.config.categories
        usual = tuple(name for name in known if name in GOALS)
        data = Data(categories=usual if len(usual) >= config.goals else known, goals=config.goals)
        benchmark = Benchmark(**vars(config.protocol), simulator=config.simulator, data=data)
        episodes = ranks.from_first(lambda: benchmark.draw(paths, count, SEED, folder))
        episodes.sort(key=lambda episode: episode.scene)
        own = episodes[count * ranks.rank // ranks.size : count * (ranks.rank + 1) // ranks.size]
        return own, find_scenes(own, folder)

    def _score_of_result(self) -> Score | None:
        return read_tensors(self.result, "agent")[1]["provenance"].get("validation") if self.result.exists() else None

    def _write(self, path: Path, score: Score | None = None) -> None:
        if not self.run.ranks.is_first:
            return
        provenance = self.run.provenance(self.navigator.known_scenes) | {"validation": score}
        if self.run.config.start:
            provenance["start"] = self.origin.get("provenance")
        header = {"encoders_provenance": self.origin.get("encoders_provenance"), "provenance": provenance}
        with self.run.writing():
            self.navigator.save(path, header)


def merit(score: Score) -> tuple[float, float]:
    """Soft SPL settles it between agents that never succeed."""
    return score["success"] + score["spl"], score["soft_spl"]
