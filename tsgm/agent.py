"""One agent in one home: give it a goal, then a panorama at each step."""

import cmath
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike

import numpy as np
import torch

from tsgm.core.actions import Action, Gait
from tsgm.core.categories import known_category
from tsgm.core.checkpoint import weights_hash
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import TsgmError, require
from tsgm.core.observations import Goal, ObjectGoal, Observation
from tsgm.core.rig import Body
from tsgm.core.task_names import TASKS
from tsgm.memory.stored import Memory
from tsgm.perception.detector import Detections
from tsgm.policy.intake import batch_of_one
from tsgm.policy.matcher import MatcherPolicy
from tsgm.policy.navigator import Navigator
from tsgm.policy.outing import Outing
from tsgm.policy.paper import PaperPolicy
from tsgm.policy.shipped import agent_file
from tsgm.policy.spotter import Spotter


class Agent:
    def __init__(self, navigator: Navigator) -> None:
        self.navigator = navigator
        self._present: Outing | None = None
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
        radius: float = Body.radius,
    ) -> "Agent":
        """The agent in a file or run folder that `tsgm train` wrote, or else the shipped one for `task`.

        `load("rsvg")` is the other shipped object-goal agent. `gait` is the robot's, if not 0.25 m and 10 degrees.
        `radius` is that of the circle round its body, in metres.
        `detector` (builtin, detectron2 or detr) replaces the one that the file names. `perception` holds further
        settings, such as `detector.weights=model_final.pth`: see docs/detection.md.
        """
        require(task in (None, *TASKS), f"there is no agent for the task '{task}': use {' or '.join(TASKS)}")
        navigator = Navigator.load(agent_file(path or task or "imagegoal"))
        require(task in (None, navigator.config.task), f"{path} is an agent for {navigator.config.task}, not {task}")
        navigator.fit_robot(navigator.encoders.config.rig, gait or Gait(), radius)
        if isinstance(navigator.policy, PaperPolicy):
            navigator.policy.on_onnx = True  # Nothing else holds these weights, so they will not change.
        require(not isinstance(perception, str), f"perception must be a list of settings: write [{perception!r}]")
        named = [f"detector.name={detector}"] if detector else []
        navigator.to(find_device(device)).encoders.configure([*named, *perception])
        return cls(navigator)

    @torch.inference_mode()
    def reset(self, goal: Goal | None, memory: Memory | str | PathLike[str] | None = None, keep: bool = False) -> None:
        """Begin on a goal. With None, record a tour on which something else drives.

        The memory starts empty, or as the `memory` of an earlier outing, in which the agent has yet to find itself.
        With `keep`, it goes on from its present memory and pose, and its last answer still counts as carried out.
        """
        require(memory is None or not keep, "keep=True goes on with the present memory: give that or memory=, not both")
        wanted = None if goal is None else self._checked_goal(goal)
        outing = self._outing if keep else Outing(self.navigator, self.spotter, self._checked_memory(memory))
        outing.aim(wanted)
        self._present, self._last_action = outing, self._last_action if keep else Action.STOP

    def act(self, rgb: np.ndarray, depth: np.ndarray | None = None) -> Action:
        """What to do next, given that the last answer was carried out. Without `depth`, it is estimated."""
        return self.step(Observation(rgb, depth))

    @torch.inference_mode()
    def step(
        self,
        observation: Observation,
        previous_action: Action | int | None = None,
        blocked: bool = False,
        guess_motion: bool = False,
    ) -> Action:
        """`previous_action` is what was really done, if not the last answer. STOP means that nothing was.

        `blocked` says that it was refused or cut short. `guess_motion` is for a recording that has neither actions nor
        odometry: the motion is read from the panoramas. On a tour, the answer is always STOP.
        """
        done = self._last_action if previous_action is None else previous_action
        require(done in list(Action), f"previous_action must be an Action, from 0 to 5, not {previous_action!r}")
        require(
            isinstance(observation, Observation),
            f"step takes Observation(rgb, depth), not {type(observation).__name__}",
        )
        view, outing = self._batch_of_one(observation), self._outing
        if guess_motion and not view.odometry:
            self.require_spotter("guess_motion")
            view = replace(view, odometry=outing.guess_motion(view))
        require(
            outing.has_goal or not outing.view or previous_action is not None or view.odometry,
            "on a tour the agent does not drive: give previous_action, odometry or guess_motion=True",
        )
        self._last_action = outing.step(view, Action(int(done)), bool(blocked))
        return self._last_action

    @property
    def uses_sensors(self) -> bool:
        """Whether it needs `step`, with the forward camera, GPS and compass. No shipped agent does."""
        return self.navigator.uses_sensors

    @property
    def memory(self) -> Memory:
        """As it stands. Later steps do not change this copy."""
        graph = self._outing.graph.map(lambda tensor: tensor.to("cpu", copy=True))
        return Memory(graph, self._outing.pilot.mapper.album, self._encoders_hash)

    @property
    def pose(self) -> tuple[float, float, float] | None:
        """Metres ahead, metres left and radians left of where the memory began. None until it has found itself."""
        if not (pose := self._outing.pose):
            return None
        return float(pose.position.real), float(pose.position.imag), cmath.phase(complex(pose.heading))

    @property
    def is_following_map(self) -> bool:
        """Whether the last answer came from a route through its memory, and not from the policy."""
        return self._outing.pilot.is_guided

    @property
    def detections(self) -> Detections | None:
        """Those of the last step, as a batch of one."""
        view = self._outing.view
        return view.detections.map(torch.Tensor.cpu) if view else None

    def require_spotter(self, purpose: str) -> Spotter:
        if not self.spotter:
            raise TsgmError(f"{purpose} needs a compact image-goal agent, or one with the shipped encoders")
        return self.spotter

    @cached_property
    def _encoders_hash(self) -> str:
        return _hash_of(self.navigator)

    @cached_property
    def spotter(self) -> Spotter | None:
        """An agent that has no locator of its own borrows the shipped one's, if their encoders are the same."""
        navigator = self.navigator
        if isinstance(navigator.policy, MatcherPolicy):
            return Spotter(navigator, navigator.policy)
        with torch.random.fork_rng(devices=[]):  # Building a network draws numbers, and some policies sample.
            shipped = Navigator.load()
        assert isinstance(shipped.policy, MatcherPolicy)
        is_alike = _hash_of(shipped) == self._encoders_hash
        return Spotter(navigator, shipped.policy.to(navigator.encoders.panorama.stretch.device)) if is_alike else None

    def _checked_goal(self, goal: Goal) -> Observation | list[int]:
        categories = self.navigator.config.categories
        if isinstance(goal, ObjectGoal):
            require(categories, "this agent finds photos: for an ObjectGoal, use Agent.load(task='objectgoal')")
            known_category(goal.category, categories)
            return [goal.number]
        require(not categories, f"this agent's goal must be ObjectGoal(name), not {type(goal).__name__}")
        require(isinstance(goal, Observation), f"the goal must be ImageGoal(rgb, depth), not {type(goal).__name__}")
        return self._batch_of_one(goal)

    def _checked_memory(self, given: Memory | str | PathLike[str] | None) -> Memory | None:
        if given is None:
            return None
        require(
            isinstance(given, Memory | str | PathLike), f"memory must be a Memory or a path, not {type(given).__name__}"
        )
        memory, name = (given, "the memory") if isinstance(given, Memory) else (Memory.load(given), given)
        config, graph = self.navigator.encoders.config, memory.graph
        sizes = graph.places.embeddings.shape[2], graph.objects.embeddings.shape[2]
        fits = all(picture.depth.shape == config.rig.shape for picture in memory.album.pictures)
        require(
            memory.encoders_hash == self._encoders_hash and sizes == (config.place_size, config.object_size) and fits,
            f"{name} was made by other encoders than this agent's: use the agent that made it, or record a new tour",
        )
        self.require_spotter("finding itself in a memory")
        return memory if memory.num_places else None

    @property
    def _outing(self) -> Outing:
        if self._present is None:
            raise TsgmError("the agent has no goal yet: call reset(ImageGoal(rgb, depth)) or reset(ObjectGoal(name))")
        return self._present

    def _batch_of_one(self, observation: Observation) -> Observation:
        return batch_of_one(observation, self.navigator.encoders.config.rig, self.navigator.uses_sensors)


def _hash_of(navigator: Navigator) -> str:
    """A segmenter makes no embeddings, so one memory serves agents with it and without."""
    return weights_hash(navigator.encoders, but=("segmenter.",))
