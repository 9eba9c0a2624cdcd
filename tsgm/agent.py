"""One agent in one home: give it a goal, then a panorama at each step."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from tsgm.core.actions import Action
from tsgm.core.checkpoint import weights_hash
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import TsgmError, require
from tsgm.core.observations import ImageGoal, Observation
from tsgm.memory.stored import Memory
from tsgm.policy.navigator import SHIPPED, Navigator, NavigatorState
from tsgm.policy.paper import PaperPolicy


class Agent:
    def __init__(self, navigator: Navigator) -> None:
        self.navigator = navigator
        self._state: NavigatorState | None = None
        self._last_action = Action.STOP

    @classmethod
    def load(
        cls,
        path: str | PathLike[str] | None = None,
        task: str = "imagegoal",
        device: DeviceName = "auto",
        detector: str | None = None,
        perception: Sequence[str] = (),
    ) -> "Agent":
        """The agent in a file or run folder that `tsgm train` wrote, or else the shipped one for `task`.

        `detector` (builtin, detectron2 or detr) replaces the one that the file names. `perception` holds further
        settings, such as `detector.weights=model_final.pth`: see docs/detection.md.
        """
        require(task == "imagegoal", f"there is no agent for the task '{task}': use task='imagegoal'")
        navigator = Navigator.load(SHIPPED[task] if path is None else Path(path))
        if isinstance(navigator.policy, PaperPolicy):
            navigator.policy.on_onnx = True  # Nothing else holds these weights, so they will not change.
        require(not isinstance(perception, str), f"perception must be a list of settings: write [{perception!r}]")
        named = [f"detector.name={detector}"] if detector else []
        navigator.to(find_device(device)).encoders.configure([*named, *perception])
        return cls(navigator)

    @torch.inference_mode()
    def reset(self, goal: ImageGoal) -> None:
        """Begin an episode, with an empty memory."""
        require(isinstance(goal, Observation), f"the goal must be ImageGoal(rgb, depth), not {type(goal).__name__}")
        self._state, self._last_action = self.navigator.start(self._batch_of_one(goal)), Action.STOP

    def act(self, rgb: np.ndarray, depth: np.ndarray | None = None) -> Action:
        """What to do next, given that the last answer was carried out. Without `depth`, it is estimated."""
        return self.step(Observation(rgb, depth))

    @torch.inference_mode()
    def step(self, observation: Observation, previous_action: Action | int | None = None) -> Action:
        """`previous_action` is what was really done, if not the last answer. STOP means that nothing was."""
        done = self._last_action if previous_action is None else previous_action
        require(done in list(Action), f"previous_action must be 0, 1, 2 or 3, not {previous_action!r}")
        require(
            isinstance(observation, Observation),
            f"step takes Observation(rgb, depth), not {type(observation).__name__}",
        )
        view = self._batch_of_one(observation)
        taken = self._episode.graph.step.new_tensor([int(done)])
        _, output, self._state = self.navigator.step(self._episode, view, taken)
        self._last_action = Action(int(output.action))
        return self._last_action

    @property
    def memory(self) -> Memory:
        """The graph as it stands. Later steps do not change this copy."""
        return Memory(self._episode.graph.map(lambda tensor: tensor.to("cpu", copy=True)), self._encoders_hash)

    @cached_property
    def _encoders_hash(self) -> str:
        return weights_hash(self.navigator.encoders)

    @property
    def _episode(self) -> NavigatorState:
        if self._state is None:
            raise TsgmError("the agent has no goal yet: call reset(ImageGoal(rgb, depth)) first")
        return self._state

    def _batch_of_one(self, observation: Observation) -> Observation:
        """Also takes Habitat's forms: an alpha channel, and depth with a last axis of 1."""
        rows, columns = self.navigator.encoders.config.rig.shape
        rgb = np.asarray(observation.rgb)
        depth = np.zeros((rows, columns)) if observation.depth is None else np.asarray(observation.depth)
        require(
            rgb.dtype == np.uint8 and rgb.shape in ((rows, columns, 3), (rows, columns, 4)),
            f"rgb must be one uint8 panorama of shape ({rows}, {columns}, 3), not {rgb.dtype} of shape {rgb.shape}",
        )
        require(
            depth.dtype.kind == "f" and depth.shape in ((rows, columns), (rows, columns, 1)),
            f"depth must be float metres of shape ({rows}, {columns}), not {depth.dtype} of shape {depth.shape}",
        )
        measured = np.where(np.isfinite(depth) & (depth > 0), depth, 0)
        # The lowest row sees the floor about a metre away, or things nearer, but not all within the body's own radius.
        floor = np.sort(measured[-1], None)[columns // 2]
        is_scaled = floor > 0 and measured[-1].max() < 0.15 and measured.max() <= 1
        require(not is_scaled, "depth looks scaled to 0-1: give metres (in habitat-lab, normalize_depth=False)")
        require(floor < 50, "depth looks like millimetres: give metres")
        return Observation(rgb[None, ..., :3].copy(), measured.reshape(1, rows, columns))
