"""The one batched step that training, evaluation and `Agent` all call: perceive, remember, mix, decode, act."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from tsgm.core.batch import Batch
from tsgm.core.checkpoint import load_weights, read_tensors, write_tensors
from tsgm.core.config import updated
from tsgm.core.errors import DivergedError, require
from tsgm.core.files import PACKAGE
from tsgm.core.observations import Observation
from tsgm.core.rig import Rig
from tsgm.memory.graph import Graph, GraphConfig
from tsgm.memory.reckoning import STEP, Reckoning
from tsgm.perception.encoders import EncoderConfig, Encoders, Percept
from tsgm.perception.panorama import FLOOR_ABOVE, FLOOR_BELOW
from tsgm.policy.compact import CompactPolicy
from tsgm.policy.interface import Policy, PolicyInput, PolicyOutput
from tsgm.policy.mixer import Update
from tsgm.policy.paper import PaperPolicy

SHIPPED = {name: PACKAGE / "weights" / f"{name}.safetensors" for name in ("imagegoal", "objectgoal", "rsvg")}
"""The default agent of each task goes by the task's name."""
AGENT_FILE = "agent.safetensors"
NETWORKS: dict[str, Callable[..., Policy]] = {"compact": CompactPolicy, "paper": PaperPolicy}


@dataclass(frozen=True)
class AgentConfig:
    network: Literal["compact", "paper"] = "compact"
    """Which policy network."""
    mixer: Update = "cross"
    """Which nodes pass messages: none, visual (places), object, or cross (both, and to each other)."""
    memory: bool = True
    """False hides the graph from the policy, which leaves it only its recurrent state."""
    graph: GraphConfig = field(default_factory=GraphConfig)


@dataclass
class NavigatorState(Batch):
    """All that an agent carries from one step of an episode to the next."""

    goal: Percept
    goal_code: Tensor
    graph: Graph
    reckoning: Reckoning
    recurrent: Batch


class Navigator(nn.Module):
    def __init__(self, config: AgentConfig, encoders: Encoders, policy: Policy | None = None) -> None:
        """`policy` replaces the network that `config` names."""
        super().__init__()
        self.config = config
        self.encoders = encoders.eval().requires_grad_(False)
        self.policy: Policy = policy or NETWORKS[config.network](encoders.config, config.mixer, config.memory)
        self.known_scenes: set[str] = set()
        """The names of the scenes that its file says it, or its encoders, were trained on."""

    def require_robot(self, rig: Rig, forward_step: float, turn_angle: float) -> None:
        """Refuse cameras and actions that perception and reckoning would misread without a sign."""
        own = self.encoders.config.rig
        require(
            replace(rig, elevation=own.elevation) == own
            and -FLOOR_ABOVE <= rig.elevation - own.elevation <= FLOOR_BELOW,
            f"the encoders were trained for {own}, not {rig}: use that rig, or pretrain and train for this one",
        )
        require(
            abs(forward_step / STEP - 1) <= 0.3 and abs(turn_angle / 10 - 1) <= 0.3,
            f"the agent is made for motion.forward_step={STEP} and motion.turn_angle=10, give or take 30%, "
            f"not {forward_step} and {turn_angle}",
        )

    def start(self, goals: Observation) -> NavigatorState:
        """The state of new episodes, one for each of a batch of goals."""
        goal, count = self.encoders.perceive(goals), len(goals.rgb)
        graph, reckoning = Graph.empty(count, self.encoders), Reckoning.start(count, self.encoders.panorama)
        return NavigatorState(goal, self.policy.encode_goal(goal), graph, reckoning, self.policy.initial_state(goal))

    def step(
        self, state: NavigatorState, observation: Observation, previous_action: Tensor
    ) -> tuple[PolicyInput, PolicyOutput, NavigatorState]:
        """`previous_action` (B,) is what was really done since the last step. The graph grows in place."""
        inputs, state = self.remember(state, self.encoders.perceive(observation), previous_action)
        output, recurrent = self.policy(inputs, state.goal_code, state.recurrent)
        _require_finite(output.predictions)
        return inputs, output, replace(state, recurrent=recurrent)

    def remember(
        self, state: NavigatorState, view: Percept, previous_action: Tensor
    ) -> tuple[PolicyInput, NavigatorState]:
        """The part of a step between perceiving and deciding."""
        reckoning = state.reckoning.after(previous_action, view, self.encoders.panorama)
        state.graph.update(view, reckoning, self.encoders, self.config.graph)
        recall = state.graph.recall(reckoning.pose.position, self.config.graph)
        return PolicyInput(view, state.goal, recall, reckoning, previous_action), replace(state, reckoning=reckoning)

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        header = {"agent": asdict(self.config), "encoders": asdict(self.encoders.config)}
        write_tensors(path, "agent", self.state_dict(), header | provenance)

    @classmethod
    @torch.inference_mode(False)  # Weights made in that mode could be neither exported nor trained.
    def load(cls, path: Path = SHIPPED["imagegoal"], policy: Policy | None = None) -> "Navigator":
        """From an agent's file, or from the folder of the run that wrote it."""
        path = path / AGENT_FILE if path.is_dir() else path
        tensors, header = read_tensors(path, "agent", "run")
        require(header["kind"] == "agent", f"{path} is only for resuming its run: give the {AGENT_FILE} beside it")
        encoders = Encoders(updated(EncoderConfig(), header["encoders"]))
        navigator = cls(updated(AgentConfig(), header["agent"]), encoders, policy)
        load_weights(navigator, tensors, path)
        for origin in (header.get("provenance"), header.get("encoders_provenance")):
            navigator.known_scenes.update(origin["settings"]["scene_names"] if origin else ())
        return navigator.eval()


def _require_finite(predictions: dict[str, Tensor]) -> None:
    """One check for all the heads, since each check makes a GPU wait."""
    if not torch.cat([prediction.detach().flatten() for prediction in predictions.values()]).sum().isfinite():
        name = next(name for name, prediction in predictions.items() if not prediction.sum().isfinite())
        raise DivergedError(f"the policy's '{name}' head")
