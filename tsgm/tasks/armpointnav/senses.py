"""What the agent is given: the panorama with the arm and the items drawn in, and ManipulaTHOR's readings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.poses import quaternion_from_yaw
from tsgm.houses.model import Model
from tsgm.houses.style import Paint
from tsgm.sim.addresses import Placed
from tsgm.sim.embedded.render import render
from tsgm.sim.embedded.scene import Scene, pack_scene
from tsgm.sim.mesh import Part
from tsgm.tasks.armpointnav.arm import BASE, LIFT, RIG, WRIST, YAW, hand_of, offset_between
from tsgm.tasks.armpointnav.errand import Errand
from tsgm.tasks.armpointnav.items import KINDS
from tsgm.tasks.armpointnav.physics import TUBES, World

COLOURS = np.array([*[(0.6, 0.62, 0.66)] * TUBES, (1.0, 0.5, 0.1), *(colour for _, colour in KINDS.values())])
"""Of each of the `Solids`."""
LIGHT = np.array([0.1, 0.25, 0.05])
APART = 50
"""Metres between the rows' solids, one above another in one tree. No camera looks that steeply."""


@dataclass
class Senses(Batch):
    """Offsets are (B, 3) metres ahead of the base, to its left and up."""

    rgb: Tensor
    """(B, rows, columns, 3) uint8, through `arm.RIG`."""
    depth: Tensor
    """(B, rows, columns) metres along each camera's axis."""
    to_item: Tensor
    """From the hand."""
    to_goal: Tensor
    """From the item."""
    wrist: Tensor
    """From the shoulder."""
    lift: Tensor
    """(B,) the shoulder's height."""
    holding: Tensor
    previous_action: Tensor
    """DONE on an episode's first step."""
    failed: Tensor
    """Whether that action did."""


def sense(errands: Sequence[Errand]) -> Senses:
    postures = np.array([errand.posture for errand in errands])
    rgb, depth = photograph([errand.world for errand in errands], postures)
    to_item, to_goal = [], []
    for errand, hand in zip(errands, hand_of(postures), strict=True):
        to_item.append(offset_between(hand, errand.item_position, errand.posture[YAW]))
        to_goal.append(offset_between(errand.item_position, errand.goal, errand.posture[YAW]))
    metres = (
        torch.tensor(np.array(one, np.float32)) for one in (to_item, to_goal, postures[:, WRIST], postures[:, LIFT])
    )
    flags = zip(*((bool(errand.world.grip), int(errand.action), errand.failed) for errand in errands), strict=True)
    return Senses(torch.from_numpy(rgb), torch.from_numpy(depth), *metres, *map(torch.tensor, flags))


def photograph(worlds: Sequence[World], postures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colour and depth: of each house, and then of what moves wherever that is nearer."""
    poses = np.hstack([postures[:, BASE], quaternion_from_yaw(postures[:, YAW])], dtype=np.float32)
    rgb, depth, _ = render([Placed(world.scene) for world in worlds], poses, RIG)
    poses[:, :3] = np.arange(len(worlds))[:, None] * (0, APART, 0)
    front, nearness, _ = render([Placed(_moving(worlds, postures, poses[:, :3]))] * len(worlds), poses, RIG)
    shows = np.nonzero((nearness > 0) & ((nearness < depth) | (depth == 0)))
    rgb[shows], depth[shows] = front[shows], nearness[shows]
    return rgb, depth


def _moving(worlds: Sequence[World], postures: np.ndarray, origins: np.ndarray) -> Scene:
    """Every row's solids, shifted so that its base is at its origin."""
    solids = [world.solids(posture) for world, posture in zip(worlds, postures, strict=True)]
    middles, rotations, halves = map(np.array, zip(*solids, strict=True))
    middles -= postures[:, None, BASE]
    shown = np.abs(middles[..., 1]) < APART / 4
    middles, rotations, halves = (middles + origins[:, None])[shown], rotations[shown].transpose(0, 2, 1), halves[shown]
    vertices = middles[:, None] + (_CUBE.vertices * halves[:, None]) @ rotations
    colours = COLOURS[shown.nonzero()[1], None] * (0.75 + _CUBE.normals @ rotations @ LIGHT)[..., None]
    faces = _CUBE.faces + len(_CUBE.vertices) * np.arange(len(vertices))[:, None, None]
    return pack_scene([Part("moving", *(one.reshape(-1, 3) for one in (vertices, faces, colours)))])


def _cube() -> Model:
    cube = Model("cube")
    cube.box(Paint((1, 1, 1)), (-1, 1), (-1, 1), (-1, 1))
    return cube


_CUBE = _cube().surfaces[0]
