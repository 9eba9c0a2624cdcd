import math

import numpy as np
import pytest

from tsgm.core.actions import Action
from tsgm.houses import split_houses
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episode_files import read_episodes
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.sampling import generate_episodes
from tsgm.tasks.walk import Walk


def follow(sim, episode, motion):
    walk = Walk(sim, episode, Protocol(motion=motion), np.random.default_rng(episode.seed))
    actions = []
    while not walk.done:
        actions.append(expert_action(walk))
        walk.step(actions[-1])
    return walk.measures(), actions


def assert_expert(name, scores):
    success, spl = np.mean([(measures.success, measures.spl) for measures in scores], axis=0)
    print(f"{name}: success {success:.3f}, SPL {spl:.3f}, {np.mean([one.steps for one in scores]):.0f} steps")
    assert success >= 0.99 and spl >= 0.95


@pytest.mark.parametrize(("yaw", "turn"), [(math.pi / 2, Action.RIGHT), (-math.pi / 2, Action.LEFT)])
def test_it_turns_the_short_way_walks_and_stops(hall, yaw, turn):
    measures, actions = follow(hall, Episode("0", "hall.glb", (0, 0, 0), yaw, (0, 0, -3.1)), Motion(noise=0))
    assert actions[:8] == [turn] * 8 and actions.count(Action.FORWARD) == 9 and len(actions) <= 19
    assert measures.spl == 1


@pytest.mark.parametrize("sliding", [True, False])
@pytest.mark.parametrize("motion", [{}, {"noise": 0}, {"turn_angle": 30}, {"forward_step": 0.4, "noise": 2}])
def test_it_rounds_the_corners_of_a_narrow_passage(write_floors, tmp_path, motion, sliding):
    sim = Simulator.open(write_floors(tmp_path / "u.glb", (0, 0, 0.7, 4, 0), (0, 3.3, 2, 4, 0), (1.3, 0, 2, 4, 0)))
    episode = Episode("0", "u.glb", (0.35, 0, 0.5), 0.3, (1.65, 0, 0.5))
    assert follow(sim, episode, Motion(sliding=sliding, **motion))[0].success == 1


@pytest.mark.parametrize("sliding", [True, False])
def test_reference_homes(reference_home, sliding):
    sim = Simulator.open(reference_home / f"{reference_home.name}.glb")
    episodes = read_episodes(reference_home / "episodes.json.gz")
    scores = [follow(sim, episode, Motion(sliding=sliding))[0] for episode in episodes]
    assert_expert(f"{reference_home.name}, sliding {sliding}", scores)


def test_it_backs_away_where_coarse_turns_leave_no_step_ahead(shared):
    sim = Simulator.open(shared / "reference/studio/studio.glb")
    episodes = read_episodes(shared / "reference/studio/episodes.json.gz")
    assert_expert("coarse turns", [follow(sim, one, Motion(turn_angle=30, sliding=False))[0] for one in episodes])


def test_generated_houses():
    paths = split_houses("validation", 2)
    episodes, sims = generate_episodes(paths, 30, 0), {path.name: Simulator.open(path) for path in paths}
    assert len(episodes) == 30 and len({episode.scene for episode in episodes}) == 2
    assert_expert("houses", [follow(sims[episode.scene], episode, Motion())[0] for episode in episodes])
