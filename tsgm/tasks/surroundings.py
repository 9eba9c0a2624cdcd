"""The truth about the rooms and objects around each row of a batch, and about which of them it has come across."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch, padded
from tsgm.core.categories import CATEGORIES, category_number
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.rig import Body, Rig
from tsgm.sim.objects import Room, SceneObject, rooms_at
from tsgm.sim.simulator import Simulator

ROOMS = ("bathroom", "bedroom", "closet", "dining_room", "hall", "kitchen", "laundry", "living_room", "office")
KINDS = ("unused", "agent", "room", *ROOMS, "object", *CATEGORIES)
"""`room` and `object` stand for all that have no name here."""
AGENT, OBJECT = KINDS.index("agent"), KINDS.index("object")
_OTHER_NAMES = {"hallway": "hall", "laundryroom/mudroom": "laundry", "familyroom/lounge": "living_room"}

SIGHT, LEAST_PIXELS = 4.0, 4
"""An object is seen once that many pixels within that many metres show a point of its box."""
SKIN = 0.02
"""Metres by which such a point may lie outside."""
TOUCH, CLIMB = 0.05, 0.1
"""Metres from the body within which an object touches it, unless it is lower than the second."""
STOREY = 2.4
"""Metres above a room's floor up to which an object is in it."""


@dataclass
class Contents(Batch):
    """(B, K) slots: the agent's, then the rooms', then the objects'. Positions are metres in the scene's frame."""

    kinds: Tensor
    """Indices into KINDS."""
    boxes: Tensor
    """(B, K, 2, 3) the lowest and the highest corner. The agent's is not used."""
    homes: Tensor
    """The slot of the room that each object is in; 0 for none."""

    @classmethod
    def of(cls, rooms: Sequence[Room], objects: Sequence[SceneObject]) -> "Contents":
        """A batch of one. Objects without a box are left out."""
        objects = [one for one in objects if one.box is not None]
        boxes = np.array([one.box for one in objects]).reshape(-1, 2, 3)
        homes = 1 + rooms_at(rooms, boxes.mean(1), STOREY)
        kinds = [AGENT, *map(_kind_of, rooms), *(OBJECT + 1 + category_number(one.category) for one in objects)]
        floors = [np.insert([one.polygon.min(0), one.polygon.max(0)], 1, one.floor_y, 1) for one in rooms]
        boxes = np.array([np.zeros((2, 3)), *floors, *boxes], np.float32)
        return cls(*(torch.tensor(np.array([one])) for one in (kinds, boxes, np.pad(homes, (1 + len(rooms), 0)))))


@dataclass
class Surroundings(Batch):
    """At one step. The flags are (B, K) bool, one for each slot of the contents."""

    contents: Contents
    position: Tensor
    """(B, 3) the agent's."""
    yaw: Tensor
    room: Tensor
    """(B,) the slot of the agent's; 0 for none."""
    seen: Tensor
    touched: Tensor
    held: Tensor
    known: Tensor
    """It has been present at some step of the episode."""

    @property
    def present(self) -> Tensor:
        """The agent, its room, and what it now sees, touches or holds."""
        slots = torch.arange(self.seen.shape[1], device=self.seen.device)
        return self.seen | self.touched | self.held | (slots == 0) | (slots == self.room[:, None])

    def by_category(self, flags: Tensor) -> Tensor:
        """(B, CATEGORIES): whether any object of each has its flag set."""
        found = flags.new_zeros(len(flags), len(KINDS)).scatter_(1, self.contents.kinds * flags, True)
        return found[:, OBJECT + 1 :]


class Watcher:
    """Follows each row through its episode. It needs only depth and boxes, so it serves any backend."""

    def __init__(self, size: int, rig: Rig, body: Body, device: torch.device) -> None:
        self.body, self.elevation, self.device = body, rig.elevation, device
        rays = rig.column_stretch() * np.exp(1j * rig.column_bearings())
        self._rays, self._slopes = (torch.tensor(one, device=device) for one in (rays, rig.row_slopes()))
        self.contents = Contents.of([], []).select([0] * size).map(lambda tensor: tensor.to(device))
        self._known = torch.zeros(size, 1, dtype=torch.bool, device=device)
        self._rooms: list[Sequence[Room]] = [()] * size
        self._listed: WeakKeyDictionary[Simulator, Contents] = WeakKeyDictionary()

    def begin(self, rows: list[int], sims: Sequence[Simulator]) -> None:
        for sim in sims:
            if sim not in self._listed:
                self._listed[sim] = Contents.of(sim.rooms, sim.objects)
        self.put(rows, [sim.rooms for sim in sims], Contents.joined([self._listed[sim] for sim in sims]))

    def put(self, rows: list[int], rooms: Sequence[Sequence[Room]], contents: Contents) -> None:
        """Begin those rows' episodes, for a task that adds objects of its own."""
        for row, own in zip(rows, rooms, strict=True):
            self._rooms[row] = own
        index = torch.tensor(rows, device=self.device)
        self.contents = self.contents.put(index, contents.map(lambda tensor: tensor.to(self.device)))
        self._known = padded(self._known, self.contents.kinds.shape[1]).index_fill(0, index, False)

    def look(
        self, position: Tensor, yaw: Tensor, rise: Tensor, depth: Tensor, hands: tuple[Tensor, Tensor] | None = None
    ) -> Surroundings:
        """From (B, 3) and (B,) poses, with cameras `rise` (B,) metres higher than the rig's, which gave `depth`.

        `hands` flags what else the agent touches, and what it holds.
        """
        contents, position, yaw = self.contents, position.float(), yaw.float()
        places = zip(self._rooms, position.cpu().numpy(), strict=True)
        room = torch.tensor([1 + rooms_at(rooms, place[None])[0] for rooms, place in places], device=self.device)
        seen, touched, held = torch.zeros(3, *contents.kinds.shape, dtype=torch.bool, device=self.device)
        cameras = position[:, 1] + self.elevation + rise, self._rays, self._slopes, depth
        agent = position, yaw, float(self.body.radius), float(self.body.height)
        launch(_look, seen.numel(), contents.kinds, contents.boxes, *agent, *cameras, seen, touched)
        touched, held = (touched | hands[0] | hands[1], hands[1]) if hands else (touched, held)
        now = Surroundings(contents, position, yaw, room, seen, touched, held, self._known)
        self._known = self._known | now.present
        return replace(now, known=self._known)


def _kind_of(room: Room) -> int:
    name = "_".join(room.name.lower().split())
    name = _OTHER_NAMES.get(name, name)
    return KINDS.index(name if name in ROOMS else "room")


@kernel
def _look(
    worker: int,
    workers: int,
    kinds: np.ndarray,
    boxes: np.ndarray,
    position: np.ndarray,
    yaw: np.ndarray,
    radius: float,
    height: float,
    eye_level: np.ndarray,
    rays: np.ndarray,
    slopes: np.ndarray,
    depth: np.ndarray,
    seen: np.ndarray,
    touched: np.ndarray,
) -> None:
    for item in range(worker, kinds.size, workers):
        row, slot = divmod(item, kinds.shape[1])
        box, x, y, z = boxes[row, slot], position[row, 0], position[row, 1], position[row, 2]
        gap = math.hypot(max(box[0, 0] - x, x - box[1, 0], 0.0), max(box[0, 2] - z, z - box[1, 2], 0.0))
        if kinds[row, slot] < OBJECT or gap > SIGHT:
            continue
        touched[row, slot] = gap < radius + TOUCH and box[0, 1] < y + height and box[1, 1] > y + CLIMB
        low = box[0, 1] + min(SKIN, (box[1, 1] - box[0, 1]) / 2) - eye_level[row]  # Not the floor beneath it.
        high, heading = box[1, 1] + SKIN - eye_level[row], complex(math.cos(yaw[row]), math.sin(yaw[row]))
        pixels = 0
        for column in range(len(rays)):
            ray = heading * rays[column]
            near_x, far_x = _crossing(box[0, 0] - x, box[1, 0] - x, -ray.imag)
            near_z, far_z = _crossing(box[0, 2] - z, box[1, 2] - z, -ray.real)
            near, far = max(near_x, near_z, 1e-3), min(far_x, far_z, SIGHT)
            for line in range(len(slopes) if near < far else 0):
                metres = depth[row, line, column]
                pixels += near < metres < far and low < metres * slopes[line] < high
            if pixels >= LEAST_PIXELS:
                seen[row, slot] = True
                break


@device
def _crossing(low: float, high: float, pace: float) -> tuple[float, float]:
    """The depths between which a ray that gains `pace` along an axis is between `low` and `high` on it."""
    one, other = (low - SKIN) / pace, (high + SKIN) / pace
    return min(one, other), max(one, other)
