from collections import Counter

import numpy as np
import pytest

from tsgm.core.errors import TsgmError
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import DIFFICULTIES
from tsgm.tasks.sampling import generate_episodes, sample_episode

LARGE, SMALL, TINY = (0, 0, 9, 9, 0), (0, 0, 3.5, 3.5, 0), (0, 0, 1.6, 1.6, 0)


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_episodes_lie_in_their_bin(hall, difficulty):
    rng = np.random.default_rng(0)
    shortest, longest = DIFFICULTIES[difficulty]
    for _ in range(30):
        episode = sample_episode(hall, rng, shortest, longest)
        distance = hall.geodesic_distance(np.array(episode.start_position), np.array(episode.goal_position))
        assert shortest <= distance <= longest
        assert (episode.difficulty, episode.geodesic_distance) == (difficulty, pytest.approx(distance))


def test_every_floor_and_heading_is_used_but_no_bed_top(hall):
    rng = np.random.default_rng(0)
    episodes = [sample_episode(hall, rng, 0.5, 1.5) for _ in range(400)]
    starts = np.array([episode.start_position for episode in episodes])
    assert hall.navmesh.snap(np.array([3.5, 0.6, 3.5]))[1] > 0.5
    assert starts[:, 1].max() < 0.3
    assert 0.05 < np.mean(starts[:, 0] > 6) < 0.25
    yaws = np.array([(episode.start_yaw, episode.goal_yaw) for episode in episodes])
    assert np.abs(np.exp(1j * np.c_[yaws, yaws[:, 0] - yaws[:, 1]]).mean(axis=0)).max() < 0.15


def test_the_goal_is_on_the_starts_level(write_floors, tmp_path):
    stairs = [(3 + 0.5 * step, 0, 3.5 + 0.5 * step, 3, 0.1 * (step + 1)) for step in range(10)]
    sim = Simulator.open(write_floors(tmp_path / "stairs.glb", (0, 0, 3, 3, 0), *stairs, (8, 0, 11, 3, 1.1)))
    assert sim.geodesic_distance(np.array([2.0, 0, 1]), np.array([9.0, 1.1, 1])) < 8
    rng = np.random.default_rng(0)
    episodes = [sample_episode(sim, rng, 3, 10) for _ in range(50)]
    assert max(abs(episode.start_position[1] - episode.goal_position[1]) for episode in episodes) <= 0.5


def test_a_scene_without_such_a_pair_is_named(hall):
    with pytest.raises(TsgmError, match=r"hall\.glb that are 20 to 30 m apart"):
        sample_episode(hall, np.random.default_rng(0), 20, 30)


def test_any_prefix_is_balanced_and_the_seed_fixes_the_set(write_floors, tmp_path):
    paths = [write_floors(tmp_path / name / "mesh.glb", LARGE) for name in "abcd"]
    episodes = generate_episodes(paths, 26, seed=1)
    assert [episode.id for episode in episodes] == [str(number) for number in range(26)]
    assert len({episode.start_position for episode in episodes}) == 26
    for length in range(1, 27):
        scenes = Counter(episode.scene for episode in episodes[:length])
        difficulties = Counter(episode.difficulty for episode in episodes[:length])
        assert np.ptp([scenes[f"{name}/mesh.glb"] for name in "abcd"]) <= 2
        assert np.ptp([difficulties[name] for name in DIFFICULTIES]) <= 1
    assert episodes == generate_episodes(paths, 26, seed=1) != generate_episodes(paths, 26, seed=2)


def test_a_small_scene_hands_its_share_on(write_floors, tmp_path):
    paths = [write_floors(tmp_path / "small.glb", SMALL), write_floors(tmp_path / "large.glb", LARGE)]
    counts = Counter((episode.difficulty, episode.scene) for episode in generate_episodes(paths, 18, seed=0))
    assert (counts["easy", "small.glb"], counts["easy", "large.glb"], counts["hard", "large.glb"]) == (3, 3, 6)


def test_a_difficulty_that_fits_nowhere_is_reported(write_floors, tmp_path, capsys):
    episodes = generate_episodes([write_floors(tmp_path / "small.glb", SMALL)], 6, seed=0)
    assert Counter(episode.difficulty for episode in episodes) == {"easy": 3, "medium": 3}
    assert "hard episodes" in capsys.readouterr().err
    with pytest.raises(TsgmError, match="no scene has two places"):
        generate_episodes([write_floors(tmp_path / "tiny.glb", TINY)], 6, seed=0)
