"""The batch against `Walk`, and its teachers."""

import math
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from tsgm import Action, Simulator
from tsgm.core.errors import TsgmError
from tsgm.core.poses import seen_from
from tsgm.sim.stage import Stage
from tsgm.tasks.episodes import DIFFICULTIES, Episode
from tsgm.tasks.noise import mean_move
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.survey import Survey
from tsgm.tasks.teacher import BINS, Teachers
from tsgm.tasks.walk import Walk
from tsgm.tasks.walks import Start, Walks

CPU = torch.device("cpu")
EXACT = Protocol(motion=Motion(noise=0))


def begun(episodes, protocol=EXACT, yaw=0.0):
    """Each episode is a survey, a start and a goal."""
    walks = Walks(protocol, len(episodes), CPU)
    starts = [Start(*episode, yaw, 1.0, 0.25, 10.0, seed) for seed, episode in enumerate(episodes)]
    walks.begin(list(range(len(starts))), starts)
    return walks


def surveyed(sim):
    return Survey.draw(sim.navmesh, np.random.default_rng(0), CPU)


@pytest.mark.parametrize(
    "protocol", [replace(EXACT, max_steps=80), Protocol(motion=Motion(noise=0, sliding=False), stall_limit=6)]
)
def test_a_batch_over_two_scenes_goes_as_each_walk_does_alone(house, hall, protocol):
    rng, episodes, alone = np.random.default_rng(0), [], {}
    for row, sim in enumerate([hall, house] * 3):
        survey = surveyed(sim)
        start, goal = rng.choice(survey.pairs["hard"])
        episodes.append((survey, start, goal))
        episode = Episode("0", "scene", tuple(survey.spots[start]), 0.0, tuple(survey.spots[goal]))
        alone[row] = Walk(sim, episode, protocol, rng)
    walks, collisions = begun(episodes, protocol), 0
    while alone:
        actions = rng.choice(4, 6, p=[0.01, 0.74, 0.2, 0.05])
        ended = walks.step(torch.from_numpy(actions))
        for row, walk in list(alone.items()):
            walk.step(actions[row])
            for name in ("position", "yaw", "distance", "collided", "done"):
                np.testing.assert_allclose(walks.records[name][row], getattr(walk, name), atol=1e-6, err_msg=name)
            waypoint = walk.sim.navmesh.routes_to(walk.goal_points).waypoints(walk.position)[1][0]
            np.testing.assert_allclose(walks.records["waypoint"][row], waypoint, atol=1e-9)
            if walk.done:
                assert asdict(ended[row]) == pytest.approx(asdict(alone.pop(row).measures()))
                collisions += walk.collisions
    assert collisions > 10


def test_the_batch_draws_the_published_noise_afresh_for_each_row_and_step(hall):
    survey = Survey(hall.navmesh, np.array([[0, 0.1, 0], [0, 0.1, -4]]), CPU)
    walks, yaws = begun([(survey, 0, 1)] * 1000, Protocol()), [0]
    for _ in range(2):
        walks.step(torch.full((1000,), Action.LEFT))
        yaws.append(walks.records["yaw"].numpy().copy())
    first, second = np.degrees(yaws[1]), np.degrees(yaws[2] - yaws[1])
    assert first.mean() == pytest.approx(math.degrees(mean_move(Action.LEFT, Motion()).turn), abs=0.04)
    assert second.std() == pytest.approx(0.4156, rel=0.1)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


@pytest.mark.parametrize(("actions", "message"), [([4], "is not an action"), ([1, 1], "one action for each of the 1")])
def test_wrong_actions_are_refused(hall, actions, message):
    with pytest.raises(TsgmError, match=message):
        begun([(surveyed(hall), 0, 0)]).step(torch.tensor(actions))


def test_episodes_keep_to_their_difficulty_and_off_the_bed(hall):
    survey = surveyed(hall)
    for name, (shortest, longest) in DIFFICULTIES.items():
        assert (survey.spots[survey.pairs[name], 1] < 0.4).all()
        for start, goal in survey.spots[np.random.default_rng(0).choice(survey.pairs[name], 30)]:
            assert shortest <= hall.geodesic_distance(start, goal) <= longest


@pytest.fixture(scope="module")
def corridor(write_floors, tmp_path_factory):
    """A function from the z of some goals to their walks from the origin, and a function that labels those."""
    sim = Simulator.open(write_floors(tmp_path_factory.mktemp("corridor") / "corridor.glb", (-0.6, -8, 0.6, 8, 0)))
    survey = Survey(sim.navmesh, np.array([[0, 0.1, z / 2] for z in range(-15, 16)]), CPU)

    def open_walks(*goals):
        walks = begun([(survey, 15, 15 + 2 * z) for z in goals])
        teachers = Teachers(walks, sim.rig)

        def label():
            _, depth = Stage(sim.rig, CPU).render([sim] * len(goals), walks.records["position"], walks.records["yaw"])
            return teachers.label(depth, depth)

        return walks, label

    return open_walks


def test_the_teacher_gives_nothing_away_until_the_goal_could_be_seen(corridor):
    labels = corridor(-7, 7, 3)[1]()
    ahead, behind, in_sight = labels.exploring_way
    assert torch.equal(ahead, behind) and behind[0] > 0.9
    assert in_sight[BINS // 2] == 1
    assert labels.shortest_way.argmax(1).tolist() == [0, BINS // 2, BINS // 2]
    assert labels.goal_visible.tolist() == [False, False, True]


def test_the_teacher_turns_back_once_it_has_seen_the_end(corridor):
    walks, label = corridor(7)
    while label().exploring_way[0].argmax() == 0:
        walks.step(torch.tensor([Action.FORWARD]))
    assert -4.3 < walks.records["position"][0, 2] < -3.9  # The last spot is at -7.5, and is seen within 3.5 m.
    assert label().exploring_way[0, BINS // 2] == pytest.approx(1)


def test_the_goal_is_labelled_in_the_agents_frame(corridor):
    walks, label = corridor(-3)
    for action in [Action.LEFT] * 3 + [Action.FORWARD]:
        walks.step(torch.tensor([action]))
    labels, yaw = label(), math.radians(30)
    expected = seen_from(walks.records["position"][0].numpy(), yaw, [0, 0, -3])
    assert labels.goal_position.item() == pytest.approx(expected, abs=1e-5)
    assert labels.goal_heading.angle().item() == pytest.approx(1 - yaw)
    assert (labels.start_distance.item(), labels.distance.item()) == pytest.approx((3, abs(expected)), abs=0.01)
    assert labels.shortest_way.argmax() == round(np.angle(expected) / math.tau * BINS) % BINS
