"""One agent in one home: give it a goal, then a panorama at each step."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike

import numpy as np
import torch

from tsgm.core.actions import Action, Gait
from tsgm.core.categories import known_category
from tsgm.core.checkpoint import weights_hash
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import TsgmError, require
from tsgm.core.observations import TASKS, Front, Goal, ObjectGoal, Observation, stack
from tsgm.memory.stored import Memory
from tsgm.policy.navigator import Navigator, NavigatorState
from tsgm.policy.paper import PaperPolicy
from tsgm.policy.shipped import agent_file


class Agent:
    def __init__(self, navigator: Navigator) -> None:
        self.navigator = navigator
        self._state: NavigatorState | None = None
        self._last_action = Action.STOP

    @classmethod
    def load(
        cls,
        path: str | PathLike[str] | None = None,
        task: str | None = None,
        device: DeviceName = "auto",
        detector: str | None = None,
        perception: Sequence[str] = (),
        gait: Gait | None = None,
    ) -> "Agent":
        """The agent in a file or run folder that `tsgm train` wrote, or else the shipped one for `task`.

        `load("rsvg")` is the other shipped object-goal agent. `gait` is the robot's, if not 0.25 m and 10 degrees.
        `detector` (builtin, detectron2 or detr) replaces the one that the file names. `perception` holds further
        settings, such as `detector.weights=model_final.pth`: see docs/detection.md.
        """
        require(task in (None, *TASKS), f"there is no agent for the task '{task}': use {' or '.join(TASKS)}")
        navigator = Navigator.load(agent_file(path or task or "imagegoal"))
        require(task in (None, navigator.config.task), f"{path} is an agent for {navigator.config.task}, not {task}")
        navigator.fit_robot(navigator.encoders.config.rig, gait or Gait())
        if isinstance(navigator.policy, PaperPolicy):
            navigator.policy.on_onnx = True  # Nothing else holds these weights, so they will not change.
        require(not isinstance(perception, str), f"perception must be a list of settings: write [{perception!r}]")
        named = [f"detector.name={detector}"] if detector else []
        navigator.to(find_device(device)).encoders.configure([*named, *perception])
        return cls(navigator)

    @torch.inference_mode()
    def reset(self, goal: Goal) -> None:
        """Begin an episode, with an empty memory."""
        categories = self.navigator.config.categories
        if isinstance(goal, ObjectGoal):
            require(categories, "this agent finds photos: for an ObjectGoal, use Agent.load(task='objectgoal')")
            known_category(goal.category, categories)
            self._state = self.navigator.start([goal.number])
        else:
            require(not categories, f"this agent's goal must be ObjectGoal(name), not {type(goal).__name__}")
            require(isinstance(goal, Observation), f"the goal must be ImageGoal(rgb, depth), not {type(goal).__name__}")
            self._state = self.navigator.start(self._batch_of_one(goal))
        self._last_action = Action.STOP

    def act(self, rgb: np.ndarray, depth: np.ndarray | None = None) -> Action:
        """What to do next, given that the last answer was carried out. Without `depth`, it is estimated."""
        return self.step(Observation(rgb, depth))

    @torch.inference_mode()
    def step(self, observation: Observation, previous_action: Action | int | None = None) -> Action:
        """`previous_action` is what was really done, if not the last answer. STOP means that nothing was."""
        done = self._last_action if previous_action is None else previous_action
        require(done in list(Action), f"previous_action must be an Action, from 0 to 5, not {previous_action!r}")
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
            raise TsgmError("the agent has no goal yet: call reset(ImageGoal(rgb, depth)) or reset(ObjectGoal(name))")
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
        sensors = _checked_sensors(observation) if self.navigator.uses_sensors else ()
        return stack([Observation(rgb[..., :3], measured.reshape(rows, columns), *sensors)])


def _checked_sensors(observation: Observation) -> tuple[Front, np.ndarray, float]:
    front, gps, compass = observation.front, observation.gps, observation.compass
    if not isinstance(front, Front) or gps is None or compass is None:
        raise TsgmError(
            "this agent also needs the task's other sensors: step(Observation(rgb, depth, front, gps, compass))"
        )
    depth = np.squeeze(front.depth)
    require(depth.dtype.kind == "f" and depth.ndim == 2, "front.depth must be one image of float metres")
    require(0 < front.hfov < 180, f"front.hfov must lie between 0 and 180 degrees, not {front.hfov}")
    pose = np.append(gps, compass).astype(float)
    require(pose.shape == (3,) and np.isfinite(pose).all(), "gps must be two finite numbers, and compass one")
    measured = np.where(np.isfinite(depth) & (depth > 0), depth, 0)
    return Front(np.asarray(front.rgb)[..., :3], measured, front.hfov, front.tilt), pose[:2], pose[2]
