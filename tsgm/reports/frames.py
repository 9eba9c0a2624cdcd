"""One frame of an episode's video: the view, the goal, the state of play and the map."""

from dataclasses import replace

import cv2
import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.core.errors import require
from tsgm.reports import drawing, palette
from tsgm.reports.records import GraphSketch, Replay
from tsgm.reports.top_down import TopDownMap

ROWS, COLUMNS = 432, 992  # Multiples of 16, H.264's block size.
STATUS = np.s_[0:80, 16:520]  # At the top, where a player's controls do not cover it.
VIEW = np.s_[116:244, 16:520]
GOAL = np.s_[288:416, 16:520]
MAP = np.s_[16:416, 536:976]
_LEFT, _RIGHT = STATUS[1].start, STATUS[1].stop
_PROGRESS_ROWS = np.s_[70:74]
_TAG_SIZE = 11


class FramePainter:
    """Draws any step of a replay. What never changes is drawn once."""

    def __init__(self, replay: Replay) -> None:
        require(replay.moments, f"episode {replay.result.episode_id} has no moments to draw: record at least one step")
        self._replay, self._legs = replay, {0: _scenery(replay, 0)}
        for leg, goal in enumerate(replay.later_goals, 1):
            changes = {name: value for name, value in vars(goal).items() if name != "first_step"}
            self._legs[goal.first_step] = _scenery(replace(replay, **changes), leg)

    def draw(self, step: int) -> np.ndarray:
        """(ROWS, COLUMNS, 3) uint8 RGB. The last step also shows how the episode ended."""
        backdrop, top_down = self._legs[max(first for first in self._legs if first <= step)]
        replay, frame = self._replay, backdrop.copy()
        moment, result = replay.moments[step], replay.result
        _draw_panorama(frame[VIEW], moment.rgb, replay.ahead, moment.graph)
        frame[MAP] = top_down.draw(step)
        figures = {"step": str(step + 1), "action": replay.actions(moment.action).name.lower().replace("_", " ")}
        if moment.graph is not None:
            figures |= {"places": str(len(moment.graph.place_steps)), "objects": str(len(moment.graph.object_places))}
        for left, (name, value) in zip((0, 70, 190, 260), figures.items(), strict=False):
            drawing.text(frame, name, _LEFT + left, 14, palette.MUTED)
            drawing.text(frame, value, _LEFT + left, 32, palette.TEXT, 24)
        colour = palette.TRAIL
        if step == len(replay.moments) - 1:
            colour = palette.GOAL if result.success else palette.FAILURE
            detail = f"SPL {100 * result.spl:.0f}%" if result.success else f"{result.distance_to_goal:.1f} m away"
            drawing.text(frame, detail, _RIGHT, 14, palette.MUTED, right=True)
            drawing.text(frame, "success" if result.success else "failure", _RIGHT, 32, colour, 24, right=True)
        frame[_PROGRESS_ROWS, _LEFT : _LEFT + (_RIGHT - _LEFT) * (step + 1) // len(replay.moments)] = colour
        return frame


def _scenery(replay: Replay, leg: int) -> tuple[np.ndarray, TopDownMap]:
    """The backdrop and the map, for the goal that `replay` holds."""
    backdrop, result = np.full((ROWS, COLUMNS, 3), palette.BACKGROUND, dtype=np.uint8), replay.result
    backdrop[_PROGRESS_ROWS, _LEFT:_RIGHT] = palette.FLOOR
    _draw_panorama(backdrop[GOAL], replay.goal_rgb, replay.ahead, None)
    drawing.text(backdrop, "What the agent sees", _LEFT, VIEW[0].start - 22, palette.TEXT, 14)
    title = f"Goal {leg + 1} of {len(result.legs)}" if result.legs else "The goal"
    if category := result.legs[leg]["category"] if result.legs else result.category:
        title += f": any {category}. The agent is not shown this view of the nearest"
    title += f": {replay.wish}" if replay.wish else ""
    drawing.text(backdrop, title, _LEFT, GOAL[0].start - 22, palette.GOAL, 14)
    middle = complex((_LEFT + _RIGHT - 1) / 2, VIEW[0].start - 4)
    drawing.polygons(backdrop, [middle + np.array([0, -5 - 7j, 5 - 7j])], palette.TRAIL)
    return backdrop, TopDownMap(replay, *backdrop[MAP].shape[:2])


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
