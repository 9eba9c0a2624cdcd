import numba
import numpy as np
import pytest
import torch

from tsgm import Action, Observation
from tsgm.core.poses import seen_from
from tsgm.memory.coverage import HORIZON, sighting_distance
from tsgm.memory.floor import ROOMY, Floor
from tsgm.memory.reckoning import CONTACT, Readings, Reckoning
from tsgm.tasks.cameras import present_view
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.walk import Walk


@pytest.fixture
def after(encoders):
    def reckon(reckoning, action, view, has_depth=True):
        percept = encoders.perceive(Observation(view.rgb[None], view.depth[None] * has_depth))
        reckoning = reckoning or Reckoning.start(1, encoders.panorama)
        return reckoning.after(torch.tensor([action]), percept, encoders.panorama)

    return reckon


@pytest.mark.parametrize(
    ("turn_angle", "has_depth", "metres", "radians"),
    [(9, True, 0.3, 0.05), (10, True, 0.3, 0.05), (11, True, 0.3, 0.05), (9, False, 1.0, 0.2)],
)
def test_reckoning_follows_a_noisy_walk_that_slides_along_walls(house, after, turn_angle, has_depth, metres, radians):
    rng = np.random.default_rng(0)
    episode = sample_episode(house, rng, 1.5, 5)
    walk = Walk(house, episode, Protocol(motion=Motion(turn_angle=turn_angle)), rng)
    reckoning = after(None, Action.STOP, present_view(walk), has_depth)
    for action in rng.choice([Action.FORWARD, Action.LEFT, Action.RIGHT], 100, p=[0.6, 0.3, 0.1]):
        walk.step(action)
        reckoning = after(reckoning, action, present_view(walk), has_depth)
    assert walk.collisions > 5
    assert complex(reckoning.pose.position) == pytest.approx(
        seen_from(episode.start_position, episode.start_yaw, walk.position), abs=metres
    )
    assert complex(reckoning.pose.heading) == pytest.approx(np.exp(1j * (walk.yaw - episode.start_yaw)), abs=radians)


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_blocked_step_is_felt(look, spots, after, has_depth):
    views = look(spots[:1], [0])
    view = Observation(views.rgb[0], views.depth[0])
    reckoning = after(after(None, Action.STOP, view, has_depth), Action.FORWARD, view, has_depth)
    assert abs(complex(reckoning.pose.position)) < 0.02
    assert reckoning.view.scan.obstacles[0, 115] <= CONTACT


@pytest.mark.parametrize(("beside", "is_supposed"), [(0.25, False), (0.6, True)])
def test_a_refused_step_is_an_obstacle_ahead_only_if_no_known_one_explains_it(
    look, spots, encoders, beside, is_supposed
):
    panorama, view, forward = encoders.panorama, encoders.perceive(look(spots[:1], [0])), torch.tensor([Action.FORWARD])
    lamp = torch.tensor(complex(0.15, beside))
    view.scan.obstacles.fill_(3)[0, (panorama.directions * lamp.conj()).real.argmax()] = lamp.abs()
    before = Reckoning.start(1, panorama).after(0 * forward, view, panorama)
    after = before.after(forward, view, panorama, Readings(blocked=torch.tensor([True])))
    floor = Floor.unknown(1, torch.device("cpu")).after(forward, after, view.scan.obstacles, panorama)
    assert (after.view.scan.obstacles[0, 115] <= CONTACT) == (floor.room[0, 41, 39] < ROOMY / 2) == is_supposed


def test_a_point_behind_a_wall_has_not_been_sighted():
    sighted = numba.njit(lambda offset: sighting_distance(offset, np.full(32, 2.0), 0.0))
    assert [sighted(1.5 + 0j), sighted(3 + 0j)] == [1.5, HORIZON]
