"""Doors, windows and what hangs round them."""

from cmath import rect
from math import radians

from tsgm.houses.furniture.decor import radiator
from tsgm.houses.model import Model, Pose, Span, about, divide
from tsgm.houses.openings import Opening
from tsgm.houses.plan import Cell
from tsgm.houses.space import Space, rectangle
from tsgm.houses.style import Style


class Joinery:
    """One house's doors and windows, which are all of a pattern."""

    def __init__(self, style: Style, wall_thickness: float) -> None:
        self._style, self._reveal = style, wall_thickness / 2
        self._leaves, self._framed = style.pick((0, 0.6, 1, 1)), style.chance(0.8)
        self._door_panels = (style.whole(1, 2), style.whole(0, 3))
        self._unglazed, self._curtains = style.pick((0, 0, 0, 0, 0.15, 1)), style.pick((0, 0.3, 0.8))
        self._pane_width, self._pane_rows = style.between(0.4, 1.2), style.pick((1, 1, 2, 3))
        self._sash = style.pick((style.trim, style.white, style.dark))
        self._radiators = style.pick((0, 0.3, 0.8))

    def fit_openings(self, space: Space, cell: Cell, openings: list[Opening]) -> None:
        """Keep the doorways clear, then fit the windows."""
        for opening in sorted(openings, key=lambda opening: opening.kind == "window"):
            if opening.kind == "window":
                self._fit_window(space, opening, self._face(opening, cell))
            else:
                space.add_entrance(self._face(opening, cell), opening.width)

    def hang_doors(self, space: Space, cell: Cell, openings: list[Opening]) -> None:
        """Open leaves where the furniture leaves room, and some closed doors that lead nowhere."""
        for opening in openings:
            if opening.kind == "door" and cell is min(opening.cells, key=_swing_order):
                self.fit_door(space, opening, self._face(opening, cell))
        if self._style.chance(0.6 if cell.kind == "hall" else 0.15):
            for _ in range(self._style.whole(1, 2)):
                space.against_wall(self.closed_door(), access=0.5, y=0.001, corner=0.1)

    def _face(self, opening: Opening, cell: Cell) -> Pose:
        return opening.seen_from(cell).moved(z=self._reveal)

    def fit_door(self, space: Space, opening: Opening, face: Pose) -> None:
        style, width, height = self._style, opening.width, opening.heights[1]
        if self._framed:
            frame = Model("door frame", "door")
            self._surround(frame, width - 0.01, height - 0.005, (-2 * self._reveal - 0.018, 0.018))
            space.fix(frame, face)
        if not style.chance(self._leaves):
            return
        leaf = Model("open door", "door")
        self._leaf(leaf, (0, width), height - 0.01, about(0.04))
        for side in style.shuffled((-1, 1)):
            swing = radians(style.pick((90, 95, style.between(95, 165))))
            hinge = face.moved(side * (width / 2 + 0.06), 0.075, -side * rect(1, -side * swing))
            if space.put(leaf, hinge):
                return

    def closed_door(self) -> Model:
        model, width = Model("closed door", "door"), self._style.between(0.75, 0.95)
        self._surround(model, width, 2.03, (0, 0.05))
        self._leaf(model, about(width), 2.03, (0.025, 0.035))
        return model

    def _surround(self, model: Model, width: float, height: float, z: Span) -> None:
        for side in (-1, 1):
            model.box(self._style.trim, about(0.07, side * (width / 2 + 0.035)), (0, height), z)
        model.box(self._style.trim, about(width + 0.14), (height, height + 0.07), z)

    def _leaf(self, model: Model, x: Span, height: float, z: Span) -> None:
        style, (columns, rows) = self._style, self._door_panels
        model.box(style.door, x, (0.005, height), z)
        for across in divide((x[0] + 0.06, x[1] - 0.06), columns, 0.12):
            for up in divide((0.1, height - 0.06), rows, 0.14) if rows else ():
                model.box(style.door.shaded(0.87), across, up, (z[0] - 0.005, z[1] + 0.005))
        model.box(style.metal, (x[1] - 0.17, x[1] - 0.04), (1.0, 1.03), (z[0] - 0.025, z[1] + 0.025))

    def _fit_window(self, space: Space, opening: Opening, face: Pose) -> None:
        style, width, (sill, head) = self._style, opening.width, opening.heights
        model, z = Model("window", "window"), (-self._reveal, 0.015)
        columns = max(1, round(width / self._pane_width))
        for index in range(columns + 1):
            model.box(self._sash, about(0.06, width * (index / columns - 0.5)), (sill - 0.03, head + 0.03), z)
        for index in range(self._pane_rows + 1):
            level = sill + (head - sill) * index / self._pane_rows
            model.box(self._sash, about(width), about(0.05, level), (z[0], 0.01 if index else 0.028))
        if not style.chance(self._unglazed):
            model.panel(style.daylight, about(width), (sill, head), z[0] + 0.005)
        space.fix(model, face)
        if style.chance(self._curtains):
            space.put(_curtains(style, width, style.pick((0.05, max(sill - 0.1, 0.05))), head + 0.06), face)
        if sill > 0.65 and style.chance(self._radiators):
            space.put(radiator(style, min(width, 1.2), min(sill - 0.15, 0.75)), face.moved(z=0.03))
        space.reserve(rectangle(face, about(width + 0.06), (0, 0.3)), (max(sill + 0.1, 0.4), head))


def _swing_order(cell: Cell) -> tuple[bool, float]:
    """Doors open away from halls, and otherwise into the smaller room."""
    return cell.kind == "hall", round(cell.outline.area, 3)


def _curtains(style: Style, width: float, bottom: float, top: float) -> Model:
    model, cloth, drawn = Model("curtains"), style.fabric(), style.between(0.3, 0.25 + width / 3)
    for side in (-1, 1):
        for fold, x in enumerate(divide(about(drawn, side * (width / 2 + 0.2 - drawn / 2)), 4)):
            model.box(cloth.shaded(1 - 0.15 * (fold % 2)), x, (bottom, top), (0.035, 0.1 - 0.03 * (fold % 2)))
    return model
