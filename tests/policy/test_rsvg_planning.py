import math

import numpy as np
import pytest

from tsgm.core.categories import CATEGORIES
from tsgm.policy.rsvg.chart import FOOTING, HORIZON, KIND, OPEN, SIDE, SIGHT, THING, WALL, follow
from tsgm.policy.rsvg.frontiers import find_frontiers, stand_before
from tsgm.policy.rsvg.marching import march, turns_to_take
from tsgm.policy.rsvg.subgoals import candidates, promise_of

HERE, NO_BUMPS = 130 + 130j, np.zeros(0, complex)
BED, TOILET, SINK, WARDROBE = map(CATEGORIES.index, ("bed", "toilet", "sink", "wardrobe"))


@pytest.fixture
def room():
    """Searched, 6 m square, with a doorway in the middle of its two walls of constant x."""
    cells = np.zeros((KIND + 1, SIDE, SIDE), np.uint8)
    cells[WALL, 100:161, 100:161] = 1
    for inside in (np.s_[101:160, 101:160], np.s_[100:161, 126:135]):
        cells[WALL][inside], cells[FOOTING][inside], cells[SIGHT][inside] = 0, OPEN, HORIZON
    return cells


def test_the_field_is_the_distance_in_any_direction_and_goes_round_walls(room):
    field, (x, y) = march(room, HERE, HERE), np.mgrid[101:160, 101:160]
    assert field[x, y] == pytest.approx(0.1 * abs(x + 1j * y - HERE), abs=0.12)
    assert field[50, 50] == math.inf
    room[WALL, 140, 101:150] = 1
    assert march(room, HERE, HERE)[150, 130] == pytest.approx(2 * math.hypot(1, 2), rel=0.08)


@pytest.mark.parametrize(("degrees", "turns"), [(10, 9), (30, 3)])
def test_it_turns_toward_the_subgoal_and_never_back(room, degrees, turns):
    field, gait = march(room, HERE + 25j, HERE), (2.5, math.radians(degrees))
    assert turns_to_take(room, field, HERE, 1j, *gait, 0, NO_BUMPS) == 0
    assert turns - 1 <= turns_to_take(room, field, HERE, 1 + 0j, *gait, 0, NO_BUMPS) <= turns
    assert turns_to_take(room, field, HERE, 1 + 0j, *gait, -1, NO_BUMPS) <= 0
    assert turns_to_take(room, field, HERE, 1j, *gait, 0, np.array([HERE + 2.5j])) != 0


def test_the_things_by_each_doorway_say_which_leads_to_the_goal(room):
    room[THING, 92, 130], room[THING, 168, 130] = SINK + 1, WARDROBE + 1
    frontiers = candidates(find_frontiers(room, march(room, HERE, HERE), 4.0))
    assert sorted(frontiers.points.real) == [100, 160]
    holdings = np.zeros((3, len(CATEGORIES)))
    holdings[1, [SINK, TOILET]] = holdings[2, [WARDROBE, BED]] = 9
    reach = np.array([[0, 0.5, 0.5], [0.5, 0, 0], [0.5, 0, 0]])
    for goal, x in ((TOILET, 100), (BED, 160)):
        assert frontiers.points[promise_of(frontiers, reach, holdings, goal).argmax()].real == x


def test_it_stands_on_the_objects_own_side_of_a_wall(room):
    room[WALL, 140, 101:150] = 1
    spot, length = stand_before(room, march(room, HERE, HERE), 144 + 130j, 1j)
    assert spot.real > 140
    assert abs(spot - (144 + 130j)) < 9
    assert 3 < length < 5


def test_the_chart_follows_the_agent_and_forgets_what_it_leaves(room):
    room[THING, 5, 130] = 1
    assert follow(room, HERE) == 0
    assert follow(room, 218 + 130j) == 90
    assert np.argwhere(room[WALL]).min(0).tolist() == [10, 100]
    assert not room[THING].any()
