"""`tsgm train`: the stages one after another in one run folder, with validation after each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tsgm.core.categories import CATEGORIES, known_category
from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.core.devices import find_device
from tsgm.core.errors import require
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.policy.interface import Policy, Replayable
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import AGENT_FILE, agent_file
from tsgm.sim.pool import ScenePool
from tsgm.tasks.benchmark import split_scenes
from tsgm.tasks.object_sampling import scenes_with_boxes
from tsgm.training.config import OBJECT_GOAL, PRESETS, STAGES, TrainConfig
from tsgm.training.losses import head_losses
from tsgm.training.optimiser import Optimiser
from tsgm.training.ranks import Ranks, on_ranks
from tsgm.training.run import Run
from tsgm.training.stage import Losses, Setup, Stage
from tsgm.training.validation import Validation

FEWEST_ENVIRONMENTS = 8
"""For a worker. With fewer, the fixed cost of a step outweighs what one more core brings."""


def train(
    config: TrainConfig, out: Path, policy: Policy | None = None, losses: Sequence[Losses] = (), workers: int | None = 1
) -> Path:
    """Train, or go on training, in the folder `out`. Returns the file of the agent that did best in validation.

    `policy` replaces the network that `config` names, and in imitation `losses` are added to those of its heads.
    `workers` is the number of processes, or None to suit the machine. With more than one, a script needs the usual
    `if __name__ == "__main__"` guard. Under torchrun, its ranks take their place.
    """
    device = find_device(config.device)
    if workers is None:
        cores = torch.get_num_threads() if device.type == "cpu" else 1
        workers = max(1, min(cores, config.environments // FEWEST_ENVIRONMENTS))
    on_ranks(partial(_train, config, Path(out), policy, losses), workers, device)
    return Path(out) / AGENT_FILE


def _train(config: TrainConfig, out: Path, policy: Policy | None, losses: Sequence[Losses], ranks: Ranks) -> None:
    navigator = _navigator(config, policy, ranks)
    ends = _stage_ends(config, navigator, ranks)
    scenes, held_out = _scenes(config, ranks)
    inputs: dict[str, object] = {
        "encoders": weights_hash(navigator.encoders),
        "start": config.start and weights_hash(navigator),
    }
    inputs |= {"policy": policy and type(policy).__name__, "validation_scenes": [scene.stem for scene in held_out]}

    with Run(out, config, navigator, list(dict.fromkeys(scenes + held_out)), ranks, **inputs) as run:
        validation = Validation(run, navigator, held_out, read_tensors(config.source, "encoders", "agent")[1])
        if config.start and not run.frames:
            validation.judge("start")
        pool = _pool(config, scenes, ranks)
        for name, end in ends.items():
            if run.frames < end:
                _run_stage(run, name, end, navigator, pool, losses, validation)
            if run.notes["stage"] == name:
                validation.keep(name)
                validation.judge(name)
        if best := validation.best:
            ranks.say(f"The best in validation was {best['stage']}, at {best['frames']:,} frames.")


def _run_stage(
    run: Run,
    name: str,
    end: int,
    navigator: Navigator,
    pool: ScenePool,
    losses: Sequence[Losses],
    validation: Validation,
) -> None:
    config, notes, ranks = run.config, run.notes, run.ranks
    if is_new := notes.get("stage") != name:
        unused = [other for other in notes.get("unused", STAGES) if other != name]
        notes |= {"stage": name, "begin": run.frames, "unused": unused}
        run.kept.clear()
    begin, optimiser = notes["begin"], run.optimiser(getattr(config, name).optimiser, afresh=is_new)
    rng = np.random.default_rng([config.seed, run.frames, ranks.rank])
    torch.manual_seed(rng.integers(2**63))
    setup = _setup(config, navigator, optimiser, pool, rng, ranks)
    setup = replace(setup, losses=[head_losses, *losses], frames=end - begin, kept=run.kept)
    stage: Stage = STAGES[name](getattr(config, name), setup)

    while run.frames < end:
        every = config.validation.every or end
        until = min(end, (run.frames // every + 1) * every)
        with run.updating(name, until, on_checkpoint=lambda: validation.keep(name)) as advance:
            while run.frames < until:
                advance(*stage.update((run.frames - begin) / (end - begin)))
        validation.judge(name)


def lone_stage(config: TrainConfig, name: str) -> Stage:
    """A stage outside any run, to time or to study: it writes nothing."""
    ranks = Ranks()
    navigator, settings = _navigator(config, None, ranks), getattr(config, name)
    pool, rng = _pool(config, _scenes(config, ranks)[0], ranks), np.random.default_rng(config.seed)
    return STAGES[name](settings, _setup(config, navigator, Optimiser(navigator, settings.optimiser), pool, rng, ranks))


def _setup(
    config: TrainConfig,
    navigator: Navigator,
    optimiser: Optimiser,
    pool: ScenePool,
    rng: np.random.Generator,
    ranks: Ranks,
) -> Setup:
    navigator.train().encoders.eval()
    environments, device = ranks.portion(config.environments), find_device(config.device)
    return Setup(
        navigator, optimiser, pool, config.practice, environments, [head_losses], config.frames, rng, device, ranks, {}
    )


def _navigator(config: TrainConfig, policy: Policy | None, ranks: Ranks) -> Navigator:
    torch.manual_seed(config.seed)
    if config.start:
        navigator = Navigator.load(config.source, policy)
        task = navigator.config.task
        require(navigator.config.network != "rsvg", "RSVG does not learn by walking: make another with `tsgm atlas`")
        require(
            task == config.protocol.task, f"{config.source} is an agent for {task}: train that task, or start afresh"
        )
        require(
            config.agent in (navigator.config, PRESETS["compact"].agent, OBJECT_GOAL.agent),
            f"{config.source} is {navigator.config}, which training cannot change: leave out the agent settings",
        )
        ranks.say(f"Starting from the agent in {config.source}.")
    else:
        navigator = Navigator(config.agent, Encoders.load(config.source), policy)
        ranks.say(f"Using the encoders in {config.source}." if config.encoders else "Using the shipped encoders.")
        if config.warm_start:
            _take_shared_layers(navigator, agent_file(config.warm_start), ranks)
    for name in (*config.imitation.env.categories, *config.ppo.env.categories):
        known_category(name, navigator.config.categories or CATEGORIES)
    protocol = config.protocol
    navigator.fit_robot(protocol.rig, protocol.motion.gait)
    if policy and ranks.size > 1:  # Under torchrun, each rank has made one of its own.
        navigator.load_state_dict(ranks.from_first(navigator.state_dict))
    navigator.to(find_device(config.device)).encoders.configure(config.perception)
    return navigator


def _take_shared_layers(navigator: Navigator, path: Path, ranks: Ranks) -> None:
    """Exploring and steering are the same whatever the goal, and take most of the frames to learn."""
    own, (tensors, header) = navigator.state_dict(), read_tensors(path, "agent")
    shared = {name: one for name, one in tensors.items() if name.startswith("policy.") and name in own}
    navigator.load_state_dict({name: one for name, one in shared.items() if one.shape == own[name].shape}, strict=False)
    if shared:
        navigator.known_scenes.update(header["provenance"]["settings"]["scene_names"])
        ranks.say(f"Starting the layers that it shares with {path} from there. warm_start=null starts them afresh.")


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


def _scenes(config: TrainConfig, ranks: Ranks) -> tuple[list[Path], list[Path]]:
    """To train in, and to validate in where the generated validation houses will not do."""
    if not config.scenes:
        return ranks.first_then_others(lambda: split_houses("train", config.houses)), []
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0]
    if config.protocol.task == "objectgoal":
        scenes = scenes_with_boxes(scenes, config.simulator)[0]
    if config.validation.episodes == 0:
        return scenes, []
    if not (held_out := scenes[4::10]):
        ranks.say(f"{config.scenes} has under 5 scenes, so validation uses new episodes in those that it trains in.")
        return scenes, scenes
    ranks.say(f"Keeping {', '.join(scene.stem for scene in held_out)} for validation.")
    return [scene for scene in scenes if scene not in held_out], held_out


def _pool(config: TrainConfig, scenes: list[Path], ranks: Ranks) -> ScenePool:
    simulator = replace(config.simulator, memory_budget=config.simulator.memory_budget / ranks.neighbours)
    return ScenePool(ranks.shard(scenes), simulator, config.protocol.body, config.protocol.rig)
