"""The surroundings for scene graphs, with items that move and an arm that touches and holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tsgm.sim.objects import SceneObject
from tsgm.tasks.armpointnav.arm import BASE, BODY, RIG, YAW
from tsgm.tasks.armpointnav.errand import Errand
from tsgm.tasks.armpointnav.items import KINDS
from tsgm.tasks.armpointnav.physics import ARM_PARTS
from tsgm.tasks.surroundings import Contents, Surroundings, Watcher


class Onlooker:
    """The items take the first of each row's slots for objects. An absent one lies far out of sight."""

    def __init__(self, size: int) -> None:
        self._watcher = Watcher(size, RIG, BODY, torch.device("cpu"))
        self._slots: list[dict[int, int]] = [{}] * size
        """Of each row's furniture, by id."""

    def begin(self, row: int, errand: Errand) -> None:
        rooms, furniture = errand.sim.rooms, [one for one in errand.sim.objects if one.box is not None]
        items = [SceneObject(0, kind, box) for kind, box in zip(KINDS, _boxes(errand), strict=True)]
        self._watcher.put([row], [rooms], Contents.of(rooms, items + furniture))
        self._slots[row] = {one.id: slot for slot, one in enumerate(furniture, 1 + len(rooms) + len(items))}

    def look(self, errands: Sequence[Errand], depth: Tensor) -> Surroundings:
        contents = self._watcher.contents
        boxes, (touched, held) = contents.boxes.numpy().copy(), np.zeros((2, *contents.kinds.shape), bool)
        for row, (errand, slots) in enumerate(zip(errands, self._slots, strict=True)):
            first, contacts = 1 + len(errand.sim.rooms), errand.contacts
            boxes[row, first : first + len(KINDS)] = _boxes(errand)
            touched[row, [first + item for item in contacts.items]] = True
            touched[row, [slots[one] for one in contacts.furniture & slots.keys()]] = True
            held[row, first + errand.item] = bool(errand.world.grip)
        self._watcher.contents = replace(contents, boxes=torch.from_numpy(boxes))
        postures = torch.from_numpy(np.array([errand.posture for errand in errands]))
        arm = torch.from_numpy(touched), torch.from_numpy(held)
        return self._watcher.look(postures[:, BASE], postures[:, YAW], torch.zeros(len(errands)), depth, arm)


def _boxes(errand: Errand) -> np.ndarray:
    """(KINDS, 2, 3) world-aligned."""
    middles, rotations, halves = (one[ARM_PARTS:] for one in errand.world.solids(errand.posture))
    reach = np.einsum("kij,kj->ki", np.abs(rotations), halves)
    return np.stack([middles - reach, middles + reach], 1)
