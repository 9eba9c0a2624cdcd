from types import SimpleNamespace

import pytest
import torch

from tsgm import Rig
from tsgm.memory.sightings import Sightings
from tsgm.perception.panorama import Panorama
from tsgm.perception.pose import Pose

PANORAMA = Panorama(Rig())


def looked(sightings, x, chance, wall=4.0):
    """From (x, 0), at a wall ahead at x = `wall` whose middle metre has that chance of being the goal."""
    depth = ((wall - x) / PANORAMA.thumbnail_rays.real.clamp(min=1e-3)).clamp(max=20).expand(16, -1)
    is_patch = ((depth * PANORAMA.thumbnail_rays.imag).abs() < 0.5) & (PANORAMA.thumbnail_rays.real > 0)
    is_patch &= (depth * PANORAMA.thumbnail_slopes[:, None]).abs() < 0.5
    semantics, thumbnail = (chance * is_patch)[None, ..., None], depth.expand(1, 4, -1, -1)
    view = SimpleNamespace(semantics=semantics, thumbnail=thumbnail, estimated=torch.tensor([False]))
    return sightings.after(view, torch.tensor([0]), Pose(torch.tensor([x + 0j]), torch.tensor([1 + 0j])), PANORAMA)


@pytest.fixture
def glimpsed():
    return looked(Sightings.none(1, torch.device("cpu")), 0, 0.6)


def test_a_far_look_places_points_on_the_object_and_a_near_one_confirms_them(glimpsed):
    used = glimpsed.weights > 0
    assert 0 < used.sum() <= 3 and 0.3 < glimpsed.trust.max() < 0.6
    assert (glimpsed.positions[used].real - 4).abs().max() < 1e-3 and glimpsed.sides[used].real.max() < -0.98
    assert looked(glimpsed, 3, 0.95).trust[used].min() > 0.8


def test_what_a_near_look_refutes_does_not_lure_again_from_afar(glimpsed):
    refuted = looked(looked(glimpsed, 2.5, 0.0), 3, 0.0)
    assert refuted.trust.max() < 0.05
    for _ in range(3):
        refuted = looked(refuted, 0, 0.6)
    assert refuted.trust.max() < 0.15


def test_a_hidden_point_is_kept_and_one_that_is_seen_through_fades(glimpsed):
    assert (looked(glimpsed, 0, 0.0, wall=2).trust == glimpsed.trust).all()
    assert looked(glimpsed, 2.5, 0.0, wall=7).trust.max() < 0.4 * glimpsed.trust.max()
