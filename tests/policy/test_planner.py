"""The floor nearby, the routes across it and along the graph, and what draws the agent on."""

import math
from dataclasses import replace

import pytest
import torch

from tsgm import Action, Rig
from tsgm.memory.floor import CELL, ROOMY, Floor
from tsgm.memory.places import Places
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.panorama import FAR, SECTORS, Panorama
from tsgm.perception.pose import Pose
from tsgm.policy.frontier import LURES, lures
from tsgm.policy.planner import cross_floor, ways_to, ways_to_places

PANORAMA, CPU = Panorama(Rig()), torch.device("cpu")
RAYS = PANORAMA.directions
OPEN = torch.full_like(RAYS.real, FAR)


def pose_at(position):
    return Pose(torch.tensor([complex(position)]), torch.tensor([1 + 0j]))


def see(obstacles, floor=None, at=0, action=Action.STOP):
    """The floor after one view facing ahead. As reckoned, the last action moved the agent nowhere."""
    reckoning = replace(Reckoning.start(1, PANORAMA), pose=pose_at(at))
    return (floor or Floor.unknown(1, CPU)).after(torch.tensor([action]), reckoning, obstacles[None], PANORAMA)


def wall_ahead(distance, *spans):
    """The ranges to a wall that stands across the way wherever the offset to the left is in one of `spans`."""
    ranges = distance / RAYS.real
    hits = sum((ranges * RAYS.imag > low) & (ranges * RAYS.imag < high) for low, high in spans)
    return torch.where((RAYS.real > 0) & (hits > 0), ranges, FAR)


def way_to(point, floor):
    """Metres, and degrees to the left."""
    way = ways_to(torch.tensor([[complex(point)]]), floor, cross_floor(PANORAMA, floor, pose_at(0)))
    return float(way.lengths), math.degrees(PANORAMA.sector_directions[way.sectors].angle())


def room_at(point, floor):
    offset = (point - complex(floor.corner)) / CELL
    return float(floor.room[0, round(offset.real), round(offset.imag)])


@pytest.mark.parametrize(("point", "bearing"), [(3, 0), (2 + 2j, 45), (-1 - 2j, -116.6)])
def test_a_route_over_open_floor_is_straight(point, bearing):
    metres, degrees = way_to(point, see(OPEN))
    assert metres == pytest.approx(abs(point), abs=0.15)
    assert degrees == pytest.approx(bearing, abs=12)


def test_a_route_goes_round_the_nearer_end_of_a_wall():
    metres, degrees = way_to(2, see(wall_ahead(1, (-3, 0.8))))
    assert 2.8 < metres < 5
    assert degrees == pytest.approx(50, abs=12)


@pytest.mark.parametrize(("gap", "is_taken"), [(0.5, True), (0.15, False)])
def test_a_gap_is_taken_only_if_the_body_fits(gap, is_taken):
    _, degrees = way_to(2, see(wall_ahead(1, (-1.2, -gap / 2), (gap / 2, 1.2))))
    assert (abs(degrees) < 12) == is_taken


def test_a_bump_is_marked_and_outlasts_a_clear_view_but_noise_does_not():
    floor = see(wall_ahead(2, (-0.1, 0.1)), action=Action.FORWARD)
    assert room_at(2, floor) < 0.05 and room_at(0.1, floor) < 0.05
    for _ in range(12):
        floor = see(OPEN, floor, at=-0.2j)
    assert room_at(2, floor) == pytest.approx(ROOMY)
    assert room_at(0.1, see(OPEN, floor, at=-1.5)) < 0.05


def test_the_floor_moves_with_the_agent_and_forgets_what_falls_behind():
    floor, blind = see(wall_ahead(1, (-1, 1))), torch.zeros_like(OPEN)
    assert room_at(1, see(blind, floor, at=3 + 2j)) < 0.05
    assert room_at(1, see(blind, see(blind, floor, at=6), at=3)) == pytest.approx(ROOMY)


def test_a_far_place_is_reached_along_the_edges():
    edges = torch.diag(torch.ones(3, dtype=torch.bool), 1)[None]
    places = replace(Places.empty(1, 8, CPU, 4), count=torch.tensor([4]), edges=edges | edges.mT)
    places.positions, floor = torch.tensor([[0, 3j, 6 + 3j, 8 + 0j]]), see(wall_ahead(1, (-9, 1.5)))
    ways = ways_to_places(places, floor, cross_floor(PANORAMA, floor, pose_at(0)))
    assert ways.lengths[0, 3] == pytest.approx(ways.lengths[0, 2] + 1.4 * abs(2 - 3j))
    assert ways.sectors[0, 3] == ways.sectors[0, 2]
    assert PANORAMA.sector_directions[ways.sectors[0, 3]].imag > 0.7


def test_of_two_doors_the_one_that_the_graph_has_not_seen_past_draws():
    floor = see(torch.where(RAYS.imag.abs() > 0.95, FAR, 1.5))
    places = replace(Places.empty(1, 8, CPU, 1), count=torch.tensor([1]), reach=torch.full((1, 1, SECTORS), 5.0))
    field = cross_floor(PANORAMA, floor, pose_at(0))
    for visited in (3j, -3j):
        places.positions = torch.tensor([[visited]])
        shares = lures(PANORAMA, places, ways_to_places(places, floor, field), floor, field)[0, :, LURES]
        assert (PANORAMA.sector_directions[shares.argmax()] * visited / 3).real > 0.9
