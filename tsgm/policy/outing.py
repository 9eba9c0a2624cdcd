"""One robot's time in one home, over a tour or any number of goals, and the memory that comes of it."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from tsgm.core.actions import Action
from tsgm.core.observations import Observation, Odometry
from tsgm.memory.graph import Graph
from tsgm.memory.stored import Memory
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.perception.pose import Pose
from tsgm.policy.interface import PolicyInput
from tsgm.policy.navigator import Navigator
from tsgm.policy.pilot import Pilot
from tsgm.policy.spotter import Spotter

JITTER = 0.08
"""Metres plus radians of guessed motion, under which the camera has stood still."""
FLICKER = 0.01
"""The change between two panoramas under which it has too."""


class Outing:
    """With a given memory there are two graphs. The policy reads one of this outing alone, as in its training."""

    def __init__(self, navigator: Navigator, spotter: Spotter | None, given: Memory | None) -> None:
        self.navigator, self.given = navigator, given
        self.state = navigator.start_tour()
        self.pilot = Pilot(navigator, spotter, given.album if given else None)
        self.view: Percept | None = None
        self._guessed_from: Percept | None = None
        self._lasting = given.graph if given else None

    @property
    def graph(self) -> Graph:
        """That of the given memory, with what has been added to it; or else the outing's own."""
        return self._lasting or self.state.graph

    @property
    def pose(self) -> Pose | None:
        """(1,) in that graph's frame, once known."""
        if not self.given:
            return self.state.reckoning.pose
        return None if self.pilot.mapper.anchor is None else self.pilot.mapper.pose

    @property
    def has_goal(self) -> bool:
        return bool(vars(self.state.goal))

    def aim(self, goal: Observation | list[int] | None) -> None:
        """Begin on a goal, as a batch of one, from wherever the robot is. With None it only records."""
        fresh = self.navigator.start_tour() if goal is None else self.navigator.start(goal)
        self.pilot.aim(fresh.goal, self.graph)
        self.state = self.navigator.go_on(self.state, fresh)

    def step(self, observation: Observation, done: Action, blocked: bool) -> Action:
        """`observation` is a batch of one, and `done` is what led to it."""
        taken = self.state.graph.step.new_tensor([int(done)])
        inputs, self.state = self.navigator.observe(self.state, observation, taken, blocked=[blocked])
        self.view = inputs.view
        self._add_to_given(inputs, is_found=self.pilot.track(inputs))
        if not self.has_goal:
            return Action.STOP
        output, self.state = self.navigator.decide(self.state, inputs)
        return self.pilot.choose(inputs, output, self.state.recurrent)

    def guess_motion(self, observation: Observation) -> Odometry:
        """From the panoramas alone. A step ahead, if they have nothing in common."""
        spotter = self.pilot.mapper.spotter
        assert spotter
        earlier, motion = self._guessed_from or self.view, Pose.still(1)
        if earlier and _change(earlier.rgb.cpu(), torch.asarray(observation.rgb)) > FLICKER:
            seen, logit = spotter.locate(self.navigator.perceive(observation), earlier)
            step = replace(motion, position=motion.position + self.navigator.gait.forward_step)
            motion = seen.inverse() if logit > 0 else step
        # Noise is no motion. A creep adds up, since the view to compare with then stays the same.
        is_still = length(motion.position) + length(motion.heading - 1) < JITTER
        self._guessed_from, motion = (earlier, Pose.still(1)) if is_still else (None, motion)
        return Odometry(motion.position.real, motion.position.imag, motion.heading.angle())

    def _add_to_given(self, inputs: PolicyInput, is_found: bool) -> None:
        if not (self.given and self.pose):
            return

        def copied(tensor: Tensor) -> Tensor:
            return tensor.to(inputs.view.place.device, copy=True)

        navigator, pose = self.navigator, self.pose.map(copied)
        if is_found:
            self._lasting = self.given.graph.map(copied)
            places = self._lasting.places
            # Places on two storeys may share a position, and those in two rooms a look.
            fit = places.embeddings[0] @ inputs.view.place[0] - 0.2 * length(places.positions - pose.position)
            places.current = fit.masked_fill(~places.used, -torch.inf).argmax(1)
        self.graph.update(inputs.view, replace(inputs.reckoning, pose=pose), navigator.encoders, navigator.config.graph)


def _change(first: Tensor, second: Tensor) -> Tensor:
    """How much of two (1, rows, columns, 3) images' variance differs, other than by exposure or by pixel noise."""
    one, other = (functional.layer_norm(rgb.float().mean(3), rgb.shape[1:3]) for rgb in (first, second))
    return functional.avg_pool2d(one - other, 4).var() - (one - other).var() / 16
