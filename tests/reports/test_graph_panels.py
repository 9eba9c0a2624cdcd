from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tsgm.reports import palette
from tsgm.reports.graph_panels import BAR, HALO, draw_objects, draw_places, lay_out_places

POINTS = np.array([100 + 150j, 250 + 150j, 400 + 150j])


def drawn(draw, *arguments):
    panel = np.zeros((340, 504, 3), np.uint8)
    draw(panel, *arguments)
    return panel


@pytest.fixture
def graph(replay):
    return replay.moments[-1].graph


def test_the_bar_gives_the_null_node_its_true_share(graph):
    bar = drawn(draw_places, graph, POINTS)[BAR]
    shares = [(bar == colour).all(2).mean() for colour in (palette.PLACE, palette.ATTENTION, palette.MUTED)]
    assert shares == pytest.approx([0.16, 0.09, 0.75], abs=0.003)


def test_a_halos_area_is_its_share_of_all_the_attention(graph):
    blind = replace(graph, attention=None)
    of_place = drawn(draw_places, graph, POINTS) != drawn(draw_places, blind, POINTS)
    of_object = drawn(draw_objects, graph) != drawn(draw_objects, blind)
    widths = [halo.any((0, 2)).sum() for halo in (of_place[110:152], of_object[:-6])]
    assert widths[0] == pytest.approx(2 * HALO * 0.16**0.5, abs=4) and widths[1] >= 2 * HALO * 0.09**0.5
    tinted = drawn(draw_places, graph, POINTS)[135].any(1)
    assert tinted[100] and not tinted[250] and not tinted[400]


def test_a_place_that_the_policy_is_not_given_is_grey(graph):
    panel = drawn(draw_places, replace(graph, recalled_places=np.array([2, 1])), POINTS)
    assert [tuple(panel[144, x - 4]) for x in (100, 250)] == [palette.MUTED, palette.PLACE]


def test_crowded_places_are_moved_apart_and_stay_in_the_panel():
    positions = np.random.default_rng(0).normal(size=(80, 2)).cumsum(0) @ [1, 1j]
    points = lay_out_places(positions, 340, 504)
    assert pdist(np.column_stack([points.real, points.imag])).min() > 18
    assert 12 < points.real.min() < points.real.max() < 492 and 36 < points.imag.min() < points.imag.max() < 294


def test_the_object_graph_shows_the_latest_of_those_recalled(graph):
    categories = np.repeat([3, 4, 5], [24, 6, 2])
    many = replace(graph, object_places=np.arange(32) % 3, object_categories=categories, attention=None)
    panel = drawn(draw_objects, replace(many, recalled_objects=np.arange(30)))
    assert [(panel == palette.CATEGORY_COLOURS[one]).all(2).any() for one in (3, 4, 5)] == [True, False, False]
