"""One episode in progress: the true state, moved by the actions and scored."""

import math
from dataclasses import dataclass

import numpy as np

from tsgm.core.errors import require
from tsgm.core.poses import from_plane
from tsgm.reports.records import EpisodeResult
from tsgm.sim.simulator import Simulator
from tsgm.tasks.armpointnav.arm import BASE, MOVES, STRIDE, YAW, ArmAction, at_rest, between, hand_of, is_possible
from tsgm.tasks.armpointnav.items import ABSENT, HALVES, Grip, items_of
from tsgm.tasks.armpointnav.physics import ARM_PARTS, Contacts, World, scene_of
from tsgm.tasks.episodes import Episode
from tsgm.tasks.measures import efficiency, progress
from tsgm.tasks.walk import OFF_NAVMESH_LIMIT

GRASP = 0.12
"""Metres from the middle of the hand to the item's surface, within which it can be picked up."""
TOLERANCE = 0.1
"""Metres from the goal, along each of the scene's axes, within which the item has arrived."""
DISTURBANCE = 0.01
"""Metres by which no other item may move."""
FAILURES = {
    "never picked it up": "ran out of steps with an empty hand",
    "never delivered it": "ran out of steps while it held the item",
    "ended too soon": "said it was done, with the item away from the goal or not in its hand",
    "disturbed another item": "delivered the item, but moved another by over 1 cm",
}


@dataclass(frozen=True)
class Rules:
    max_steps: int = 200
    sliding: bool = True
    """Whether the base slides along a wall that it drives into, or stops there."""

    def __post_init__(self) -> None:
        require(self.max_steps > 0, f"max_steps must be positive, not {self.max_steps}")


@dataclass(frozen=True)
class ErrandResult(EpisodeResult):
    """`distance_to_goal` is the item's, in a straight line. Paths are the base's. `collisions` are failed actions."""

    picked_up: bool = False
    disturbed: bool = False


class Errand:
    """Everything here is privileged. `senses.py` takes from it what the agent may know."""

    def __init__(self, sim: Simulator, episode: Episode, rules: Rules) -> None:
        self.sim, self.episode, self.rules = sim, episode, rules
        items, self.laid_out = items_of(episode), ABSENT.copy()
        self.laid_out[list(items)] = list(items.values())
        self.item, self.items, self.goal = next(iter(items)), list(items), np.array(episode.goal_position)
        self.world = World(scene_of(sim), self.laid_out)
        start = sim.navmesh.snap(episode.start_position)
        require(
            math.dist(start, episode.start_position) < OFF_NAVMESH_LIMIT and all(map(self.world.fits, items)),
            f"{episode} starts off the floor of {sim.path}, or with an item inside something: check that it was made "
            "for this scene",
        )
        self.posture = at_rest(start, episode.start_yaw)
        self.steps, self.failures, self.path_length = 0, 0, 0.0
        self.action, self.failed, self.contacts = ArmAction.DONE, False, Contacts()
        """Of the last step."""
        self.stopped = self.disturbed = self._is_leant_on = False

    @property
    def done(self) -> bool:
        return self.stopped or self.steps >= self.rules.max_steps

    @property
    def item_position(self) -> np.ndarray:
        return self.world.poses[self.item, :3]

    @property
    def item_start(self) -> np.ndarray:
        return self.laid_out[self.item, :3]

    @property
    def is_delivered(self) -> bool:
        return bool(self.world.grip and np.abs(self.item_position - self.goal).max() <= TOLERANCE)

    def after(self, posture: np.ndarray, action: int) -> np.ndarray:
        """The posture that an action asks for. Only the floor is heeded."""
        if action != ArmAction.FORWARD:
            return posture + MOVES[action]
        target = posture[BASE] + from_plane(STRIDE * np.exp(1j * posture[YAW]))
        return np.concatenate([self.sim.navmesh.try_step(posture[BASE], target, self.rules.sliding), posture[YAW:]])

    def step(self, action: int) -> None:
        """An action fails, and changes nothing, if it is beyond the joints or something stops the arm."""
        require(not self.done, f"{self.episode} has ended")
        require(
            action in range(len(ArmAction)), f"an action is a number from 0 to {len(ArmAction) - 1}, not {action!r}"
        )
        self.action, self.contacts = ArmAction(action), Contacts()
        self.stopped, self.steps = action == ArmAction.DONE, self.steps + 1
        self.failed = not (self.stopped or (self._pick_up() if action == ArmAction.PICK_UP else self._move(action)))
        self.failures += self.failed

    def result(self) -> ErrandResult:
        episode, success = self.episode, self.stopped and self.is_delivered
        shortest, left = episode.geodesic_distance or 0.0, math.dist(self.item_position, self.goal)
        thrift = efficiency(shortest, self.path_length)
        failure = (
            "ended too soon" if self.stopped else "never delivered it" if self.world.grip else "never picked it up"
        )
        return ErrandResult(
            episode.id,
            episode.scene,
            episode.difficulty,
            success=float(success),
            spl=success * thrift,
            soft_spl=progress(math.dist(self.item_start, self.goal), left) * thrift,
            distance_to_goal=left,
            distance_to_success=float(np.linalg.norm((np.abs(self.item_position - self.goal) - TOLERANCE).clip(0))),
            shortest_distance=shortest,
            path_length=self.path_length,
            steps=self.steps,
            collisions=self.failures,
            failure=None if success else failure,
            picked_up=bool(self.world.grip),
            disturbed=self.disturbed,
        )

    def _pick_up(self) -> bool:
        world, item, hand = self.world, self.item, hand_of(self.posture)
        rotation = world.solids(self.posture).rotations[ARM_PARTS + item]
        gaps = np.abs((hand - self.item_position) @ rotation) - HALVES[item]
        if world.grip or np.linalg.norm(gaps.clip(0)) > GRASP or not world.is_open(hand, self.item_position):
            return False
        world.grip = Grip.of(item, world.poses[item], self.posture)
        self._is_leant_on = bool(world.contacts(self.posture[None]).items)
        return True

    def _move(self, action: int) -> bool:
        wanted = self.after(self.posture, action)
        if not is_possible(wanted) or np.abs(wanted - self.posture).max() < 1e-3:
            return False
        postures = between(self.posture, wanted)
        self.contacts = self.world.contacts(postures[1:])
        if self.contacts.furniture:
            self.contacts.items.clear()
            return False
        if self.contacts.items or self._is_leant_on:
            if not self.world.push(postures):
                return False
            self._is_leant_on = bool(self.world.contacts(wanted[None]).items)
            shifts = np.linalg.norm((self.world.poses - self.laid_out)[:, :3], axis=1)
            self.disturbed |= bool(np.delete(shifts, self.item).max() > DISTURBANCE)
        self.world.carry(wanted)
        self.path_length += math.dist(self.posture[BASE], wanted[BASE])
        self.posture = wanted
        return True
