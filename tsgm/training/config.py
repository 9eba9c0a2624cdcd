"""The settings of `tsgm train`, and what they start from."""

import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Literal

from tsgm.core.categories import GOALS, known_category
from tsgm.core.config import load_config, split_perception
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import require, require_positive
from tsgm.core.task_names import TaskName
from tsgm.memory.graph import GraphConfig
from tsgm.policy.navigator import AgentConfig
from tsgm.policy.shipped import SHIPPED, agent_file
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.benchmark import Benchmark, load_benchmark
from tsgm.tasks.env import EnvConfig
from tsgm.tasks.episodes import MOST_GOALS
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.view_points import REACH
from tsgm.training.auxiliary import AuxiliaryName
from tsgm.training.demonstrations import Demonstrations, DemonstrationsConfig
from tsgm.training.encoder_files import encoders_file
from tsgm.training.imitation import Imitation, ImitationConfig
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.ppo import PPO, PPOConfig
from tsgm.training.validation import ValidationConfig

STAGES = {"demonstrations": Demonstrations, "imitation": Imitation, "ppo": PPO}
"""In order. Each has its settings in the field of the same name."""
LONGEST_EPISODE = 250
"""Steps. Training cuts episodes short, so that the few endless ones do not fill the batch."""
ON_A_GPU = 8
"""How many times more environments, and so frames for as many updates, `compact` has there."""


@dataclass(frozen=True)
class TrainConfig:
    preset: Literal["compact", "paper", "clip"] = "compact"
    """What the other settings start from."""
    start: str | None = None
    """An agent to train further: its file, its run's folder, or `shipped`. It brings its own network and encoders."""
    warm_start: str | None = None
    """An agent of any task, named in the same ways. A new network begins with those of its layers that it shares."""
    agent: AgentConfig = field(default_factory=AgentConfig)
    adapt: tuple[str, ...] = ()
    """New categories for the agent in `start`, in place of its own. Only its goal codes and its heads then learn."""
    auxiliary: tuple[AuxiliaryName, ...] = ()
    """Further losses on the policy's belief, in imitation and PPO."""
    goals: int = 1
    """How many in a row an episode has, with the memory kept."""
    encoders: str | None = None
    """Pretraining's folder or file, or any agent; null for the shipped encoders."""
    perception: tuple[str, ...] = ()
    """Changes to how they find objects, such as `detector.name=detr`. The command also takes each as it stands."""
    scenes: str | None = None
    """A folder of scenes; null for generated houses."""
    houses: int = 300
    """How many of those."""
    hold_out: int = 0
    """Leave every n-th scene of the folder for evaluation. 0 uses all."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    protocol: Protocol = field(default_factory=lambda: Protocol(max_steps=LONGEST_EPISODE))
    frames: int = 720_000
    """Environment steps, over all stages and ranks."""
    environments: int = 32
    """Over all ranks, so that their number changes the speed and not the size of an update."""
    demonstrations: DemonstrationsConfig = field(default_factory=DemonstrationsConfig)
    imitation: ImitationConfig = field(default_factory=ImitationConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)
    validation: ValidationConfig = field(default_factory=ValidationConfig)
    device: DeviceName = "auto"
    seed: int = 0
    checkpoint_every: int = 20_000
    """Frames."""

    def __post_init__(self) -> None:
        require_positive(self, but=("seed", "hold_out"))
        require(
            self.agent.task == self.protocol.task,
            f"agent.network={self.agent.network} is for the task {self.agent.task}, not {self.protocol.task}",
        )
        require(not (self.start and self.encoders), "an agent brings its own encoders: with --from, leave out encoders")
        require(self.start or not self.adapt, "adapt needs an agent to begin with: give --from")
        require(self.protocol.task == "objectgoal" or not self.adapt, "adapt is only for object goals: leave it out")
        require(self.goals <= MOST_GOALS, f"goals must be at most {MOST_GOALS}, not {self.goals}")
        object.__setattr__(self, "adapt", tuple(map(known_category, self.adapt)))

    def stage_ends(self) -> dict[str, int]:
        """The frames of the run at which each stage ends, for those that have a share."""
        shares = {name: share for name in STAGES if (share := getattr(self, name).share)}
        require(shares, "every stage has a share of 0: raise imitation.share or ppo.share")
        totals = list(accumulate(shares.values()))
        return {
            name: math.ceil(round(self.frames * total / totals[-1], 3))
            for name, total in zip(shares, totals, strict=True)
        }

    @property
    def source(self) -> Path:
        """The file that the agent, or else only its encoders, are taken from."""
        name = self.start or self.encoders or "shipped"
        if name == "shipped":
            return SHIPPED[self.protocol.task]
        return agent_file(name) if self.start else encoders_file(name)

    @property
    def practice(self) -> Protocol:
        """The rules of training's own episodes, in which an object's distance is from its box."""
        is_for_photos = self.protocol.task == "imagegoal"
        return self.protocol if is_for_photos else replace(self.protocol, success_distance=REACH)

    @classmethod
    def for_benchmark(cls, benchmark: Benchmark, frames: int | None = None) -> "TrainConfig":
        """Train under its rules, on the scenes that it does not test on."""
        data = benchmark.data
        require(data.hold_out and not data.episodes, "to train first, set data.hold_out and give no episode file")
        protocol = replace(benchmark.protocol, max_steps=min(benchmark.max_steps, LONGEST_EPISODE))
        config = replace(load_train_config(None, [], benchmark.task), scenes=data.scenes, hold_out=data.hold_out)
        config = replace(config, simulator=benchmark.simulator, protocol=protocol)
        return config if frames is None else replace(config, frames=frames)


PAPER_GRAPH = GraphConfig(match_radius=None, recalled_places=100, recalled_objects=None)
"""The policy reads the whole of any graph that the published code can hold, and that much of a larger one."""
PAPER_ENV = EnvConfig(for_success=0, for_spl=10, vary=False, without_depth=0, without_goal_depth=0)
PRESETS = {
    "compact": TrainConfig(),
    "paper": TrainConfig(
        preset="paper",
        agent=AgentConfig(network="paper", graph=PAPER_GRAPH),
        protocol=Protocol(),
        frames=154_000_000,
        environments=4,
        checkpoint_every=200_000,
        demonstrations=DemonstrationsConfig(share=144),
        imitation=ImitationConfig(
            share=0, optimiser=OptimiserConfig("adam", 1e-4, weight_decay=0), env=PAPER_ENV, rollout=32
        ),
        ppo=PPOConfig(
            share=10,
            optimiser=OptimiserConfig("adam", 3e-6, 0, max_gradient_norm=0.2, epsilon=1e-5, warm_up=0, cool_down=1),
            env=replace(PAPER_ENV, difficulties=("hard",)),
            success_distance=0.5,
            rollout=64,
            epochs=2,
            minibatches=2,
            clip=0.2,
            clip_decays=True,
            entropy_weight=0.01,
            anchor_weight=0,
            critic_warm_up=0,
        ),
    ),
}


FURTHER_GOALS = ("table", "sink", "refrigerator", "oven", "bathtub", "shower", "cabinet", "picture", "washing_machine")
OBJECT_GOAL = TrainConfig(
    agent=AgentConfig(network="finder", categories=GOALS + FURTHER_GOALS),
    protocol=replace(load_benchmark(task="objectgoal").protocol, max_steps=350),
    frames=340_000,
    warm_start="imagegoal",
    imitation=ImitationConfig(
        optimiser=OptimiserConfig(learning_rate=1.5e-3, cool_down=0.7), teacher_phase=0.04, shortest_at_start=0.25
    ),
)
CLIP_ENV = EnvConfig(slack=0.01, per_metre=1, for_success=10, other_robots=0, without_depth=0, without_goal_depth=0)
CLIP = TrainConfig(
    preset="clip",
    agent=replace(OBJECT_GOAL.agent, network="clip"),
    protocol=replace(OBJECT_GOAL.protocol, max_steps=500),
    frames=350_000_000,
    checkpoint_every=200_000,
    imitation=ImitationConfig(share=0, optimiser=OptimiserConfig("adam", 1e-3, weight_decay=0), env=CLIP_ENV),
    ppo=PPOConfig(
        share=1,
        optimiser=OptimiserConfig("adam", 3e-4, 0, max_gradient_norm=0.5, warm_up=0, cool_down=1),
        env=CLIP_ENV,
        rollout=64,
        epochs=4,
        minibatches=1,
        clip=0.1,
        entropy_weight=0.01,
        anchor_weight=0,
        critic_warm_up=0,
    ),
)
OBJECT_PRESETS = {"compact": OBJECT_GOAL, "clip": CLIP}


def load_train_config(path: Path | None, overrides: list[str], task: TaskName = "imagegoal") -> TrainConfig:
    """The preset, suited to the device and to fine-tuning, then changed by the YAML file and by the overrides."""
    overrides, perception = split_perception(overrides)
    benchmark = load_benchmark(task=task)
    presets = PRESETS if benchmark.task == "imagegoal" else OBJECT_PRESETS
    presets = {name: replace(preset, goals=benchmark.data.goals) for name, preset in presets.items()}
    chosen = load_config(presets["compact"], path, overrides)
    require(chosen.preset in presets, f"preset={chosen.preset} is not for {task}: use {' or '.join(presets)}")
    default = _gentle(presets[chosen.preset]) if chosen.start else presets[chosen.preset]
    if chosen.preset == "compact" and find_device(chosen.device).type == "cuda":
        default = replace(
            default,
            **{name: ON_A_GPU * getattr(default, name) for name in ("environments", "frames", "checkpoint_every")},
        )
    return replace(load_config(default, path, overrides), perception=chosen.perception + perception)


def _gentle(config: TrainConfig) -> TrainConfig:
    """For an agent that can already walk: a short run at a fifth of the rate, with its teacher as it last knew it."""
    imitation = config.imitation
    optimiser = replace(imitation.optimiser, learning_rate=imitation.optimiser.learning_rate / 5, warm_up=0.05)
    imitation = replace(
        imitation, share=0.7, optimiser=optimiser, teacher_phase=0, shortest_at_start=imitation.shortest_at_end
    )
    tours, ppo = replace(config.demonstrations, share=0), replace(config.ppo, share=0.3)
    return replace(config, frames=100_000, demonstrations=tours, imitation=imitation, ppo=ppo)
