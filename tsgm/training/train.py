"""`tsgm train`: the stages one after another in one run folder, with validation after each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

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
from tsgm.training.auxiliary import AUXILIARIES, Auxiliaries, Auxiliary, Sizes
from tsgm.training.config import CLIP, OBJECT_GOAL, PRESETS, STAGES, TrainConfig
from tsgm.training.losses import head_losses
from tsgm.training.optimiser import Optimiser, OptimiserConfig
from tsgm.training.ranks import Ranks, on_ranks, suited_workers
from tsgm.training.run import Run
from tsgm.training.stage import Losses, Setup, Stage
from tsgm.training.validation import Validation


def train(
    config: TrainConfig,
    out: Path,
    policy: Policy | None = None,
    losses: Sequence[Losses] = (),
    workers: int | None = 1,
    auxiliaries: Mapping[str, Callable[[Sizes], Auxiliary]] | None = None,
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


def _train(
    config: TrainConfig,
    out: Path,
    policy: Policy | None,
    losses: Sequence[Losses],
    makers: Mapping[str, Callable[[Sizes], Auxiliary]],
    ranks: Ranks,
) -> None:
    navigator = _navigator(config, policy, ranks)
    auxiliaries = _auxiliaries(config, navigator, makers)
    ends = _stage_ends(config, navigator, ranks)
    scenes, held_out = _scenes(config, ranks, auxiliaries.needs_surroundings)
    inputs: dict[str, object] = {
        "encoders": weights_hash(navigator.encoders),
        "start": config.start and weights_hash(navigator),
    }
    inputs |= {"policy": policy and type(policy).__name__, "validation_scenes": [scene.stem for scene in held_out]}

    inputs["auxiliaries"] = list(makers) or None

    with Run(
        out, config, _learner(navigator, auxiliaries), list(dict.fromkeys(scenes + held_out)), ranks, **inputs
    ) as run:
        validation = Validation(run, navigator, held_out, read_tensors(config.source, "encoders", "agent")[1])
        if config.start and not run.frames:
            validation.judge("start")
        prepare = partial(_setup, config, navigator, auxiliaries, _pool(config, scenes, ranks))
        for name, end in ends.items():
            if run.frames < end:
                _run_stage(run, name, end, prepare, losses, validation)
            if run.notes["stage"] == name:
                validation.keep(name)
                validation.judge(name)
        if best := validation.best:
            ranks.say(f"The best in validation was {best['stage']}, at {best['frames']:,} frames.")


def _run_stage(
    run: Run,
    name: str,
    end: int,
    prepare: Callable[[Optimiser, np.random.Generator, Ranks], Setup],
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
    setup = replace(prepare(optimiser, rng, ranks), losses=[head_losses, *losses], frames=end - begin, kept=run.kept)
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
    settings = getattr(config, name)
    return STAGES[name](settings, lone_setup(config, settings.optimiser))


def lone_setup(config: TrainConfig, optimiser: OptimiserConfig) -> Setup:
    ranks = Ranks()
    navigator = _navigator(config, None, ranks)
    auxiliaries, rng = _auxiliaries(config, navigator, {}), np.random.default_rng(config.seed)
    pool = _pool(config, _scenes(config, ranks, auxiliaries.needs_surroundings)[0], ranks)
    return _setup(
        config, navigator, auxiliaries, pool, Optimiser(_learner(navigator, auxiliaries), optimiser), rng, ranks
    )


def _setup(
    config: TrainConfig,
    navigator: Navigator,
    auxiliaries: Auxiliaries,
    pool: ScenePool,
    optimiser: Optimiser,
    rng: np.random.Generator,
    ranks: Ranks,
) -> Setup:
    navigator.train().encoders.eval()
    return Setup(
        navigator=navigator,
        optimiser=optimiser,
        scenes=pool,
        protocol=config.practice,
        environments=ranks.portion(config.environments),
        losses=[head_losses],
        frames=config.frames,
        rng=rng,
        device=find_device(config.device),
        ranks=ranks,
        kept={},
        auxiliaries=auxiliaries,
        goals=config.goals,
    )


def _auxiliaries(
    config: TrainConfig, navigator: Navigator, own: Mapping[str, Callable[[Sizes], Auxiliary]]
) -> Auxiliaries:
    makers, policy = {name: AUXILIARIES[name] for name in config.auxiliary} | dict(own), navigator.policy
    belief = getattr(policy, "belief_size", 0)
    require(
        belief or not makers,
        f"{type(policy).__name__} has no belief for an auxiliary loss to act on: see tsgm/policy/interface.py",
    )
    sizes = Sizes(belief, navigator.encoders.config.channels)
    return Auxiliaries({name: make(sizes) for name, make in makers.items()}).to(find_device(config.device))


def _learner(navigator: Navigator, auxiliaries: Auxiliaries) -> nn.Module:
    """All that a run's checkpoint holds. The agent's file has only the navigator."""
    return nn.ModuleDict({**dict(navigator.named_children()), "auxiliaries": auxiliaries})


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
            config.agent in (navigator.config, PRESETS["compact"].agent, OBJECT_GOAL.agent, CLIP.agent),
            f"{config.source} is {navigator.config}, which training cannot change: leave out the agent settings",
        )
        ranks.say(f"Starting from the agent in {config.source}.")
    else:
        navigator = Navigator(config.agent, Encoders.load(config.source), policy)
        ranks.say(f"Using the encoders in {config.source}." if config.encoders else "Using the shipped encoders.")
        if config.warm_start:
            _take_shared_layers(navigator, agent_file(config.warm_start), ranks)
    if config.adapt:
        _adapt(navigator, config.adapt)
    if config.goals > 1:
        known = navigator.config.categories
        require(not known or len(known) >= config.goals, f"goals={config.goals} needs as many categories, not {known}")
        navigator.config = replace(navigator.config, carries_state=True)
    for name in (*config.imitation.env.categories, *config.ppo.env.categories):
        known_category(name, navigator.config.categories or CATEGORIES)
    protocol = config.protocol
    navigator.fit_robot(protocol.rig, protocol.motion.gait)
    if policy and ranks.size > 1:  # Under torchrun, each rank has made one of its own.
        navigator.load_state_dict(ranks.from_first(navigator.state_dict))
    navigator.to(find_device(config.device)).encoders.configure(config.perception)
    return navigator


def _adapt(navigator: Navigator, categories: tuple[str, ...]) -> None:
    adaptable = getattr(navigator.policy, "adaptable", ())
    require(adaptable, f"{type(navigator.policy).__name__} names no layers to adapt: see tsgm/policy/interface.py")
    navigator.config = replace(navigator.config, categories=categories)
    for name, weight in navigator.named_parameters():
        weight.requires_grad_(name.startswith(tuple(f"policy.{layer}." for layer in adaptable)))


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


def _scenes(config: TrainConfig, ranks: Ranks, needs_boxes: bool) -> tuple[list[Path], list[Path]]:
    """To train in, and to validate in where the generated validation houses will not do."""
    if not config.scenes:
        return ranks.first_then_others(lambda: split_houses("train", config.houses)), []
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0]
    if needs_boxes or config.protocol.task == "objectgoal":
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
