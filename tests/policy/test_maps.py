"""A tour of a training house, and then outings with its map."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tsgm import Action, Agent, ImageGoal, ObjectGoal, Observation, TsgmError
from tsgm.core.poses import seen_from
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.evaluation.robots import RobotDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.memory.album import Album, Keyframes, Links
from tsgm.memory.floor import Floor
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.pose import Pose
from tsgm.policy.guide import PATIENCE, Destinations, Guide
from tsgm.policy.mapper import Mapper
from tsgm.tasks.benchmark import Benchmark, Robot
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.house_tour import PASSED, tour_of
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.walk import Walk


@pytest.fixture(scope="module")
def agent():
    return Agent.load()


@pytest.fixture(scope="module")
def tour(house):
    return [(walk.position, walk.yaw, action) for walk, action in tour_of(house, Protocol())]


@pytest.fixture(scope="module")
def memory(agent, tour, look):
    agent.reset(None)
    for position, yaw, action in tour:
        views = look([position], [yaw])
        assert agent.step(Observation(views.rgb[0], views.depth[0]), action) == Action.STOP
    return agent.memory


@pytest.fixture(scope="module")
def episode(house):
    return sample_episode(house, np.random.default_rng(0), 6, 10)


def drive(agent, house, episode, **reset):
    """The finished walk, and on how many steps it followed the map."""
    walk, followed = Walk(house, episode, Protocol(), np.random.default_rng(episode.seed)), 0
    agent.reset(goal_of(walk), **reset)
    while not walk.done:
        walk.step(agent.step(present_view(walk)))
        followed += agent.is_following_map
    return walk, followed


def test_the_tour_passes_all_of_the_house(house, tour, spots):
    routes = house.navmesh.routes_to(spots)
    assert np.min([routes.distances(position) for position, *_ in tour], 0).max() < PASSED + 1


def test_it_finds_itself_in_a_saved_map_and_takes_a_short_way(agent, house, tour, memory, episode, tmp_path):
    memory.save(tmp_path / "home.safetensors")
    walk, followed = drive(agent, house, episode, memory=tmp_path / "home.safetensors")
    assert walk.measures().spl > 0.85 and followed > 10
    x, y, yaw = agent.pose
    assert complex(x, y) == pytest.approx(seen_from(*tour[0][:2], walk.position), abs=0.2)
    assert math.remainder(yaw - walk.yaw + tour[0][1], math.tau) == pytest.approx(0, abs=0.05)
    assert memory.num_places <= agent.memory.num_places <= memory.num_places + 10


def test_the_evaluation_acts_as_an_agent_does_and_leaves_the_map_as_it_was(agent, house, memory, episode):
    before = memory.graph.map(torch.clone)
    walk, _ = drive(agent, house, episode, memory=memory)
    driver = RobotDriver(agent, benchmark := Benchmark(robot=Robot(tour=1)))
    driver.maps[house.path] = memory
    (result,), _ = run_episodes(driver, [episode], lambda _: house, benchmark)
    assert (result.steps, result.path_length) == (walk.steps, walk.path_length)
    before.map(torch.testing.assert_close, memory.graph)


def test_a_goal_beyond_the_map_is_explored_for_and_the_way_back_is_then_known(agent, house, tour, spots, episode):
    position, yaw, _ = tour[0]
    goal = spots[abs(house.navmesh.routes_to(spots).distances(position) - 7).argmin()]
    there = replace(episode, start_position=tuple(position), start_yaw=yaw, goal_position=tuple(goal))
    agent.reset(None)
    agent.step(present_view(Walk(house, there, Protocol(), None)))
    walk, followed = drive(agent, house, there, memory=agent.memory)
    assert walk.measures().success and not followed and agent.memory.num_places > 3

    back = replace(there, start_position=tuple(walk.position), start_yaw=walk.yaw, goal_position=tuple(position))
    walk, followed = drive(agent, house, back, keep=True)
    assert walk.measures().spl > 0.85 and followed > 5


def test_an_agent_with_a_segmenter_finds_a_category_in_the_same_map(house, tour, memory):
    finder = Agent.load("rsvg")
    finder.reset(ObjectGoal("bed"), memory)
    spots = finder._outing.pilot.guide.destinations.spots(memory.album).numpy()
    beds = seen_from(*tour[0][:2], [one.box.mean(0) for one in house.objects if one.category == "bed"])
    assert np.median(abs(spots[:, None] - beds).min(1)) < 2


def test_in_another_home_it_has_no_pose(agent, memory):
    noise = np.random.default_rng(0).integers(0, 255, (64, 252, 3), np.uint8)
    agent.reset(ImageGoal(noise), memory)
    agent.act(noise, np.full((64, 252), 2.0))
    assert agent.pose is None and not agent.is_following_map and agent.memory.num_places == memory.num_places


def test_a_look_alike_of_where_it_has_been_closes_no_loop(agent, tour, look):
    """The same view comes again after two moves, and only the last pair of them leads back."""
    views = look([tour[0][0], tour[len(tour) // 2][0]], [0, 0])
    twin, other = (agent.navigator.perceive(Observation(views.rgb[[row]], views.depth[[row]])) for row in range(2))
    for steps, links in [((3, 3), 2), ((3, -2.1), 2), ((0.9, 0.9j), 2), ((3, -3), 1)]:
        mapper = Mapper(Album.empty(128), agent.require_spotter("the test"))
        with torch.inference_mode():
            for view, step in zip((twin, other, twin), (0, *steps), strict=True):
                mapper.update(view, Pose(torch.tensor([complex(step)]), torch.tensor([1 + 0j])))
        assert len(mapper.album.links.ends) == links and len(mapper.album) == links + 1


def test_a_wrong_place_is_given_up_once_the_views_speak_for_another(agent, tour, memory, look):
    """It is first shown one end of the tour, as if a room at the other end looked the same."""
    agent.reset(None, memory)
    for step, (position, yaw, action) in enumerate([tour[-1], *tour[:50]]):
        views = look([position], [yaw])
        agent.step(Observation(views.rgb[0], views.depth[0]), action)
        if step in (0, 50):
            assert complex(*agent.pose[:2]) == pytest.approx(seen_from(*tour[0][:2], position), abs=0.2)
    assert len(agent.memory.album) <= len(memory.album) + 2


def ring(count, drift=0.0):
    """Keyframes 1 m apart round a circle, reckoned with that many radians of drift a step, and linked all round."""
    turn, poses = torch.tensor([math.tau / count * 1j]).exp(), [Pose.still(1)]
    drifted = Pose(torch.tensor([1 + 0j]), turn * torch.tensor(1j * drift).exp())
    while len(poses) < count:
        poses.append(poses[-1].then(drifted))
    ends = torch.stack([torch.arange(count), torch.arange(count).roll(-1)], 1)
    links = Links(ends, Pose.joined([drifted] * count), torch.ones(count))
    return Album((None,) * count, Keyframes(torch.zeros(count, 1), Pose.joined(poses)), links)


def test_closing_a_loop_spreads_its_drift():
    truth, album = ring(20).keyframes.poses.position, ring(20, drift=0.02)
    assert (album.keyframes.poses.position - truth).abs().max() > 1
    assert (album.layout.position - truth).abs().max() < 0.15


def test_a_route_that_leads_nowhere_is_shut_and_then_the_goal_is_given_up(encoders):
    mapper, zero = Mapper(ring(24), None), torch.zeros(1)
    mapper.anchor = 0
    guide, floor = Guide(Destinations(torch.tensor([8]), zero + 0j, zero, zero, zero)), Floor.unknown(1, zero.device)
    floor.seen_from[:], floor.corner[:] = 1, -4 - 4j
    moving = Reckoning.start(1, encoders.panorama)
    for _ in range(2 * PATIENCE):
        assert guide.waypoint(mapper, replace(moving, is_still=~moving.is_still), floor, encoders.panorama)
    ways = [guide.waypoint(mapper, moving, floor, encoders.panorama) for _ in range(3 * PATIENCE)]
    ahead = [encoders.panorama.sector_directions[ways[step].sector].real for step in (0, PATIENCE + 5)]
    assert ahead[0] > 0 > ahead[1] and ways[-1] is None


def test_only_our_own_agents_can_be_given_a_map(tmp_path):
    with pytest.raises(TsgmError, match="robot"):
        evaluate(EvaluateConfig(tmp_path, Benchmark(robot=Robot(tour=1))), object())
    with pytest.raises(TsgmError, match="share"):
        Robot(tour=50)
