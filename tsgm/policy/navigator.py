"""The one batched step that training, evaluation and `Agent` all call: perceive, remember, mix, decode, act."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from tsgm.core.actions import Gait
from tsgm.core.batch import Batch
from tsgm.core.categories import known_category
from tsgm.core.checkpoint import load_weights, read_tensors, write_tensors
from tsgm.core.config import updated
from tsgm.core.errors import DivergedError, require
from tsgm.core.observations import Observation
from tsgm.core.rig import Body, Rig
from tsgm.core.task_names import Task
from tsgm.memory.graph import Graph, GraphConfig
from tsgm.memory.reckoning import NO_READINGS, Readings, Reckoning
from tsgm.perception.encoders import EncoderConfig, Encoders, Percept
from tsgm.perception.panorama import FLOOR_ABOVE, FLOOR_BELOW
from tsgm.perception.pose import Pose
from tsgm.perception.ranges import laser_points, widened, with_laser
from tsgm.policy.clip import ClipPolicy
from tsgm.policy.compact import Reader
from tsgm.policy.finder import FinderPolicy
from tsgm.policy.interface import Policy, PolicyInput, PolicyOutput, Sensors, Wanted
from tsgm.policy.matcher import MatcherPolicy
from tsgm.policy.mixer import Update
from tsgm.policy.paper import PaperPolicy
from tsgm.policy.rsvg import RsvgPolicy
from tsgm.policy.shipped import AGENT_FILE, SHIPPED, agent_file

NETWORKS: dict[str, Callable[[EncoderConfig, "AgentConfig"], Policy]] = {
    "compact": lambda encoders, config: MatcherPolicy(encoders, config.mixer, config.memory, config.reader),
    "paper": lambda encoders, config: PaperPolicy(encoders, config.mixer, config.memory),
    "finder": lambda encoders, config: FinderPolicy(encoders, config.mixer, config.memory, config.reader),
    "rsvg": lambda encoders, config: RsvgPolicy(encoders, len(config.kinds)),
    "clip": lambda encoders, config: ClipPolicy(),
}
OBJECT_GAITS = Gait(0.25, 10), Gait(0.4, 30)
"""The shortest and the longest actions that object-goal agents are made for."""
WIDEST = 0.6
"""Metres of a body's radius."""


@dataclass(frozen=True)
class AgentConfig:
    network: Literal["compact", "paper", "finder", "rsvg", "clip"] = "compact"
    """Which policy network. `finder` is `compact` for object goals, and `clip` the SGC paper's."""
    categories: tuple[str, ...] = ()
    """The kinds of object that it finds; none for an image-goal agent."""
    mixer: Update = "cross"
    """Which nodes pass messages: none, visual (places), object, or cross (both, and to each other)."""
    memory: bool = True
    """False leaves the policy only its recurrent state: no graph, floor map, trail or earlier sight of the goal."""
    reader: Reader = "tsgm"
    """How `compact` reads the graph. With none, it keeps the rest of its memory."""
    graph: GraphConfig = field(default_factory=GraphConfig)
    kinds: tuple[str, ...] = ()
    """The names of the kinds of place in `rsvg`'s atlas."""
    carries_state: bool = False
    """Whether its recurrent state goes on from one goal to the next. Training on several goals sets this."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(dict.fromkeys(map(known_category, self.categories))))
        require((self.network == "rsvg") == bool(self.kinds), "only `tsgm atlas` makes network=rsvg and its kinds")
        require(
            self.reader == "tsgm" or self.network in ("compact", "finder"),
            f"reader={self.reader} is not for network={self.network}: leave it out",
        )
        is_for_photos = self.network in ("compact", "paper")
        require(
            is_for_photos != bool(self.categories),
            f"network={self.network} needs {'no' if is_for_photos else 'some'} categories",
        )

    @property
    def task(self) -> Task:
        return "objectgoal" if self.categories else "imagegoal"


@dataclass
class NavigatorState(Batch):
    """All that an agent carries from one step of an episode to the next."""

    goal: Percept | Wanted | Batch
    """Empty on a tour."""
    goal_code: Tensor
    graph: Graph
    reckoning: Reckoning
    recurrent: Batch


class Navigator(nn.Module):
    def __init__(self, config: AgentConfig, encoders: Encoders, policy: Policy | None = None) -> None:
        """`policy` replaces the network that `config` names."""
        super().__init__()
        require(
            encoders.segmenter or config.task == "imagegoal",
            "object goals need encoders with a segmenter: add one with `tsgm segmenter`",
        )
        self.config, self.gait, self.radius = config, Gait(), Body.radius
        self.encoders = encoders.eval().requires_grad_(False)
        self.policy: Policy = policy or NETWORKS[config.network](encoders.config, config)
        self.known_scenes: set[str] = set()
        """The names of the scenes that its file says it, or its encoders, were trained on."""

    @property
    def uses_sensors(self) -> bool:
        """Whether it needs the forward camera, GPS and compass."""
        return getattr(self.policy, "uses_sensors", False)

    def fit_robot(self, rig: Rig, gait: Gait, radius: float = Body.radius) -> None:
        """Refuse cameras and actions that perception and reckoning would misread without a sign.

        An object-goal agent takes on the gait. An image-goal one has learned only its own, give or take a little.
        """
        own = self.encoders.config.rig
        require(
            replace(rig, elevation=own.elevation) == own
            and -FLOOR_ABOVE <= rig.elevation - own.elevation <= FLOOR_BELOW,
            f"the encoders were trained for {own}, not {rig}: use that rig, or pretrain and train for this one",
        )
        least, most = OBJECT_GAITS if self.config.categories else (Gait(), Gait())
        for name, size in vars(gait).items():
            low, high = 0.7 * getattr(least, name), 1.3 * getattr(most, name)
            require(low <= size <= high, f"the agent is made for motion.{name} from {low:g} to {high:g}, not {size}")
        require(0 <= radius <= WIDEST, f"the body's radius must be from 0 to {WIDEST} metres, not {radius}")
        self.gait, self.radius = gait if self.config.categories else Gait(), radius

    def blanked(self) -> "Navigator":
        """The same weights, with a policy that is shown only the present place, and one object of it."""
        twin, graph = copy(self), replace(self.config.graph, recalled_places=1, recalled_objects=1)
        twin.config = replace(self.config, graph=graph)
        return twin

    def start(self, goals: Observation | Sequence[int] | Tensor, gaits: Sequence[Gait] = ()) -> NavigatorState:
        """The state of new episodes: one for each of a batch of photos, or of category numbers, and of `gaits`."""
        panorama, goal = self.encoders.panorama, self._goal(goals)
        count = len(goals.rgb if isinstance(goals, Observation) else goals)
        graph, reckoning = Graph.empty(count, self.encoders), Reckoning.start(count, panorama, gaits or [self.gait])
        return NavigatorState(goal, self.policy.encode_goal(goal), graph, reckoning, self.policy.initial_state(goal))

    def go_on(self, earlier: NavigatorState, fresh: NavigatorState) -> NavigatorState:
        """A `fresh` goal's state, with the graph and the pose that the agent had for an `earlier` one."""
        recurrent: Any = fresh.recurrent
        if self.config.carries_state and all(hasattr(one, "hidden") for one in (earlier.recurrent, recurrent)):
            recurrent = replace(recurrent, hidden=vars(earlier.recurrent)["hidden"])
        return replace(fresh, graph=earlier.graph, reckoning=earlier.reckoning, recurrent=recurrent)

    def start_tour(self) -> NavigatorState:
        """The state of one robot that has no goal, and so can only `observe`."""
        graph, reckoning = Graph.empty(1, self.encoders), Reckoning.start(1, self.encoders.panorama, [self.gait])
        return NavigatorState(Batch(), torch.empty(1, 0), graph, reckoning, Batch())

    def step(
        self,
        state: NavigatorState,
        observation: Observation,
        previous_action: Tensor,
        truth: Tensor | None = None,
        blocked: Sequence[bool] = (),
    ) -> tuple[PolicyInput, PolicyOutput, NavigatorState]:
        """`previous_action` (B,) is what was really done since the last step. The graph grows in place.

        `truth` is each pixel's category, for the privileged ablation alone.
        `blocked` says of each row that its robot could not carry `previous_action` out.
        """
        inputs, state = self.observe(state, observation, previous_action, truth, blocked)
        return inputs, *self.decide(state, inputs)

    def observe(
        self,
        state: NavigatorState,
        observation: Observation,
        previous_action: Tensor,
        truth: Tensor | None = None,
        blocked: Sequence[bool] = (),
    ) -> tuple[PolicyInput, NavigatorState]:
        """The first half of a step."""
        device, points, odometry = previous_action.device, None, None
        if observation.laser:
            points = laser_points(observation.laser, self.encoders.panorama)
        if observation.odometry:
            ahead, left, turn = (torch.asarray(one, dtype=torch.float32, device=device) for one in observation.odometry)
            odometry = Pose(torch.complex(ahead, left), torch.exp(1j * turn))
        refused = torch.tensor(blocked, device=device) if any(blocked) else None
        view = self.perceive(observation, points)
        view = view if truth is None else self.encoders.told_the_truth(view, truth)
        inputs, state = self.remember(state, view, previous_action, Readings(points, odometry, refused))
        if self.uses_sensors:
            inputs.sensors = Sensors.of(observation, device)
        return inputs, state

    def decide(self, state: NavigatorState, inputs: PolicyInput) -> tuple[PolicyOutput, NavigatorState]:
        """The second half."""
        output, recurrent = self.policy(inputs, state.goal_code, state.recurrent)
        _require_finite(output.predictions)
        return output, replace(state, recurrent=recurrent)

    def perceive(self, observation: Observation, laser: Tensor | None = None) -> Percept:
        """With the obstacles as this robot's body meets them, those among a laser's points too."""
        view = self.encoders.perceive(observation)
        obstacles = view.scan.obstacles if laser is None else with_laser(view, laser)
        view.scan.obstacles = widened(obstacles, self.radius, self.encoders.panorama)
        return view

    def remember(
        self, state: NavigatorState, view: Percept, previous_action: Tensor, readings: Readings = NO_READINGS
    ) -> tuple[PolicyInput, NavigatorState]:
        """The part of a step between perceiving and deciding."""
        reckoning = state.reckoning.after(previous_action, view, self.encoders.panorama, readings)
        state.graph.update(view, reckoning, self.encoders, self.config.graph)
        recall = state.graph.recall(reckoning.pose.position, self.config.graph)
        return PolicyInput(view, state.goal, recall, reckoning, previous_action), replace(state, reckoning=reckoning)

    def _goal(self, goals: Observation | Sequence[int] | Tensor) -> Percept | Wanted:
        if isinstance(goals, Observation):
            return self.perceive(goals)
        return Wanted(torch.asarray(goals, device=self.encoders.panorama.stretch.device, copy=True))

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        header = {"agent": asdict(self.config), "encoders": asdict(self.encoders.config)}
        write_tensors(path, "agent", self.state_dict(), header | provenance)

    @classmethod
    @torch.inference_mode(False)  # Weights made in that mode could be neither exported nor trained.
    def load(cls, path: Path = SHIPPED["imagegoal"], policy: Policy | None = None) -> "Navigator":
        """From an agent's file, or from the folder of the run that wrote it. Give a `policy` if training had one."""
        path = agent_file(path)
        tensors, header = read_tensors(path, "agent", "run")
        require(header["kind"] == "agent", f"{path} is only for resuming its run: give the {AGENT_FILE} beside it")
        encoders = Encoders(updated(EncoderConfig(), header["encoders"]))
        navigator = cls(updated(AgentConfig(), header["agent"]), encoders, policy)
        # A policy that changes only behaviour has weights that fit ours, which would then run in its place.
        trained = header["provenance"]["settings"].get("policy") if header.get("provenance") else None
        require(
            policy or trained in (None, type(navigator.policy).__name__),
            f"{path} was trained with the policy {trained}: load it with Navigator.load(path, policy={trained}(...))",
        )
        load_weights(navigator, tensors, path)
        for origin in (header.get("provenance"), header.get("encoders_provenance")):
            navigator.known_scenes.update(origin["settings"]["scene_names"] if origin else ())
        return navigator.eval()


def _require_finite(predictions: dict[str, Tensor]) -> None:
    """One check for all the heads, since each check makes a GPU wait."""
    if not torch.cat([prediction.detach().flatten() for prediction in predictions.values()]).sum().isfinite():
        name = next(name for name, prediction in predictions.items() if not prediction.sum().isfinite())
        raise DivergedError(f"the policy's '{name}' head")
