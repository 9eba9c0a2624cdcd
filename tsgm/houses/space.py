"""A room being furnished: what stands where, and whether one can still walk through it."""

from cmath import rect
from collections.abc import Iterator
from dataclasses import dataclass
from math import tau

import numpy as np
import shapely
from shapely import Polygon

from tsgm.houses.model import Model, Pose, Span, about
from tsgm.houses.plan import edges
from tsgm.houses.style import Style

CLEARANCE = 0.34
"""Half the narrowest passage, in metres: the body's radius, plus what a navmesh's cells and simplified edges lose."""
_HEADROOM = 1.5
_LARGEST_POCKET = 0.35
"""Square metres of walkable floor that one piece of furniture may cut off."""


@dataclass(frozen=True, eq=False)
class Placed:
    model: Model
    pose: Pose


@dataclass(frozen=True)
class Wall:
    pose: Pose
    """Its left end, facing the room."""
    length: float


def rectangle(pose: Pose, x: Span, z: Span, grown: float = 0.0) -> Polygon:
    left, right, back, front = x[0] - grown, x[1] + grown, z[0] - grown, z[1] + grown
    corners = np.array([complex(left, back), complex(right, back), complex(right, front), complex(left, front)])
    return shapely.polygons((pose.at + pose.direction * corners).view(float).reshape(4, 2))


class Space:
    """Heights are measured from the room's own floor. Every way of placing a model gives None if it does not fit."""

    def __init__(self, style: Style, floor: Polygon, height: float) -> None:
        self.style, self.floor, self.height = style, floor, height
        self.walls = [Wall(Pose(a, (b - a) / abs(b - a)), abs(b - a)) for a, b in edges(floor)]
        self.placed: list[Placed] = []
        self.shadows: list[Polygon] = []
        """The floor under each thing that stands on it."""
        self._walkable = floor.buffer(-CLEARANCE, join_style="mitre")
        self._least_walkable = min(0.15 * self._walkable.area, 6.0)
        self._entrances: list[shapely.Point] = []
        self._taken: list[tuple[Polygon, Span, Placed | None]] = []
        shapely.prepare(floor)

    def add_entrance(self, pose: Pose, width: float) -> None:
        """Keep a doorway clear, and within reach of the others. `pose` is its middle, on the face of the wall."""
        point = pose.moved(z=CLEARANCE + 0.05).at
        self._entrances.append(shapely.Point(point.real, point.imag))
        self.reserve(rectangle(pose, about(width - 0.01), (0, 0.65)), (0, 2.2))
        self.reserve(rectangle(pose, about(width + 0.16), (0, 0.025)), (0, 2.25))

    def reserve(self, area: Polygon, heights: Span) -> None:
        self._taken.append((area, heights, None))

    def wall_off(self, area: Polygon) -> None:
        self.reserve(area, (0, self.height))
        self._walkable = self._walkable.difference(area.buffer(CLEARANCE, join_style="mitre"))

    def fix(self, model: Model, pose: Pose) -> Placed:
        """Place without asking whether it fits."""
        self.placed.append(Placed(model, pose))
        return self.placed[-1]

    def impose(self, model: Model, pose: Pose) -> None:
        """Place without asking whether it fits, and keep later things out of its way."""
        x, y, z = self.fix(model, pose).model.bounds
        self.reserve(rectangle(pose, x, z), (pose.y + y[0], pose.y + y[1]))
        if pose.y < 0.1:
            self.shadows.append(rectangle(pose, x, z))
            self._walkable = self._walkable.difference(rectangle(pose, x, z, grown=CLEARANCE))

    def put(self, model: Model, pose: Pose, access: float = 0.0, touching: Placed | None = None) -> Placed | None:
        """Place it if it fits with `access` metres free in front. It may overlap `touching`."""
        x, y, z = model.bounds
        bottom, top = pose.y + y[0], pose.y + y[1]
        needed = rectangle(pose, x, (z[0], z[1] + access), grown=-0.002)
        if top > self.height or not self.floor.contains(needed):
            return None
        area = rectangle(pose, x, z, grown=-0.002) if access else needed
        level = [taken for taken in self._taken if taken[1][0] < top and bottom < taken[1][1] - 1e-6]
        # The space in front may be shared with a doorway or other such space, but not with furniture.
        obstacles = [shape for shape, _, owner in level if owner is not touching or owner is None]
        mine = [needed if owner else area for _, _, owner in level if owner is not touching or owner is None]
        if obstacles and shapely.intersects(obstacles, mine).any():
            return None
        if bottom < _HEADROOM and not self._walk_around(rectangle(pose, x, z, grown=CLEARANCE)):
            return None
        placed = self.fix(model, pose)
        self._taken.append((area, (bottom, top), placed))
        if access:
            self.reserve(rectangle(pose, x, (z[1], z[1] + access), grown=-0.01), (0, min(top, 1.0)))
        if bottom < 0.1:
            self.shadows.append(area)
        return placed

    def against_wall(
        self, model: Model, access: float = 0.0, y: float = 0.0, corner: float = 0.4, tries: int = 10
    ) -> Placed | None:
        """Back to a wall, `y` above the floor; `corner` is the chance of trying the end of the wall."""
        poses = self._along_walls(model.width, y, corner, tries)
        return next(filter(None, (self.put(model, pose, access) for pose in poses)), None)

    def in_the_open(self, model: Model, margin: float = 0.0, askew: float = 0.2) -> Placed | None:
        """Tries to keep `margin` metres from other things all round; `askew` is the chance of an odd angle."""
        x, _, z = model.bounds
        left, back, right, front = self.floor.bounds
        for attempt in range(20):
            turn = rect(1, self.style.between(0, tau)) if self.style.chance(askew) else self.style.pick((1, 1j, -1))
            centre = complex(self.style.between(left + 0.4, right - 0.4), self.style.between(back + 0.4, front - 0.4))
            pose = Pose(centre, turn).moved(z=-(z[0] + z[1]) / 2)
            around = rectangle(pose, x, z, grown=margin * (1 - attempt / 25))
            roomy = self.floor.contains(around) and not (self.shadows and around.intersects(self.shadows).any())
            if roomy and (placed := self.put(model, pose)):
                return placed
        return None

    def beside(self, model: Model, neighbour: Placed, side: int, gap: float = 0.01) -> Placed | None:
        return self.put(model, neighbour.pose.moved(x=side * ((neighbour.model.width + model.width) / 2 + gap)))

    def on_top(self, model: Model, support: Placed, centred: bool = False) -> Placed | None:
        slack_x, slack_z = support.model.width - model.width, support.model.depth - model.depth
        if support.model.top is None or min(slack_x, slack_z) < 0:
            return None
        x = 0 if centred else slack_x * self.style.between(-0.35, 0.35)
        pose = support.pose.moved(x, slack_z * self.style.between(0.25, 0.6), y=support.model.top)
        return self.put(model, pose, touching=support)

    def lay(self, rug: Model, pose: Pose) -> None:
        """Rugs go under furniture, but not over each other or the stairwell."""
        area = rectangle(pose, rug.bounds[0], rug.bounds[2])
        others = [shape for shape, heights, _ in self._taken if heights in ((-1, 0), (0, self.height))]
        if self.floor.contains(area) and not any(area.intersects(other) for other in others):
            self.fix(rug, pose)
            self.reserve(area, (-1, 0))

    def _along_walls(self, width: float, y: float, corner: float, tries: int) -> Iterator[Pose]:
        walls = [wall for wall in self.walls if wall.length > width + 0.06]
        for _ in range(tries if walls else 0):
            wall = self.style.pick(walls)
            share = self.style.pick((0, 1)) if self.style.chance(corner) else self.style.between(0.05, 0.95)
            yield wall.pose.moved(0.03 + width / 2 + share * (wall.length - width - 0.06), 0.005 if y else 0.03, y=y)

    def _walk_around(self, obstacle: Polygon) -> bool:
        """Take `obstacle` out of the walkable floor, unless that parts the entrances or cuts off much of the room."""
        remaining = self._walkable.difference(obstacle)
        if remaining.is_empty:
            return False
        main = max(shapely.get_parts(remaining), key=lambda piece: piece.area)
        if remaining.area - main.area > _LARGEST_POCKET or main.area < self._least_walkable:
            return False
        if not main.intersects(self._entrances).all():
            return False
        self._walkable = main
        return True
