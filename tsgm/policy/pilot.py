"""One robot's way through one home, over any number of goals: the navigator's step, with a map and with caution."""

from dataclasses import replace

import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.observations import Observation, Odometry
from tsgm.core.rig import Body
from tsgm.memory.album import Album
from tsgm.memory.graph import Graph
from tsgm.memory.stored import Memory
from tsgm.perception.alignment import Pose
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.policy.caution import Caution
from tsgm.policy.compact import BOREDOM, CompactDigest, CompactState
from tsgm.policy.destinations import find_photo
from tsgm.policy.guide import Guide, Waypoint
from tsgm.policy.interface import PolicyInput, PolicyOutput
from tsgm.policy.mapper import Mapper
from tsgm.policy.navigator import Navigator
from tsgm.policy.planner import cross_floor
from tsgm.policy.spotter import SURE, Spotter
from tsgm.policy.steering import steer

JITTER = 0.08
"""Metres plus radians of guessed motion, under which the camera has stood still."""
FOCUS = 30.0
"""How sharply a route's preference falls off beside its own sector."""
HANDOVER = 3.0
"""Metres from the goal within which the policy takes over, once it sees the goal there too."""


class Pilot:
    """With a given memory there are two graphs. The policy reads one of this outing alone, as in its training."""

    def __init__(self, navigator: Navigator, spotter: Spotter | None, given: Memory | None) -> None:
        self.navigator, self.spotter, self.given = navigator, spotter, given
        self.state = navigator.start_tour()
        self.mapper = Mapper(given.album if given else Album.empty(navigator.encoders.config.place_size), spotter)
        self.caution = Caution(navigator.encoders.panorama)
        self.guide: Guide | None = None
        self.waypoint: Waypoint | None = None
        self.view: Percept | None = None
        self._guessed_from: Percept | None = None
        self._lasting = given and given.graph

    @property
    def graph(self) -> Graph:
        """That of the given memory, with what has been added to it; or else the outing's own."""
        return self._lasting or self.state.graph

    @property
    def pose(self) -> Pose | None:
        """(1,) in that graph's frame, once known."""
        if not self.given:
            return self.state.reckoning.pose
        return None if self.mapper.anchor is None else self.mapper.pose

    @property
    def has_goal(self) -> bool:
        return bool(vars(self.state.goal))

    def aim(self, goal: Observation | list[int] | None) -> None:
        """Begin on a goal, as a batch of one, from wherever the robot is. With None it only records."""
        navigator, album = self.navigator, self.mapper.album
        fresh = navigator.start_tour() if goal is None else navigator.start(goal)
        self.state = replace(fresh, graph=self.state.graph, reckoning=self.state.reckoning)
        self.guide = self.waypoint = None
        if self.spotter and len(album) and isinstance(fresh.goal, Percept):
            destinations = find_photo(fresh.goal, album, self.spotter)
            self.guide = destinations and Guide(destinations)

    def step(self, observation: Observation, done: Action, blocked: bool) -> Action:
        """`observation` is a batch of one, and `done` is what led to it."""
        taken = self.state.graph.step.new_tensor([int(done)])
        inputs, self.state = self.navigator.observe(self.state, observation, taken, blocked=blocked)
        self.view = inputs.view
        self._map(inputs)
        if not self.has_goal:
            return Action.STOP
        output, self.state = self.navigator.decide(self.state, inputs)
        action, preference = self._follow(inputs, output)

        is_careful = observation.laser or self.navigator.radius > Body.radius or self.caution.blocked or blocked
        if not is_careful:
            return action
        if blocked or (done == Action.FORWARD and inputs.reckoning.motion.position.real < inputs.reckoning.stride / 5):
            self.caution.note_block(done, inputs.reckoning.pose)
        return self.caution.choose(action, preference, taken, inputs.reckoning)

    def guess_motion(self, observation: Observation) -> Odometry:
        """From the panoramas alone. A step ahead, if they have nothing in common."""
        assert self.spotter
        view, earlier = self.navigator.perceive(observation), self._guessed_from or self.view
        motion = Pose.still(1)
        if earlier:
            seen, logit = self.spotter.locate(view, earlier)
            motion = (
                seen.inverse()
                if logit > 0
                else Pose(motion.position + self.navigator.gait.forward_step, motion.heading)
            )
        # Noise is no motion. A creep adds up, since the view to compare with stays the same.
        if length(motion.position) + length(motion.heading - 1) < JITTER:
            self._guessed_from, motion = earlier, Pose.still(1)
        else:
            self._guessed_from = None
        return Odometry(motion.position.real, motion.position.imag, motion.heading.angle())

    def _map(self, inputs: PolicyInput) -> None:
        reckoning, navigator, device = inputs.reckoning, self.navigator, inputs.view.place.device
        is_found = self.mapper.update(inputs.view, reckoning.motion.map(Tensor.cpu))
        if not self.given or self.mapper.anchor is None:
            return
        pose = self.mapper.pose.map(lambda tensor: tensor.to(device))
        if is_found:
            self._lasting = self.given.graph.map(lambda tensor: tensor.to(device, copy=True))
            places = self._lasting.places
            # Places on two storeys may share a position, and those in two rooms a look.
            fit = places.embeddings[0] @ inputs.view.place[0] - 0.2 * length(places.positions - pose.position)
            places.current = fit.masked_fill(~places.used, -torch.inf).argmax(1)
        self.graph.update(inputs.view, replace(reckoning, pose=pose), navigator.encoders, navigator.config.graph)

    def _follow(self, inputs: PolicyInput, output: PolicyOutput) -> tuple[Action, Tensor | None]:
        """The action, and the preference over sectors behind it: the route's, or else the policy's own."""
        action, recurrent, digest = Action(int(output.action)), self.state.recurrent, output.digest
        if not (isinstance(recurrent, CompactState) and isinstance(digest, CompactDigest)):
            return action, None
        own = (output.predictions["direction"] - BOREDOM * digest.wear).softmax(1)
        if not self.guide:
            return action, own
        panorama, reckoning = self.navigator.encoders.panorama, inputs.reckoning
        field = cross_floor(panorama, recurrent.floor, reckoning.pose)
        self.waypoint = waypoint = self.guide.waypoint(self.mapper, reckoning.pose, recurrent.floor, field)
        logit, *point = output.predictions["believed"][0, :3].tolist()
        if not waypoint:
            return action, own
        agrees = abs(complex(*point) - waypoint.goal) < 1
        if (logit > SURE and agrees and waypoint.remaining < HANDOVER) or (logit > waypoint.logit and not agrees):
            return action, own
        facing = panorama.sector_directions
        preference = (FOCUS * (facing * facing[waypoint.way.sectors].conj()).real - BOREDOM * digest.wear).softmax(1)
        taken = inputs.previous_action
        action = Action(int(steer(preference, facing, taken < 0, taken, reckoning.turn)))
        return action, preference
