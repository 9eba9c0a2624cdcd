"""One frame of an episode's video: the state of play, the view, the goal, the map and any graphs."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.core.errors import require
from tsgm.core.poses import to_plane
from tsgm.reports import drawing, palette
from tsgm.reports.graph_panels import draw_objects, draw_places, lay_out_places
from tsgm.reports.records import GraphSketch, Replay
from tsgm.reports.top_down import TopDownMap, from_above

Area = tuple[slice, slice]
COLUMNS = 1056
STATUS = np.s_[0:64, 12:516]
_LEFT, _RIGHT, _MIDDLE = STATUS[1].start, STATUS[1].stop, COLUMNS // 2
_PROGRESS_ROWS = np.s_[58:61]
_TALLEST_VIEW, _GRAPH_ROWS, _MARGIN = 288, 352, 12
_TAG_SIZE = 11


@dataclass(frozen=True)
class Layout:
    """Tiles of half the width, which a narrow page stacks. Rows come in multiples of 16, H.264's block size."""

    view: Area
    goal: Area
    tiles: list[Area]
    """That of the view and the goal, the map's, and then any place graph's and object graph's."""

    @classmethod
    def of(cls, replay: Replay) -> "Layout":
        rows, columns = replay.moments[0].rgb.shape[:2]
        tall = int(np.clip(8 * round((_RIGHT - _LEFT) * rows / columns / 8), 128, _TALLEST_VIEW))
        view, goal = (np.s_[top : top + tall, _LEFT:_RIGHT] for top in (88, 116 + tall))
        upper = goal[0].stop + _MARGIN
        bands = [np.s_[0:upper], np.s_[upper : upper + _GRAPH_ROWS]][: 1 + replay.has_graph]
        return cls(view, goal, [(band, half) for band in bands for half in np.s_[0:_MIDDLE, _MIDDLE:COLUMNS]])

    @property
    def rows(self) -> int:
        return self.tiles[-1][0].stop

    def panel(self, frame: np.ndarray, tile: int) -> np.ndarray:
        """The part of `frame` inside a tile's margin."""
        return frame[self.tiles[tile]][_MARGIN * (tile < 2) : -_MARGIN, _MARGIN:-_MARGIN]


class FramePainter:
    """Draws any step of a replay. What never changes is drawn once."""

    def __init__(self, replay: Replay) -> None:
        require(replay.moments, f"episode {replay.result.episode_id} has no moments to draw: record at least one step")
        self.layout = layout = Layout.of(replay)
        self._replay, self._legs = replay, {0: _scenery(replay, 0, layout)}
        for leg, goal in enumerate(replay.later_goals, 1):
            changes = {name: value for name, value in vars(goal).items() if name != "first_step"}
            self._legs[goal.first_step] = _scenery(replace(replay, **changes), leg, layout)
        self._places = np.zeros(len(replay.moments), complex)
        """By the step at which a place was first seen, its pixel in the place graph."""
        if steps := sorted({step for moment in replay.moments if moment.graph for step in moment.graph.place_steps}):
            positions = from_above(to_plane(np.array([replay.moments[step].position for step in steps])))
            self._places[steps] = lay_out_places(positions, *layout.panel(self._legs[0][0], 2).shape[:2])

    def draw(self, step: int) -> np.ndarray:
        """(layout.rows, COLUMNS, 3) uint8 RGB."""
        backdrop, top_down = self._legs[max(first for first in self._legs if first <= step)]
        layout, frame, moment = self.layout, backdrop.copy(), self._replay.moments[step]
        _draw_status(frame, self._replay, step)
        _draw_panorama(frame[layout.view], moment.rgb, self._replay.ahead, moment.graph)
        layout.panel(frame, 1)[:] = top_down.draw(step)
        if moment.graph is not None:
            draw_places(layout.panel(frame, 2), moment.graph, self._places[moment.graph.place_steps])
            draw_objects(layout.panel(frame, 3), moment.graph)
        return frame


def _draw_status(frame: np.ndarray, replay: Replay, step: int) -> None:
    """The last step also shows how the episode ended."""
    action, result = replay.actions(replay.moments[step].action).name.lower().replace("_", " "), replay.result
    for left, name, value in ((_LEFT, "step", str(step + 1)), (_LEFT + 70, "action", action)):
        drawing.text(frame, name, left, 8, palette.MUTED)
        drawing.text(frame, value, left, 24, palette.TEXT, 24)
    colour = palette.TRAIL
    if step == len(replay.moments) - 1:
        colour = palette.GOAL if result.success else palette.FAILURE
        detail = f"SPL {100 * result.spl:.0f}%" if result.success else f"{result.distance_to_goal:.1f} m away"
        drawing.text(frame, detail, _RIGHT, 8, palette.MUTED, right=True)
        drawing.text(frame, "success" if result.success else "failure", _RIGHT, 24, colour, 24, right=True)
    frame[_PROGRESS_ROWS, _LEFT : _LEFT + (_RIGHT - _LEFT) * (step + 1) // len(replay.moments)] = colour


def _scenery(replay: Replay, leg: int, layout: Layout) -> tuple[np.ndarray, TopDownMap]:
    """The backdrop and the map, for the goal that `replay` holds."""
    backdrop, result = np.full((layout.rows, COLUMNS, 3), palette.BACKGROUND, dtype=np.uint8), replay.result
    backdrop[_PROGRESS_ROWS, _LEFT:_RIGHT] = palette.FLOOR
    for tile in range(2, len(layout.tiles)):
        layout.panel(backdrop, tile)[:] = palette.PANEL
    _draw_panorama(backdrop[layout.goal], replay.goal_rgb, replay.ahead, None)
    drawing.text(backdrop, "What the agent sees", _LEFT, layout.view[0].start - 21, palette.TEXT, 14)
    title = f"Goal {leg + 1} of {len(result.legs)}" if result.legs else "The goal"
    if category := result.legs[leg]["category"] if result.legs else result.category:
        title += f": any {category}. The agent is not shown this view of the nearest"
    title += f": {replay.wish}" if replay.wish else ""
    drawing.text(backdrop, title, _LEFT, layout.goal[0].start - 21, palette.GOAL, 14)
    middle = complex((_LEFT + _RIGHT - 1) / 2, layout.view[0].start - 4)
    drawing.polygons(backdrop, [middle + np.array([0, -5 - 7j, 5 - 7j])], palette.TRAIL)
    return backdrop, TopDownMap(replay, *layout.panel(backdrop, 1).shape[:2])


def _draw_panorama(panel: np.ndarray, rgb: np.ndarray, ahead: float, graph: GraphSketch | None) -> None:
    """Fit `rgb` in the middle of `panel`, rolled so that straight ahead is in the middle too."""
    scale = min(panel.shape[0] / rgb.shape[0], panel.shape[1] / rgb.shape[1])
    rows, columns = round(rgb.shape[0] * scale), round(rgb.shape[1] * scale)
    shift = round((0.5 - ahead) * columns)
    image = cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA)
    image = np.roll(image, shift, axis=1)
    if graph is not None:
        for box, category in zip(graph.boxes, graph.box_categories, strict=True):
            draw_box(image, box * scale + (shift, 0, shift, 0), category)
    top, left = (panel.shape[0] - rows) // 2, (panel.shape[1] - columns) // 2
    panel[top : top + rows, left : left + columns] = image


def draw_box(image: np.ndarray, box: np.ndarray, category: int) -> None:
    rows, columns = image.shape[:2]
    left, top, right, bottom = (round(float(edge)) for edge in box)
    left, right = left % columns, left % columns + right - left
    top, bottom = max(top, 0), min(bottom, rows)
    colour, name = palette.CATEGORY_COLOURS[category].tolist(), CATEGORIES[category].replace("_", " ")
    # A second copy, one turn to the left, shows whatever part lies beyond the seam.
    for turn in (0, columns):
        for inset in (0, 1):  # Video keeps colour at half resolution, so a one-pixel line would turn grey.
            corners = (left - turn + inset, top + inset), (right - turn - 1 - inset, bottom - 1 - inset)
            cv2.rectangle(image, *corners, colour)
    width, height = drawing.text_width(name, _TAG_SIZE) + 4, _TAG_SIZE + 3
    x, y = max(min(left, columns - width), 0), max(top - height, 0)
    image[y : y + height, x : x + width] = colour
    drawing.text(image, name, x + 2, y, palette.BACKGROUND, _TAG_SIZE)
