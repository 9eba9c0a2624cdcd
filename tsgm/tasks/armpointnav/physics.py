"""The arm's contacts and the items' motion, by MuJoCo.

Nothing is kept in MuJoCo between calls. Each lends it the house's triangles that lie near what moves, so one small
model serves every scene, and the arm meets exactly what is drawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import mujoco
import numpy as np

from tsgm.core.errors import TsgmError
from tsgm.sim.embedded.scene import Scene
from tsgm.sim.embedded.simulator import EmbeddedSimulator
from tsgm.sim.simulator import Simulator
from tsgm.tasks.armpointnav.arm import AHEAD, ASIDE, TUCKED, UP, WRIST, YAW, hand_of, shoulder_of
from tsgm.tasks.armpointnav.items import ABSENT, HALVES, RADII, Grip
from tsgm.tasks.armpointnav.nearby import triangles_in

TUBES, TUBE_LENGTH, TUBE, HAND = 4, 0.2, 0.018, 0.022
"""The last two are half widths, in metres."""
JOINTS, ARM_PARTS = 5 + TUBES - 1, TUBES + 1
SKIN, GRAZE = 0.001, 0.004
"""Metres: half a triangle's thickness, and the overlap that is not yet a collision."""
TICK, TICKS, LONGEST_FALL = 0.004, 12, 30
"""Seconds of one step; the steps of a round, in which the hand moves half a nudge; and the most rounds to settle."""
JAM = 0.006
"""Metres by which the arm sinks into an item only if that cannot give way."""
STILL = 0.01
"""Metres or radians a second."""
STIFF, FRICTION = (2.5 * TICK, 1), (0.6, 0.005, 0.0001)
"""MuJoCo's `solref` and `friction`, of every contact."""
UNSTOPPABLE = 1e6
"""Inertia that is added to what the motors drive, which makes its own and its load's negligible."""


@dataclass
class Contacts:
    """Of the arm and of what it holds."""

    furniture: set[int] = field(default_factory=set)
    """What they have met of the house, by the ids of `Views.instances`."""
    items: set[int] = field(default_factory=set)
    """And of the loose things."""


class Solids(NamedTuple):
    """The boxes of the arm's parts and then of the items, in the scene's frame."""

    middles: np.ndarray
    rotations: np.ndarray
    """(N, 3, 3)."""
    halves: np.ndarray


@dataclass
class World:
    """A house, with (KINDS, 7) poses of the items in it."""

    scene: Scene
    poses: np.ndarray
    grip: Grip | None = None

    def contacts(self, postures: np.ndarray) -> Contacts:
        """What those (N, 8) postures would meet, up to the first that meets the house. Nothing moves."""
        joints, poses = _joints(postures), self._poses_along(postures)
        shoulders, hands = shoulder_of(postures), hand_of(postures)
        boxes = np.stack([np.minimum(shoulders - TUCKED, hands), np.maximum(shoulders + TUCKED, hands)], 1)
        boxes += [[-2 * HAND], [2 * HAND]]
        found, driven = Contacts(), self._driven
        if self.grip:
            boxes = np.concatenate([boxes, _about(poses[:, self.grip.item, :3], RADII[self.grip.item])])
        model, data, slots = self._lend(boxes)
        for positions in np.hstack([joints, poses.reshape(len(joints), -1)]):
            data.qpos = positions
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if not data.ncon:
                continue
            found.items.update(item for item, _ in self._knocks(data))
            met = data.contact
            for (one, _), (_, triangle), gap in zip(met.geom.tolist(), met.elem.tolist(), met.dist, strict=True):
                if triangle >= 0 and one in driven and gap < -GRAZE:
                    found.furniture.add(int(self.scene.surfaces["instance"][slots[triangle]]))
            if found.furniture:
                break
        return found

    def is_free(self, postures: np.ndarray) -> bool:
        return self.contacts(postures) == Contacts()

    def fits(self, item: int) -> bool:
        """Whether that item is clear of the house and of the others."""
        model, data, _ = self._lend(_about(self.poses[None, item, :3], RADII[item]))
        data.qpos = np.concatenate([[0, -1000, 0], np.zeros(JOINTS - 3), self.poses.ravel()])
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        return not ((data.contact.geom == ARM_PARTS + item).any(1) & (data.contact.dist < -SKIN)).any()

    def carry(self, posture: np.ndarray) -> None:
        """Bring what is held to where that posture has it."""
        self.poses = self._poses_along(posture[None])[0]

    def push(self, postures: np.ndarray) -> bool:
        """Drive the arm through those postures, and let whatever it has knocked come to rest.

        If an item jams it, nothing changes and this gives False.
        """
        postures = np.concatenate([postures, np.repeat(postures[-1:], LONGEST_FALL, 0)])
        joints, carried = _joints(postures), self._poses_along(postures)
        is_loose = (self.poses != ABSENT).any(1)
        if self.grip:
            is_loose[self.grip.item] = False
        poses, speeds, seconds = self.poses, np.zeros((len(self.poses), 6)), TICK * TICKS
        for now, then in pairwise(range(len(postures))):
            poses = np.where(is_loose[:, None], poses, carried[now])
            speeds[~is_loose, :3] = (carried[then] - carried[now])[~is_loose, :3] / seconds
            scope = RADII + 0.05 + seconds * np.linalg.norm(speeds[:, :3], axis=1)
            model, data, _ = self._lend(_about(poses[is_loose, :3], scope[is_loose, None]))
            model.dof_armature[JOINTS:] = np.repeat(UNSTOPPABLE * ~is_loose, 6)
            data.qpos = np.concatenate([joints[now], poses.ravel()])
            data.qvel = np.concatenate([(joints[then] - joints[now]) / seconds, speeds.ravel()])
            data.qacc_warmstart = 0
            is_driven = now < len(postures) - LONGEST_FALL
            for _ in range(TICKS):
                mujoco.mj_step(model, data)
                if is_driven and any(gap < -JAM for _, gap in self._knocks(data)):
                    return False
            poses, speeds = data.qpos[JOINTS:].reshape(-1, 7).copy(), data.qvel[JOINTS:].reshape(-1, 6).copy()
            if not is_driven and np.abs(speeds[is_loose]).max(initial=0) < STILL:
                break
        self.poses = np.where(is_loose[:, None], poses, carried[-1])
        return True

    def is_open(self, start: np.ndarray, end: np.ndarray) -> bool:
        """Whether no part of the house lies between two points."""
        corners = triangles_in(self.scene.nodes, self.scene.leaves, np.sort([[start, end]], 1))[1] - start
        sides = np.cross(corners, np.roll(corners, 1, 1))
        turns, volumes = sides @ (end - start), (sides[:, 0] * corners[:, 1]).sum(1)
        is_ahead = (turns * np.sign(volumes)[:, None] >= 0).all(1)
        return not (is_ahead & (np.abs(volumes) < np.abs(turns.sum(1)))).any()

    def solids(self, posture: np.ndarray) -> Solids:
        model, data, _ = _model(1)
        data.qpos = np.concatenate([_joints(posture[None])[0], self.poses.ravel()])
        mujoco.mj_kinematics(model, data)
        return Solids(data.geom_xpos.copy(), data.geom_xmat.reshape(-1, 3, 3).copy(), model.geom_size)

    @property
    def _driven(self) -> set[int]:
        """The numbers of the arm's solids, and of the one that it holds."""
        return {*range(ARM_PARTS), *([ARM_PARTS + self.grip.item] if self.grip else ())}

    def _knocks(self, data: Any) -> Iterator[tuple[int, float]]:
        """The item and the gap, of each contact between what is driven and what is loose."""
        driven = self._driven
        for (one, other), gap in zip(data.contact.geom.tolist(), data.contact.dist.tolist(), strict=True):
            if other >= 0 and (one in driven) != (other in driven):
                yield (other if one in driven else one) - ARM_PARTS, gap

    def _poses_along(self, postures: np.ndarray) -> np.ndarray:
        poses = np.repeat(self.poses[None], len(postures), 0)
        if self.grip:
            poses[:, self.grip.item] = self.grip.poses(postures)
        return poses

    def _lend(self, boxes: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """A model and its data that hold the triangles in those boxes, and the slots of these."""
        slots, corners = triangles_in(self.scene.nodes, self.scene.leaves, boxes)
        model, data, spare = _model(4 ** -(-len(slots).bit_length() // 2))
        model.flex_vert = np.concatenate([corners.reshape(-1, 3), spare[3 * len(slots) :]])
        mujoco.mj_kinematics(model, data)
        mujoco.mj_flex(model, data)
        return model, data, slots


def scene_of(sim: Simulator) -> Scene:
    if not isinstance(sim, EmbeddedSimulator):
        raise TsgmError("the arm works only in the embedded simulator: leave out simulator.backend")
    return sim.scene


def _about(middles: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    return np.stack([middles - radii, middles + radii], 1)


def _joints(postures: np.ndarray) -> np.ndarray:
    """(N, JOINTS): the shoulder's place, the swivel, the pitch, and how far each tube is out of the one before."""
    joints, lengths = np.empty((len(postures), JOINTS)), np.linalg.norm(postures[:, WRIST], axis=1)
    joints[:, :3] = shoulder_of(postures)
    joints[:, 3] = postures[:, YAW] + np.arctan2(postures[:, ASIDE], postures[:, AHEAD])
    joints[:, 4] = np.arcsin(postures[:, UP] / lengths)
    joints[:, 5:] = (lengths[:, None] - TUCKED) / (TUBES - 1)
    return joints


@cache
def _model(triangles: int) -> tuple[Any, Any, np.ndarray]:
    """With room for that many. Also its data, and corners far away for the triangles that are not in use."""
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity, spec.memory = TICK, (0, -9.81, 0), 1 << 26
    spec.default.geom.solref = STIFF
    slide, hinge, box = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtGeom.mjGEOM_BOX
    shoulder: list[Any] = [*((slide, axis) for axis in np.eye(3)), (hinge, (0, 1, 0)), (hinge, (1, 0, 0))]
    body, of_arm = spec.worldbody, {"type": box, "contype": 1, "conaffinity": 0}
    for joints in [shoulder] + [[(slide, (0, 0, -1))]] * (TUBES - 1):
        body = body.add_body()
        for kind, axis in joints:
            body.add_joint(type=kind, axis=axis, armature=UNSTOPPABLE)
        body.add_geom(size=(TUBE, TUBE, TUBE_LENGTH / 2), pos=(0, 0, TUBE_LENGTH / 2 - TUCKED), **of_arm)
    body.add_geom(size=(HAND,) * 3, pos=(0, 0, -TUCKED), **of_arm)
    for halves in HALVES:
        body = spec.worldbody.add_body()
        body.add_freejoint()
        body.simple = False  # Or MuJoCo would not heed the inertia that `push` adds.
        body.add_geom(type=box, size=halves, density=500, friction=FRICTION)
    spare = (np.eye(3) + (0, -2000, 0) + np.arange(triangles)[:, None, None] * (2, 0, 0)).reshape(-1, 3)
    spec.add_flex(
        name="house",
        dim=2,
        radius=SKIN,
        solref=STIFF,
        friction=FRICTION,
        selfcollide=mujoco.mjtFlexSelf.mjFLEXSELF_NONE,
        vertbody=["world"],
        vert=spare.ravel(),
        elem=range(len(spare)),
    )
    model = spec.compile()
    return model, mujoco.MjData(model), spare
