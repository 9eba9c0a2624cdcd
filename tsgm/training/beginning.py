"""The agent that a run begins with: a new network on given encoders, or one that has been trained before."""

from dataclasses import replace
from pathlib import Path

import torch

from tsgm.core.categories import CATEGORIES, known_category
from tsgm.core.checkpoint import read_tensors
from tsgm.core.devices import find_device
from tsgm.core.errors import require
from tsgm.perception.encoders import Encoders
from tsgm.policy.interface import Policy
from tsgm.policy.navigator import Navigator
from tsgm.policy.shipped import agent_file
from tsgm.training.config import CLIP, OBJECT_GOAL, PRESETS, TrainConfig
from tsgm.training.ranks import Ranks


def first_navigator(config: TrainConfig, policy: Policy | None, ranks: Ranks) -> Navigator:
    """On the run's device, and the same on every rank."""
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
