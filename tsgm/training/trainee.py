"""What all the stages of a run work with: the agent, its auxiliary losses, and the scenes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import nn

from tsgm.core.devices import find_device
from tsgm.core.errors import require
from tsgm.houses import split_houses
from tsgm.policy.interface import Policy
from tsgm.sim.pool import ScenePool
from tsgm.tasks.benchmark import split_scenes
from tsgm.tasks.object_sampling import scenes_with_boxes
from tsgm.training.auxiliary import AUXILIARIES, Auxiliaries, Auxiliary, Sizes
from tsgm.training.beginning import first_navigator
from tsgm.training.config import TrainConfig
from tsgm.training.losses import head_losses
from tsgm.training.optimiser import Optimiser, OptimiserConfig
from tsgm.training.ranks import Ranks
from tsgm.training.stage import Setup

Makers = Mapping[str, Callable[[Sizes], Auxiliary]]
"""Of auxiliary losses, by name."""


class Trainee:
    def __init__(
        self, config: TrainConfig, ranks: Ranks, policy: Policy | None = None, own: Makers | None = None
    ) -> None:
        """`policy` and the auxiliary losses `own` are a researcher's."""
        self.config, self.ranks, self.device = config, ranks, find_device(config.device)
        self.navigator = first_navigator(config, policy, ranks)
        self.auxiliaries = self._auxiliaries({name: AUXILIARIES[name] for name in config.auxiliary} | dict(own or {}))
        self.network = nn.ModuleDict({**dict(self.navigator.named_children()), "auxiliaries": self.auxiliaries})
        """All that a run's checkpoint holds. The agent's file has only the navigator."""

    @cached_property
    def scenes(self) -> tuple[list[Path], list[Path]]:
        """To train in, and to validate in where the generated validation houses will not do."""
        config, ranks = self.config, self.ranks
        if not config.scenes:
            return ranks.first_then_others(lambda: split_houses("train", config.houses)), []
        scenes = split_scenes(Path(config.scenes), config.hold_out)[0]
        if self.auxiliaries.needs_surroundings or config.protocol.task == "objectgoal":
            scenes = scenes_with_boxes(scenes, config.simulator)[0]
        if config.validation.episodes == 0:
            return scenes, []
        if not (held_out := scenes[4::10]):
            ranks.say("With under 5 scenes to train in, validation uses new episodes in the same ones.")
            return scenes, scenes
        ranks.say(f"Keeping {', '.join(scene.stem for scene in held_out)} for validation.")
        return [scene for scene in scenes if scene not in held_out], held_out

    def setup(self, optimiser: Optimiser, rng: np.random.Generator) -> Setup:
        self.navigator.train().encoders.eval()
        return Setup(
            navigator=self.navigator,
            optimiser=optimiser,
            scenes=self._pool,
            protocol=self.config.practice,
            environments=self.ranks.portion(self.config.environments),
            losses=[head_losses],
            frames=self.config.frames,
            rng=rng,
            device=self.device,
            ranks=self.ranks,
            kept={},
            auxiliaries=self.auxiliaries,
            goals=self.config.goals,
        )

    @cached_property
    def _pool(self) -> ScenePool:
        simulator, protocol = self.config.simulator, self.config.protocol
        simulator = replace(simulator, memory_budget=simulator.memory_budget / self.ranks.neighbours)
        return ScenePool(self.ranks.shard(self.scenes[0]), simulator, protocol.body, protocol.rig)

    def _auxiliaries(self, makers: Makers) -> Auxiliaries:
        policy = self.navigator.policy
        belief = getattr(policy, "belief_size", 0)
        require(
            belief or not makers,
            f"{type(policy).__name__} has no belief for an auxiliary loss to act on: see tsgm/policy/interface.py",
        )
        sizes = Sizes(belief, self.navigator.encoders.config.channels)
        return Auxiliaries({name: make(sizes) for name, make in makers.items()}).to(self.device)


def lone_setup(config: TrainConfig, optimiser: OptimiserConfig) -> Setup:
    """Outside any run."""
    trainee = Trainee(config, Ranks())
    return trainee.setup(Optimiser(trainee.network, optimiser), np.random.default_rng(config.seed))
