import json
import math
from itertools import pairwise, product

import numpy as np
import pytest
import torch

from tsgm import Action, TsgmError
from tsgm.core.categories import GOALS
from tsgm.core.files import packaged
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.benchmark import load_benchmark
from tsgm.tasks.env import EnvConfig, TrainingEnv
from tsgm.tasks.episode_files import read_episodes
from tsgm.tasks.itinerary import shortest_itinerary
from tsgm.tasks.object_env import ObjectEnv
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.walk import Walk


def test_the_best_first_stop_is_not_the_nearest(hall):
    def along(*metres):
        return np.array([hall.navmesh.snap([x, 0, 0]) for x in metres])

    points, legs = shortest_itinerary(hall.navmesh, along(0)[0], [along(-1, *np.linspace(2, 3, 200)), along(4)])
    assert points[0, 0] >= 2 and sum(legs) == pytest.approx(4, abs=1e-3)
    assert sum(shortest_itinerary(hall.navmesh, along(0)[0], [along(1), along(8)])[1]) == math.inf


def test_an_itinerary_is_the_shortest_of_all_that_could_be_tried(house, spots):
    navmesh = house.navmesh
    for start, *others in np.random.default_rng(0).permuted(np.tile(np.arange(13), (5, 1)), axis=1):
        stages = spots[others].reshape(3, 4, 3)
        routes = [[spots[start], *points] for points in product(*stages)]
        best = min(([navmesh.geodesic_distance(*leg) for leg in pairwise(route)] for route in routes), key=sum)
        assert shortest_itinerary(navmesh, spots[start], stages)[1] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("goals", [2, 3])
def test_the_expert_finds_each_category_in_turn(tsgm, house, tmp_path, goals):
    path, scenes = tmp_path / "errands.json.gz", tmp_path / "scenes"
    scenes.mkdir()
    for file in house.path.parent.glob(f"{house.path.stem}.*"):
        (scenes / file.name).symlink_to(file)
    tsgm(
        "episodes",
        "generate",
        "--task",
        "multion",
        "--scenes",
        scenes,
        "--count",
        3,
        "--out",
        path,
        f"data.goals={goals}",
    )
    episodes = read_episodes(path)
    assert all(len(set(one.categories)) == 1 + len(one.later_targets) == goals for one in episodes)
    tsgm("evaluate", "--episodes", path, "--scenes", scenes, "--agent", "expert", "--out", tmp_path, "--videos", 0)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [leg["success"] for leg in metrics["legs"]] == [1] * goals and metrics["spl"] > 0.7
    first = json.loads((tmp_path / "episodes.jsonl").read_text().splitlines()[0])
    assert tuple(leg["category"] for leg in first["legs"]) == episodes[0].categories
    assert first["shortest_distance"] == pytest.approx(episodes[0].geodesic_distance, abs=0.01)


def test_the_teacher_goes_straight_to_a_category_that_an_earlier_leg_came_across(house):
    protocol = Protocol("objectgoal", success_distance=99)
    pool = ScenePool([house.path], SimulatorConfig(), protocol.body, protocol.rig)
    env = ObjectEnv(pool, protocol, 48, np.random.default_rng(0), EnvConfig(categories=GOALS), torch.device("cpu"), 2)
    first = env.observe()[1]
    onward = torch.tensor(env.step(torch.full((48,), Action.STOP)).onward)
    met = first.surroundings.by_category(first.surroundings.seen)[onward, env.goals(onward)]
    assert not first.was_met.any() and met.any() and not met.all()
    assert (env.observe()[1].was_met[onward] == met).all()


def test_the_task_has_its_own_name():
    benchmark = load_benchmark(None, ["task=multion", "data.goals=2"])
    assert (benchmark.task, benchmark.data.goals, benchmark.success_distance) == ("objectgoal", 2, 0.1)
    assert load_benchmark(packaged("habitat_configs") / "imagegoal.yaml", ["task=multigoal"]).data.goals == 3


def test_the_published_set_of_cylinders_is_refused_with_the_reason(shared, hall):
    episode = read_episodes(shared / "data/episodes/multion_3on/val/val.json.gz")[0]
    with pytest.raises(TsgmError, match="has no view points"):
        Walk(hall, episode, Protocol("objectgoal"), np.random.default_rng(0))


@pytest.mark.parametrize(("kind", "task"), [(TrainingEnv, "imagegoal"), (ObjectEnv, "objectgoal")])
def test_in_training_a_success_leads_on_from_the_same_pose_and_a_failure_does_not(house, kind, task):
    def stops(success_distance):
        protocol = Protocol(task, success_distance=success_distance)
        pool = ScenePool([house.path], SimulatorConfig(), protocol.body, protocol.rig)
        config = EnvConfig(categories=GOALS)
        env = kind(pool, protocol, 4, np.random.default_rng(0), config, torch.device("cpu"), goals=2)
        for _ in range(2):
            before = env.walks.records.read().copy()
            onward = env.step(torch.full((4,), Action.STOP)).onward
            after = env.walks.records.read()
            assert all((before[name][onward] == after[name][onward]).all() for name in ("position", "yaw"))
            assert (before["goal"][onward] != after["goal"][onward]).all() and np.isfinite(after["distance"]).all()
            yield onward

    assert list(stops(99)) == [[0, 1, 2, 3], []] and list(stops(0.01)) == [[], []]
