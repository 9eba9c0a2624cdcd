import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tsgm.core.errors import TsgmError
from tsgm.core.rig import Body
from tsgm.sim.navmesh import bake_navmesh


@pytest.mark.parametrize(
    ("point", "expected"),
    [((0.5, 3, 0.25), (0.5, 0, 0.25)), ((-1, 0, 0.5), (0, 0, 0.5)), ((1.25, 1, 1.75), (1, 0, 1.75))],
)
def test_snap_finds_the_nearest_point(ell, point, expected):
    assert_allclose(ell.snap(point), expected, atol=1e-9)


@pytest.mark.parametrize("point", [(-2.1, 0, 0.5), (0.5, 4.1, 0.5), (np.nan, 0, 0), (0, np.nan, 0), (np.inf, 0, 0)])
def test_a_point_out_of_reach_is_nowhere(ell, point):
    assert np.isnan(ell.snap(point)).all()
    assert ell.island_of(point) == -1
    assert ell.geodesic_distance(point, (0.5, 0, 0.5)) == ell.geodesic_distance((0.5, 0, 0.5), point) == np.inf
    assert_allclose(ell.try_step((0.5, 0, 0.5), point), (0.5, 0, 0.5))


def test_snap_keeps_to_the_nearer_floor(two_storeys):
    assert two_storeys.snap((4, 1, 2))[1] == pytest.approx(0.1)
    assert two_storeys.snap((4, 2, 2))[1] == pytest.approx(2.7)


def test_squares_that_touch_at_a_point_are_separate_islands(ell):
    assert_allclose(ell.island_areas[[ell.island_of((0.5, 0, 0.5)), ell.island_of((2.5, 0, 1.5))]], (3, 1))


@pytest.mark.parametrize(
    ("start", "target", "slid", "stopped"),
    [
        ((0.9, 0, 0.5), (1.1, 0.3, 0.6), (1.1, 0, 0.6), (1.1, 0, 0.6)),
        ((0.5, 0, 0.1), (0.7, 0, -0.1), (0.7, 0, 0), (0.6, 0, 0)),
        ((0.5, 0, 0), (0.7, 0, -0.1), (0.7, 0, 0), (0.5, 0, 0)),
        ((0.5, 0, 0), (0.7, 0, 0.1), (0.7, 0, 0.1), (0.7, 0, 0.1)),
        ((0.1, 0, 0.2), (-0.1, 0, -0.1), (0, 0, 0), (0, 0, 0.05)),
        ((1.15, 0, 0.95), (0.95, 0, 1.15), (0.95, 0, 1.15), (1.1, 0, 1)),
        ((1.9, 0, 0.9), (2.1, 0, 1.1), (1.9, 0, 0.9), (1.9, 0, 0.9)),
        ((0.5, 0, 0.5), (0.5, 0, 0.5), (0.5, 0, 0.5), (0.5, 0, 0.5)),
    ],
    ids=["free", "into wall", "on wall", "off wall", "into corner", "round corner", "to other island", "no move"],
)
def test_steps(ell, start, target, slid, stopped):
    assert_allclose(ell.try_step(start, target), slid, atol=1e-4)
    assert_allclose(ell.try_step(start, target, sliding=False), stopped, atol=1e-4)


@pytest.mark.parametrize("sliding", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_random_walks_keep_to_the_floor_and_stop_only_at_walls(scenes, seed, sliding):
    rng = np.random.default_rng(seed)
    maze = scenes.squares(np.argwhere(rng.random((6, 6)) < 0.65))
    rough = bake_navmesh(scenes.rough(seed), Body())
    for navmesh in (maze, rough):
        island = int(navmesh.island_areas.argmax())
        floor = shapely.union_all(scenes.plan(navmesh)[navmesh.triangle_islands == island])
        inner, outer = floor.buffer(-1e-3), floor.buffer(1e-4)
        (position,), (goal,) = navmesh.sample(rng, 1, island), navmesh.sample(rng, 1, island)
        routes, blocked = navmesh.routes_to([goal]), 0
        # Headings along the grid graze walls and corners exactly, and holding one leads to a wall.
        for heading in (rng.integers(16, size=50) * np.pi / 8).repeat(6):
            stride = rng.choice([0.01, 0.25, 0.5])
            target = position + stride * np.array([np.cos(heading), 0, np.sin(heading)])
            reached = navmesh.try_step(position, target, sliding)
            moved, left = (np.linalg.norm((reached - end)[::2]) for end in (position, target))
            assert navmesh.island_of(reached) == island
            assert_allclose(navmesh.snap(reached), reached, atol=1e-3)
            assert left <= stride + 1e-4 and moved <= (2 if sliding else 1) * stride + 1e-4
            assert np.isfinite(routes.distances(reached)).all()
            if not sliding:
                assert outer.covers(shapely.LineString([position[::2], reached[::2]]))
                assert moved + left == pytest.approx(stride, abs=1e-3)
            if inner.covers(shapely.LineString([position[::2], target[::2]])):
                assert left < 1e-9
            elif left > 1e-3 and navmesh.island_of(target) == island:
                assert not inner.covers(shapely.Point(reached[::2]))
                blocked += 1
            position = reached
        assert blocked > 5


def test_queries_leave_their_arguments_alone(ell):
    points = np.array([(0.5, 1, 0.5), (-0.5, 0, 0.5)])
    ell.try_step(*points)
    ell.routes_to(points).waypoints(points[1])
    assert points.tolist() == [[0.5, 1, 0.5], [-0.5, 0, 0.5]]


def test_samples_are_uniform_by_area(ell):
    x, y, z = ell.sample(np.random.default_rng(0), 20_000).T
    expected = [[1, 1, 0], [1, 0, 1]]
    assert_allclose(np.histogram2d(z, x, (4, 6))[0] / 1250, np.kron(expected, np.ones((2, 2))), atol=0.1)
    assert not y.any()
    assert (ell.sample(np.random.default_rng(0), 100, ell.island_of((2.5, 0, 1.5)))[:, 0] >= 2).all()


def test_mistakes_are_named(ell):
    with pytest.raises(TsgmError, match="three numbers"):
        ell.snap((1, 2))
    with pytest.raises(TsgmError, match=r"\(P, 3\)"):
        ell.routes_to((1, 2, 3))
    with pytest.raises(TsgmError, match="no island -1"):
        ell.sample(np.random.default_rng(0), 1, -1)
