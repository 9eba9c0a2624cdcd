import numba
import numpy as np
import pytest
import torch

from tsgm import Observation, Rig, TsgmError
from tsgm.core.plane import angle
from tsgm.core.poses import seen_from
from tsgm.perception.alignment import refine
from tsgm.perception.panorama import FAR, Panorama, slice_of
from tsgm.perception.pose import Pose
from tsgm.perception.reprojection import compare

PANORAMA = Panorama(Rig())


def one_wall(distance, floor=0.88):
    """The depth of an endless floor with a wall across it, `distance` metres ahead."""
    ahead = PANORAMA.stretch * PANORAMA.directions.real
    to_wall = torch.where(ahead > 0.1, distance / ahead, torch.inf)
    to_floor = torch.where(PANORAMA.slopes < 0, -floor / PANORAMA.slopes, torch.inf)[:, None]
    return torch.minimum(to_wall, to_floor).nan_to_num(posinf=0)[None]


@pytest.mark.parametrize("floor", [0.88, 1.08])
def test_a_wall_is_an_obstacle_and_the_floor_is_not(floor):
    scan = PANORAMA.scan(one_wall(2, floor))
    assert complex(scan.walls[0, 115]) == pytest.approx(2)
    assert complex(scan.normals[0, 115]) == pytest.approx(-1, abs=1e-4)
    assert scan.obstacles[0, [115, 241]].tolist() == pytest.approx([2, FAR])
    assert PANORAMA.clearance(scan.obstacles)[0, [14, 30]].tolist() == pytest.approx([2, FAR], abs=0.01)


def test_each_direction_falls_in_its_own_column():
    column_of = numba.njit(lambda point, left_edge: slice_of(point, left_edge, 252))
    assert [column_of(3 * point, PANORAMA.left_edge) for point in PANORAMA.directions.tolist()] == list(range(252))
    assert 0 <= column_of(complex("nan"), PANORAMA.left_edge) < 252


def test_the_quick_angle_is_accurate():
    quick, angles = numba.njit(lambda point: angle(point)), np.linspace(-3.14, 3.14, 999)
    assert [quick(2 * np.exp(1j * one)) for one in angles] == pytest.approx(angles, abs=2e-5)


def test_a_narrow_camera_is_refused():
    with pytest.raises(TsgmError, match="full panorama"):
        Panorama(Rig(yaws=(0,), hfov=79))


@pytest.fixture(scope="module")
def pair(encoders, house, look, spots):
    """Two batches of views half a metre apart, and the true pose of the second in the first."""
    moved = np.array([house.try_step(spot, spot + np.array([0.4, 0, 0.3])) for spot in spots])
    truth = torch.tensor(seen_from(spots, 1.0, moved), dtype=torch.complex64)[:, None]
    views = look(spots, np.full(64, 1.0)), look(moved, np.full(64, 1.5))
    return *map(encoders.perceive, views), Pose(truth, torch.full_like(truth, np.exp(0.5j)))


def test_refining_finds_the_true_pose(pair):
    first, second, truth = pair
    guess = Pose(truth.position + 0.12 - 0.1j, truth.heading * np.exp(0.08j))
    pose, _ = refine(PANORAMA, guess, second, first)
    assert (pose.position - truth.position).abs().quantile(0.8) < 0.01
    assert (pose.heading - truth.heading).abs().quantile(0.8) < 0.005


def test_colours_refine_a_pose_where_depth_is_missing(encoders, pair):
    first, second = (encoders.perceive(Observation(view.rgb)) for view in pair[:2])
    truth = pair[2]
    pose, _ = refine(PANORAMA, Pose(truth.position + 0.12 - 0.1j, truth.heading * np.exp(0.08j)), second, first)
    assert (pose.position - truth.position).abs().median() < 0.08
    assert (pose.heading - truth.heading).abs().median() < 0.02


def test_refining_on_blank_views_keeps_the_guess(encoders, pair):
    blank = encoders.perceive(Observation(np.zeros((2, 64, 252, 3), np.uint8)))
    guess = pair[2].select([0, 1])
    torch.testing.assert_close(refine(PANORAMA, guess, blank, blank)[0].position, guess.position, atol=1e-3, rtol=0)


def test_depth_is_estimated_only_for_the_frames_that_lack_it(encoders, pair):
    true = pair[0]
    mixed = encoders.perceive(Observation(true.rgb, true.depth * (torch.arange(64) % 2)[:, None, None]))
    assert mixed.estimated.tolist() == [True, False] * 32
    assert torch.equal(mixed.depth[1::2], true.depth[1::2])
    assert (mixed.depth / true.depth)[::2].log().abs().median() < 0.15


def test_onnx_runtime_perceives_as_torch_does(encoders, pair, monkeypatch):
    monkeypatch.setattr(encoders, "on_onnx", False)
    quick, plain = pair[0], encoders.perceive(pair[0])
    used = plain.detections.scores > 0
    assert used.sum() > 64
    torch.testing.assert_close((quick.features, quick.place), (plain.features, plain.place), atol=1e-3, rtol=0)
    torch.testing.assert_close(quick.detections.scores, plain.detections.scores, atol=1e-3, rtol=0)
    torch.testing.assert_close(quick.detections.boxes[used], plain.detections.boxes[used], atol=0.01, rtol=0)
    torch.testing.assert_close(quick.objects[used], plain.objects[used], atol=1e-3, rtol=0)


def test_only_the_true_pose_survives_comparison(pair):
    first, second, truth = pair
    alike, _, _, hanging = compare(PANORAMA, truth, second, first).mean((0, 1))
    assert alike > 0.7 and hanging < 0.02
    alike, _, _, hanging = compare(PANORAMA, Pose(truth.position, 1j * truth.heading), second, first).mean((0, 1))
    assert alike < 0.3 and hanging > 0.15
