"""A wide robot with a laser follows a tour that hugged a corner, so the keyframes beyond it are out of sight."""

import math

import numpy as np
import pytest

from tsgm import Action, Agent, ImageGoal, Laser, Observation, Odometry, Simulator
from tsgm.core.poses import from_plane, quaternion_from_yaw, seen_from
from tsgm.core.rig import Body
from tsgm.evaluation.drivers import ContestantDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.houses import split_houses
from tsgm.tasks.cameras import SCANNER
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import sample_episode


def sense(sim, position, yaw, shift=0j, turn=0.0):
    pose = [position], quaternion_from_yaw([yaw])
    views, ranges = sim.render(*pose), sim.render(*pose, SCANNER).depth[0, 0] * SCANNER.column_stretch()
    laser, odometry = Laser(ranges, SCANNER.column_bearings()), Odometry(shift.real, shift.imag, turn)
    return Observation(views.rgb[0], views.depth[0], laser=laser, odometry=odometry)


@pytest.mark.parametrize(("seed", "distances", "radius", "slides"), [(3, (4, 6), 0.3, True), (6, (5, 7), 0.18, False)])
def test_it_rounds_a_blind_corner_without_turning_back(seed, distances, radius, slides):
    sim, agent = Simulator.open(split_houses("validation", 1)[0], body=Body(radius)), Agent.load(radius=0.23)
    episode = sample_episode(sim, np.random.default_rng(seed), *distances)
    corners = sim.navmesh.shortest_path(episode.start_position, episode.goal_position)
    along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    agent.reset(None)
    position, yaw = corners[0], 0.0
    for distance in np.arange(0, along[-1], 0.22):
        reached = np.array([np.interp(distance, along, axis) for axis in corners.T])
        agent.step(sense(sim, reached, yaw + 0.2, complex(seen_from(position, yaw, reached)), 0.2))
        position, yaw = reached, yaw + 0.2

    photo = sense(sim, episode.goal_position, 1.0)
    agent.reset(ImageGoal(photo.rgb, photo.depth), agent.memory)
    position, yaw = sim.try_step(corners[0], corners[0] + from_plane(0.2 + 0.2j)), 2.0
    action, shift, turn, followed = None, 0j, 0.0, 0
    for _ in range(100):
        is_blocked = action == Action.FORWARD and abs(shift) < 0.2
        action = agent.step(sense(sim, position, yaw, shift, turn), blocked=is_blocked)
        followed += agent.is_following_map
        if action == Action.STOP:
            break
        stride = from_plane(0.25 * np.exp(1j * yaw) * (action == Action.FORWARD))
        reached = sim.try_step(position, position + stride, slides)
        shift = complex(seen_from(position, yaw, reached))
        turn = math.radians(10) * ((action == Action.LEFT) - (action == Action.RIGHT))
        position, yaw = reached, yaw + turn
    assert action == Action.STOP and followed > 10 and sim.geodesic_distance(position, episode.goal_position) < 1


def test_a_careful_robot_goes_nearer_to_a_photo_that_has_no_depth(house):
    episodes = [sample_episode(house, np.random.default_rng(seed), 1.5, 3) for seed in range(6)]
    distances = []
    for radius in (0.18, 0.19):
        driver = ContestantDriver(Agent.load(radius=radius), "views")
        results, _ = run_episodes(driver, episodes, lambda _: house, Protocol(max_steps=60))
        distances.append(np.median([result.distance_to_goal for result in results]))
    assert distances[1] < distances[0] - 0.05
