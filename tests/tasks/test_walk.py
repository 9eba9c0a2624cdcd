import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from tsgm.core.actions import LEVEL_ACTIONS
from tsgm.core.errors import TsgmError
from tsgm.core.poses import seen_from
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episode_files import read_episodes
from tsgm.tasks.episodes import Episode
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.walk import Walk

STOP, FORWARD, LEFT, RIGHT = LEVEL_ACTIONS
EXACT = Protocol(motion=Motion(noise=0))


def walked(sim, actions=(), protocol=EXACT, start=(0, 0), goal=(0, -2.1), yaw=0.0, **changes):
    """From `start` toward `goal`, both (x, z); by default the goal is 2.1 m straight ahead."""
    height = float(sim.navmesh.snap(np.zeros(3))[1])
    episode = Episode("0", "hall.glb", (start[0], height, start[1]), yaw, (goal[0], height, goal[1]))
    walk = Walk(sim, replace(episode, **changes), protocol, np.random.default_rng(0))
    for action in actions:
        walk.step(action)
    return walk


def test_actions_move_in_habitats_frame(hall):
    walk = walked(hall, [FORWARD] * 2 + [LEFT] * 10 + [RIGHT] + [FORWARD] * 4)
    np.testing.assert_allclose(walk.position[[0, 2]], [-1, -0.5], atol=1e-4)
    assert walk.yaw == pytest.approx(math.pi / 2)
    assert walk.distance == pytest.approx(math.hypot(1, 1.6), abs=1e-3)
    np.testing.assert_allclose(walk.nearest_goal(walk.position), walk.episode.goal_position, atol=1e-4)
    assert not walk.done


def test_a_noisy_turn_slips_in_the_frame_it_started_from(hall):
    start = walked(hall, yaw=1.0)
    walk = walked(hall, [LEFT], Protocol(motion=Motion(turn_angle=90)), yaw=1.0)
    assert seen_from(start.position, 1.0, walk.position) == pytest.approx(0.18j, abs=0.06)
    assert walk.measures().path_length == pytest.approx(math.dist(start.position, walk.position))


def test_measures_of_a_detour(hall):
    detour = [RIGHT] * 18 + [FORWARD] * 4 + [LEFT] * 18 + [FORWARD] * 10
    expected = {
        "success": 1,
        "spl": 2.1 / 3.5,
        "soft_spl": (1 - 0.6 / 2.1) * 2.1 / 3.5,
        "distance_to_goal": 0.6,
        "distance_to_success": 0,
        "path_length": 3.5,
        "shortest_distance": 2.1,
        "steps": 51,
        "collisions": 0,
    }
    assert asdict(walked(hall, [*detour, STOP]).measures()) == pytest.approx(expected, abs=1e-3)
    unstopped = expected | {"success": 0, "spl": 0, "steps": 50}
    assert asdict(walked(hall, detour).measures()) == pytest.approx(unstopped, abs=1e-3)


def test_success_needs_to_be_strictly_nearer_than_the_limit(hall):
    limit = walked(hall).distance
    assert walked(hall, [STOP], replace(EXACT, success_distance=limit)).measures().success == 0
    assert walked(hall, [STOP], replace(EXACT, success_distance=limit + 1e-6)).measures().spl == 1


def test_walking_away_or_starting_on_the_goal_scores_within_range(hall):
    assert walked(hall, [FORWARD, STOP], yaw=math.pi).measures().soft_spl == 0
    assert walked(hall, [STOP], goal=(0, 0)).measures().spl == 1


def test_only_the_step_limit_ends_a_stuck_episode(hall):
    walk = walked(hall, [LEFT] * 499)
    assert not walk.done
    walk.step(LEFT)
    assert walk.done
    with pytest.raises(TsgmError, match="is over"):
        walk.step(STOP)


def test_a_stop_on_the_last_step_counts(hall):
    assert walked(hall, [FORWARD] * 5 + [STOP], replace(EXACT, max_steps=6)).measures().success == 1


@pytest.mark.parametrize("sliding", [True, False])
def test_walls_collide_and_sliding_moves_along_them(hall, sliding):
    protocol = Protocol(motion=Motion(noise=0, sliding=sliding))
    walk = walked(hall, [FORWARD] * 4, protocol, start=(0, -4.5), yaw=math.pi / 4)
    before, collisions = walk.position, walk.collisions
    walk.step(FORWARD)
    assert walk.collided and walk.measures().collisions == collisions + 1
    assert before[0] - walk.position[0] == pytest.approx(0.25 / math.sqrt(2) if sliding else 0, abs=0.01)
    walk.step(LEFT)
    assert not walk.collided


def test_goal_headings(hall):
    def heading(rule, **changes):
        return walked(hall, protocol=replace(EXACT, goal_heading=rule), yaw=0.5, **changes).goal_yaw

    assert heading("start", goal_yaw=2.0) == 0.5
    assert heading("episode", goal_yaw=2.0) == 2.0
    assert heading("random") == heading("random", scene="elsewhere/hall.glb", goal_yaw=2.0)
    counts, _ = np.histogram([heading("random", id=str(number)) for number in range(200)], 4, (-math.pi, math.pi))
    assert counts.sum() == 200 and counts.min() > 25
    with pytest.raises(TsgmError, match="goal_heading"):
        heading("episode")


def test_an_episodes_seed_is_the_same_in_every_process():
    assert Episode("7", "hall.glb", (1, 0, 2), 0, (3, 0, 4)).seed == 11137373109976506173


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"goal": (8, 0)}, "no path leads"),
        ({"start": (-6, 0)}, "its start .* from any walkable floor"),
        ({"goal": (0, 50)}, "its goal .* from any walkable floor"),
        ({"categories": ("bed",)}, r"is for the task objectgoal"),
    ],
)
def test_an_episode_that_cannot_be_walked_is_refused(hall, changes, message):
    with pytest.raises(TsgmError, match=f"episode 0 of hall.glb.*{message}"):
        walked(hall, **changes)


def test_a_start_placed_for_a_slimmer_body_is_walked(hall):
    assert walked(hall, [FORWARD] * 5 + [STOP], start=(-4.9, 0), goal=(-4.9, -2)).measures().success == 1


def test_an_unknown_action_is_refused(hall):
    with pytest.raises(TsgmError, match="4 is not an action"):
        walked(hall, [4])


def test_replays_end_and_score_as_in_habitat(reference_home):
    sim = Simulator.open(reference_home / f"{reference_home.name}.glb")
    episodes = {episode.id: episode for episode in read_episodes(reference_home / "episodes.json.gz")}
    actions = {"stop": STOP, "move_forward": FORWARD, "turn_left": LEFT, "turn_right": RIGHT}
    agreed = []
    for replay in map(json.loads, (reference_home / "replays.jsonl").read_text().splitlines()):
        protocol = Protocol(motion=Motion(noise=0, sliding=replay["sliding"]))
        walk = Walk(sim, episodes[replay["episode_id"]], protocol, np.random.default_rng(0))
        for name in replay["actions"]:
            walk.step(actions[name])
        measures = walk.measures()
        agreed.append(
            math.dist(walk.position, replay["final_position"]) < 0.1
            and measures.success == replay["success"]
            and abs(measures.spl - replay["spl"]) < 0.03
            and abs(measures.soft_spl - replay["soft_spl"]) < 0.03
        )
    print(f"{reference_home.name}: {sum(agreed)} of {len(agreed)} replays agree")
    assert np.mean(agreed) >= 0.85
