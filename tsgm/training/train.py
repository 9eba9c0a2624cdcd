"""`tsgm train`: the stages one after another in one run folder, with validation after each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.core.devices import find_device
from tsgm.core.errors import require
from tsgm.policy.interface import Policy, Replayable
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import AGENT_FILE
from tsgm.training.config import STAGES, TrainConfig
from tsgm.training.ranks import Ranks
from tsgm.training.run import Run
from tsgm.training.stage import Losses, Stage
from tsgm.training.trainee import Makers, Trainee, lone_setup
from tsgm.training.validation import Validation
from tsgm.training.workers import on_ranks, suited_workers


def train(
    config: TrainConfig,
    out: Path,
    policy: Policy | None = None,
    losses: Sequence[Losses] = (),
    workers: int | None = 1,
    auxiliaries: Makers | None = None,
) -> Path:
    """Train, or go on training, in the folder `out`. Returns the file of the agent that did best in validation.

    `policy` replaces the network that `config` names, and in imitation `losses` are added to those of its heads.
    `auxiliaries` makes losses with networks of their own, by name, beside those of `config.auxiliary`.
    `workers` is the number of processes, or None to suit the machine. With more than one, a script needs the usual
    `if __name__ == "__main__"` guard. Under torchrun, its ranks take their place.
    """
    device = find_device(config.device)
    workers = suited_workers(config.environments, device) if workers is None else workers
    on_ranks(partial(_train, config, Path(out), policy, losses, auxiliaries or {}), workers, device)
    return Path(out) / AGENT_FILE


def lone_stage(config: TrainConfig, name: str) -> Stage:
    """A stage outside any run, to time or to study: it writes nothing."""
    settings = getattr(config, name)
    return STAGES[name](settings, lone_setup(config, settings.optimiser))


def _train(
    config: TrainConfig, out: Path, policy: Policy | None, losses: Sequence[Losses], makers: Makers, ranks: Ranks
) -> None:
    trainee = Trainee(config, ranks, policy, makers)
    navigator = trainee.navigator
    ends = _stage_ends(config, navigator, ranks)
    require("imitation" in ends or not losses, "your losses apply only in imitation: raise imitation.share")
    scenes, held_out = trainee.scenes
    inputs = {
        "encoders": weights_hash(navigator.encoders),
        "start": config.start and weights_hash(navigator),
        "policy": policy and type(policy).__name__,
        "validation_scenes": [scene.stem for scene in held_out],
        "auxiliaries": list(makers) or None,
    }
    with Run(out, config, trainee.network, list(dict.fromkeys(scenes + held_out)), ranks, **inputs) as run:
        validation = Validation(run, navigator, held_out, read_tensors(config.source, "encoders", "agent")[1])
        if config.start and not run.frames:
            validation.judge("start")
        for name, end in ends.items():
            if run.frames < end:
                _run_stage(run, name, end, trainee, losses, validation)
            if run.notes["stage"] == name:
                validation.keep(name)
                validation.judge(name)
        if best := validation.best:
            ranks.say(f"The best in validation was {best['stage']}, at {best['frames']:,} frames.")


def _run_stage(
    run: Run, name: str, end: int, trainee: Trainee, losses: Sequence[Losses], validation: Validation
) -> None:
    config, notes, ranks = run.config, run.notes, run.ranks
    if is_new := notes.get("stage") != name:
        unused = [other for other in notes.get("unused", STAGES) if other != name]
        notes |= {"stage": name, "begin": run.frames, "unused": unused}
        run.kept.clear()
    begin, optimiser = notes["begin"], run.optimiser(getattr(config, name).optimiser, afresh=is_new)
    rng = np.random.default_rng([config.seed, run.frames, ranks.rank])
    torch.manual_seed(rng.integers(2**63))
    setup = trainee.setup(optimiser, rng)
    setup = replace(setup, losses=[*setup.losses, *losses], frames=end - begin, kept=run.kept)
    stage: Stage = STAGES[name](getattr(config, name), setup)

    while run.frames < end:
        every = config.validation.every or end
        until = min(end, (run.frames // every + 1) * every)
        with run.updating(name, until, on_checkpoint=lambda: validation.keep(name)) as advance:
            while run.frames < until:
                advance(*stage.update((run.frames - begin) / (end - begin)))
        validation.judge(name)


def _stage_ends(config: TrainConfig, navigator: Navigator, ranks: Ranks) -> dict[str, int]:
    ends = config.stage_ends()
    require(
        "demonstrations" not in ends or config.protocol.task == "imagegoal",
        "demonstrations are only for image goals: leave out demonstrations.share",
    )
    if isinstance(navigator.policy, Replayable) or list(ends) == ["imitation"]:
        return ends
    reason = f"{type(navigator.policy).__name__} is not Replayable (see tsgm/policy/interface.py)"
    require("imitation" in ends, f"{reason}, so it can only learn by imitation: raise imitation.share")
    ranks.say(f"{reason}, so imitation takes all the frames.")
    return {"imitation": config.frames}
