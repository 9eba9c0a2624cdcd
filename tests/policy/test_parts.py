import math

import pytest
import torch

from tsgm import Action, Rig
from tsgm.perception.panorama import Panorama
from tsgm.perception.pose import Pose
from tsgm.policy.mixer import Links, Mixer
from tsgm.policy.sectors import SectorMatcher
from tsgm.policy.steering import steer
from tsgm.policy.trail import Trail

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("update", "places_changed", "objects_changed"),
    [("none", [0], [0]), ("visual", [0, 1, 2], [0]), ("object", [0], [0, 1]), ("cross", [0, 1, 2], [0, 1])],
)
def test_messages_follow_the_graph(update, places_changed, objects_changed):
    """Five places in a row, with objects at the first, second and last. The first of each kind is disturbed."""
    torch.manual_seed(0)
    edges = torch.diag(torch.ones(4, dtype=torch.bool), 1)[None]
    links, mixer = Links.of(edges | edges.mT, torch.tensor([[0, 1, 4]]), torch.ones(1, 3) > 0), Mixer(16, 16, update)
    nodes = torch.randn(1, 5, 16), torch.randn(1, 3, 16)
    disturbed = [tensor.index_copy(1, torch.tensor([0]), torch.randn(1, 1, 16)) for tensor in nodes]
    outputs = zip(mixer(*nodes, links), mixer(*disturbed, links), strict=True)
    assert [(one != other)[0].any(1).nonzero()[:, 0].tolist() for one, other in outputs] == [
        places_changed,
        objects_changed,
    ]


def test_the_matcher_turns_the_goal_to_face_the_view():
    torch.manual_seed(0)
    view = torch.randn(1, 32, 64)
    turned_left = view.roll(5, 1)
    _, _, rotation, aligned = SectorMatcher(64)(view, turned_left)
    assert int(rotation.argmax()) == 5
    torch.testing.assert_close(aligned, view, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("ways", "previous", "action"),
    [
        ({0: 1}, Action.STOP, Action.FORWARD),
        ({5: 1}, Action.FORWARD, Action.FORWARD),
        ({40: 1}, Action.FORWARD, Action.LEFT),
        ({-160: 1}, Action.FORWARD, Action.RIGHT),
        ({-20: 1}, Action.LEFT, Action.FORWARD),
        ({90: 0.45, -90: 0.55}, Action.LEFT, Action.LEFT),
        ({90: 0.45, -90: 0.55}, Action.FORWARD, Action.RIGHT),
    ],
)
def test_steering(ways, previous, action):
    facing = Panorama(Rig()).sector_directions
    preference = sum(
        share * (60 * (facing.angle() - math.radians(way)).cos()).softmax(0) for way, share in ways.items()
    )
    chosen = steer(
        preference.expand(2, -1), facing, torch.tensor([False, True]), torch.tensor([previous] * 2), torch.zeros(2)
    )
    assert chosen.tolist() == [action, Action.STOP]


def test_only_old_forward_steps_from_here_wear_a_way():
    panorama, trail = Panorama(Rig()), Trail.empty(1, CPU)
    here, away = Pose(torch.tensor([0j]), torch.tensor([1j])), Pose(torch.tensor([1 + 0j]), torch.tensor([1j]))
    for action, pose in (
        [(Action.FORWARD, here)] * 2 + [(Action.LEFT, here), (Action.FORWARD, away)] + [(Action.FORWARD, here)] * 4
    ):
        trail = trail.after(torch.tensor([action]), pose)
    assert trail.wear(here, panorama)[0, 11:18].tolist() == pytest.approx([0, 0.6, 1.4, 2, 1.4, 0.6, 0])
    assert int(trail.wear(Pose(here.position, torch.tensor([1 + 0j])), panorama).argmax()) == 6
