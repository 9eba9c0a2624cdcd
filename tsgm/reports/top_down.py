"""An episode seen from above: the storey that the agent is on, its trail and its graph."""

import cv2
import numpy as np

from tsgm.core.poses import to_plane
from tsgm.reports import drawing, palette
from tsgm.reports.map_sketch import orbits
from tsgm.reports.records import GraphSketch, Replay

_STOREY_REACH = 1.0  # Metres above and below the agent that count as its storey.
_HEIGHT_STEP = 0.25  # Metres of climbing after which the floor is drawn again.
_MARGIN = 26  # Pixels, enough for the objects around a place at the edge.
_OVERSAMPLING = 3
ARROW = np.array([11, -7 + 7j, -3, -7 - 7j])


class TopDownMap:
    """Draws the map at any step. The view is fixed: the whole island, with +X to the right and -Z up."""

    def __init__(self, replay: Replay, rows: int, columns: int) -> None:
        self._replay, self._shape = replay, (rows, columns, 3)
        positions = np.array([moment.position for moment in replay.moments])
        points = np.vstack([replay.floor.reshape(-1, 3), positions, replay.goal_position])
        low, high = points.min(axis=0), points.max(axis=0)
        width, _, depth = np.maximum(high - low, 4 * replay.success_distance + 1)
        self._centre = (low + high) / 2
        self._pixels_per_metre = min((columns - 2 * _MARGIN) / width, (rows - 2 * _MARGIN) / depth)
        self._trail, self._heights = self.pixels(positions), positions[:, 1]
        self._storeys: dict[float, np.ndarray] = {}

    def pixels(self, positions: np.ndarray) -> np.ndarray:
        """(..., 3) metres -> (...) complex pixels."""
        return (
            from_above(to_plane(positions - self._centre)) * self._pixels_per_metre
            + complex(self._shape[1], self._shape[0]) / 2
        )

    def draw(self, step: int) -> np.ndarray:
        moment = self._replay.moments[step]
        height = round(self._heights[step] / _HEIGHT_STEP) * _HEIGHT_STEP
        if height not in self._storeys:
            self._storeys[height] = self._draw_storey(height)
        image = self._storeys[height].copy()
        here = _on_storey(self._heights[: step + 1], height)
        moves = _segments(self._trail[: step + 1])
        drawing.lines(image, moves[here[1:] & (moves[:, 0] != moves[:, 1])], palette.TRAIL, 2)
        if moment.graph is not None:
            self._draw_graph(image, moment.graph, here)
        arrow = ARROW * -1j * np.exp(-1j * moment.yaw)
        drawing.polygons(image, [self._trail[step] + 1.35 * arrow], palette.BACKGROUND)
        drawing.polygons(image, [self._trail[step] + arrow], palette.TRAIL)
        return image

    def _draw_storey(self, height: float) -> np.ndarray:
        replay, image = self._replay, self._draw_floor(height)
        goal, radius = self.pixels(replay.goal_position), replay.success_distance * self._pixels_per_metre
        if replay.view_points is not None:
            tinted, spots = image.copy(), replay.view_points[_on_storey(replay.view_points[:, 1], height)]
            drawing.dots(tinted, self.pixels(spots), palette.GOAL, max(radius, 1))
            image = cv2.addWeighted(image, 0.65, tinted, 0.35, 0)
        elif _on_storey(replay.goal_position[1], height):
            tinted = image.copy()
            drawing.circles(tinted, goal, radius, palette.GOAL)
            image = cv2.addWeighted(image, 0.8, tinted, 0.2, 0)
            drawing.circles(image, goal, radius, palette.GOAL, filled=False)
            drawing.dots(image, goal, palette.GOAL, 5)
        else:
            side = "upstairs" if replay.goal_position[1] > height else "downstairs"
            drawing.text(image, f"the goal is {side}", image.shape[1] - 10, 5, palette.GOAL, right=True)
        path = self._dotted(replay.shortest_path)
        drawing.dots(image, self.pixels(path[_on_storey(path[:, 1], height)]), palette.GOAL, 1.5)
        if _on_storey(self._heights[0], height):
            drawing.polygons(image, [self._trail[0] + 9 * 1j ** np.arange(4)], palette.TEXT)
        ruler = complex(12, image.shape[0] - 12) + np.array([0, self._pixels_per_metre])
        drawing.lines(image, [ruler], palette.MUTED)
        drawing.text(image, "1 m", int(ruler[1].real) + 6, image.shape[0] - 20, palette.MUTED, 12)
        return image

    def _draw_floor(self, height: float) -> np.ndarray:
        rows, columns, _ = self._shape
        large = np.full((rows * _OVERSAMPLING, columns * _OVERSAMPLING, 3), palette.PANEL, dtype=np.uint8)
        triangles, heights = self.pixels(self._replay.floor) * _OVERSAMPLING, self._replay.floor[..., 1]
        # One triangle may span a whole flight of stairs, so each is judged by its nearest height.
        here = _on_storey(np.clip(height, heights.min(axis=1), heights.max(axis=1)), height)
        drawing.polygons(large, triangles[~here], palette.OTHER_STOREY, smooth=False)
        drawing.polygons(large, triangles[here], palette.FLOOR, smooth=False)
        return cv2.resize(large, (columns, rows), interpolation=cv2.INTER_AREA)

    def _dotted(self, path: np.ndarray) -> np.ndarray:
        """(K, 3) corners -> (P, 3) points along them, seven pixels apart."""
        if len(path) < 2:
            return np.empty((0, 3))
        walked = np.append(0, np.abs(np.diff(self.pixels(path))).cumsum())
        return np.column_stack([np.interp(np.arange(0, walked[-1], 7), walked, axis) for axis in path.T])

    def _draw_graph(self, image: np.ndarray, graph: GraphSketch, steps_here: np.ndarray) -> None:
        if len(graph.place_steps) == 0:
            return
        places, here = self._trail[graph.place_steps], steps_here[graph.place_steps]
        drawing.lines(image, places[graph.edges[here[graph.edges].any(axis=1)]], palette.PLACE)
        if len(graph.object_places):
            objects, shown = places[graph.object_places] + orbits(graph.object_places), here[graph.object_places]
            drawing.dots(image, objects[shown], palette.CATEGORY_COLOURS[graph.object_categories[shown]], 2.2)
        drawing.dots(image, places[here], palette.PLACE, 4.5)
        if here[graph.current]:
            drawing.dots(image, places[graph.current], palette.TEXT, 8)
            drawing.dots(image, places[graph.current], palette.PLACE, 5.5)


def from_above(points: np.ndarray | complex) -> np.ndarray:
    """Complex `ahead + 1j * left` -> `right + 1j * down`, as pixels run, with ahead at the top."""
    return -1j * np.conj(points)


def _on_storey(heights: np.ndarray, height: float) -> np.ndarray:
    return np.abs(heights - height) < _STOREY_REACH


def _segments(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points[:-1], points[1:]])
