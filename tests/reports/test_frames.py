from dataclasses import fields, replace

import numpy as np
import pytest

from tsgm.core.errors import TsgmError
from tsgm.core.rig import Rig
from tsgm.reports import frames, graph_panels, palette
from tsgm.reports.frames import FramePainter, Layout
from tsgm.reports.records import Attention, GraphSketch
from tsgm.reports.top_down import TopDownMap


def with_moments(replay, **changes):
    return replace(replay, moments=[replace(moment, **changes) for moment in replay.moments])


def painted(image, colour):
    return (image == colour).all(axis=-1)


def colour_at(replay, step, x, z):
    top_down = TopDownMap(replay, 400, 440)
    point = top_down.pixels(np.array([x, 0, z]))
    return tuple(top_down.draw(step)[round(point.imag), round(point.real)])


def test_straight_ahead_is_in_the_middle(replay):
    assert Rig().column_bearings()[int(replay.ahead * 252)] == 0
    view = FramePainter(replay).draw(0)[Layout.of(replay).view]
    assert np.flatnonzero(view[60, :, 0] > 200).tolist() == [251, 252]


@pytest.mark.parametrize(
    ("shape", "shown"), [((256, 1008), (128, 504)), ((96, 128), (288, 384)), ((8, 252), (16, 504))]
)
def test_other_sizes_keep_their_proportions(replay, shape, shown):
    rgb = np.full((*shape, 3), 99, dtype=np.uint8)
    painter = FramePainter(replace(with_moments(replay, rgb=rgb), goal_rgb=rgb))
    frame = painter.draw(0)
    assert len(frame) % 16 == 0
    for panel in (painter.layout.view, painter.layout.goal):
        mask = painted(frame[panel], 99)
        assert (mask.any(axis=1).sum(), mask.any(axis=0).sum()) == shown


@pytest.mark.parametrize(
    ("left", "right", "sides"),
    [
        (10, 30, [41, 42, 79, 80]),
        (230, 245, [5, 6, 481, 482]),
        (230, 270, [55, 56, 481, 482]),
        (245, 260, [7, 8, 35, 36]),
    ],
)
def test_boxes_roll_and_wrap_with_the_panorama(replay, left, right, sides):
    graph = replace(replay.moments[0].graph, boxes=np.array([[left, 20.0, right, 50]]), box_categories=np.array([3]))
    view = FramePainter(with_moments(replay, graph=graph)).draw(0)[Layout.of(replay).view]
    outline = painted(view, palette.CATEGORY_COLOURS[3])
    assert np.flatnonzero(outline[70]).tolist() == sides
    assert outline[99].sum() == 2 * (right - left)


def test_the_map_is_seen_from_above_and_not_mirrored(replay):
    centre, east, ahead = TopDownMap(replay, 400, 440).pixels(np.array([[5.0, 0, 3], [6, 0, 3], [5, 0, 2]]))
    assert [centre, east - centre, ahead - centre] == pytest.approx([220 + 200j, 38.8, -38.8j])


@pytest.mark.parametrize(("yaw", "direction"), [(0, -1j), (np.pi / 2, -1), (-np.pi / 2, 1)])
def test_the_arrow_points_where_the_agent_faces(replay, yaw, direction):
    top_down = TopDownMap(with_moments(replay, yaw=yaw, graph=None), 400, 440)
    rows, columns = np.nonzero(painted(top_down.draw(0), palette.TRAIL))
    offsets = (columns + 1j * rows - top_down.pixels(replay.moments[0].position)) / direction
    assert offsets.real.max() > 8
    assert np.abs(offsets[offsets.real > 5].imag).max() < 3


def test_the_trail_and_the_graph_grow(replay):
    assert colour_at(replay, 2, 5, 1) == palette.FLOOR
    assert colour_at(replay, 8, 5, 1) == palette.PLACE
    assert colour_at(with_moments(replay, graph=None), 8, 5, 1) == palette.TRAIL
    top_down = TopDownMap(replay, 400, 440)
    rows, columns = np.nonzero(painted(top_down.draw(8), palette.CATEGORY_COLOURS[2]))
    assert len(rows) > 0
    assert np.abs(columns + 1j * rows - top_down.pixels(replay.moments[0].position)).max() < 15


def test_the_success_circle_has_its_true_radius(replay):
    assert colour_at(replay, 0, 8, 4) == palette.GOAL
    assert colour_at(replay, 0, 8.9, 4) != palette.FLOOR
    assert colour_at(replay, 0, 9.1, 4) == palette.FLOOR


def test_the_map_follows_the_agent_upstairs(replay):
    upstairs = replace(replay.moments[-1], position=np.array([2.0, 3, 5]), graph=replay.moments[4].graph)
    replay = replace(replay, moments=[*replay.moments, upstairs])
    assert colour_at(replay, 8, 8, 2) == palette.FLOOR
    assert colour_at(replay, 9, 8, 2) == palette.OTHER_STOREY
    assert colour_at(replay, 9, 5, 1) == palette.OTHER_STOREY
    assert colour_at(replay, 9, 8, 4) == palette.FLOOR


@pytest.mark.parametrize(("success", "colour"), [(1.0, palette.GOAL), (0.0, palette.FAILURE)])
def test_only_the_last_frame_tells_the_outcome(replay, make_result, success, colour):
    painter = FramePainter(replace(replay, result=make_result(success=success)))
    assert [painted(painter.draw(step)[frames.STATUS], colour).any() for step in (7, 8)] == [False, True]


def test_an_empty_graph_floor_and_path_still_draw(replay):
    graph = GraphSketch(**{field.name: np.empty(0, int) for field in fields(GraphSketch)})
    graph = replace(graph, edges=np.empty((0, 2), int), current=-1, attention=Attention(1.0, np.empty(0), np.empty(0)))
    bare = replace(replay, floor=np.empty((0, 3, 3)), shortest_path=np.empty((0, 3)))
    assert colour_at(with_moments(bare, graph=graph), 0, 4, 3) == palette.PANEL
    painter = FramePainter(with_moments(bare, graph=graph))
    assert painted(painter.layout.panel(painter.draw(0), 2)[graph_panels.BAR], palette.MUTED).all()


def test_an_agent_with_no_memory_gets_no_panels_for_graphs(replay):
    frame, layout = FramePainter(with_moments(replay, graph=None)).draw(8), Layout.of(replay)
    assert len(frame) == layout.tiles[0][0].stop < layout.rows


def test_a_replay_without_moments_is_an_error(replay):
    with pytest.raises(TsgmError, match="episode 7 has no moments"):
        FramePainter(replace(replay, moments=[]))
