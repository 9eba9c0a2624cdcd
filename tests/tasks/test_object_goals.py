import gzip
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from tsgm import Action, Simulator, TsgmError
from tsgm.core.categories import CATEGORIES, GOALS
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body, Rig
from tsgm.sim.gltf import write_gltf
from tsgm.sim.mesh import Part
from tsgm.sim.objects import read_objects
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.benchmark import Benchmark, load_benchmark
from tsgm.tasks.cameras import present_view
from tsgm.tasks.env import EnvConfig
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.expert import expert_action
from tsgm.tasks.object_env import ObjectEnv
from tsgm.tasks.object_sampling import generate_object_episodes
from tsgm.tasks.protocol import FrontCamera, Motion, Protocol
from tsgm.tasks.view_points import find_targets
from tsgm.tasks.walk import Walk, view_points

EXACT = Protocol("objectgoal", motion=Motion(noise=0), front=FrontCamera(90, 33, 25))
SIDES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
SOFA = (-1, 0, -0.9), (1, 0.8, -0.1)


def block(name, low, high, instance=0):
    corners = np.stack(np.meshgrid(*zip(low, high, strict=True), indexing="ij"), -1).reshape(8, 3)
    faces = np.concatenate([SIDES[:, :3], SIDES[:, [0, 2, 3]]]).astype(np.int32)
    return Part(name, corners.astype(np.float32), faces, np.ones((8, 3), np.float32), instance=instance)


def parlour(folder, name="couch_1"):
    """A sofa with its back to a wall at z = 0, which can be walked round at either end."""
    floor, wall = block("floor", (-4, -0.1, -4), (4, 0, 4)), block("wall", (-3, 0, -0.05), (3, 2.5, 0.05))
    write_gltf(
        [floor, wall, block(name, *SOFA, instance={"couch_1": 1, "geometry_7": 7}.get(name, 0))],
        path := folder / "parlour.glb",
    )
    sofa = {"id": 1, "category": "Sofa", "center": np.mean(SOFA, 0).tolist(), "size": np.ptp(SOFA, axis=0).tolist()}
    path.with_suffix(".objects.json").write_text(json.dumps({"objects": [sofa]}))
    return Simulator.open(path)


def gaps(points, box):
    return np.linalg.norm(np.maximum(box[0] - points, points - box[1]).clip(min=0)[..., ::2], axis=-1)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return parlour(tmp_path_factory.mktemp("room"))


@pytest.fixture(scope="module")
def episodes(house):
    return generate_object_episodes([house.path], 12, 0)


@pytest.mark.parametrize("name", ["couch_1", "a mesh with no id", "geometry_7"])
def test_view_points_fill_the_metre_before_an_object_and_not_behind_its_wall(tmp_path, name):
    sim = parlour(tmp_path, name)
    assert sim.shows_objects == (name == "couch_1")
    (sofa,) = find_targets(sim, GOALS)["couch"]
    assert gaps(sofa.view_points, np.array(SOFA)).max() <= 1 and sofa.view_points[:, 2].max() < 0
    spots = sim.navmesh.sample(np.random.default_rng(0), 3000, int(sim.navmesh.island_areas.argmax()))
    inside = spots[(gaps(spots, np.array(SOFA)) < 0.9) & (gaps(spots, np.array(SOFA)) > 0.3) & (spots[:, 2] < -0.35)]
    assert len(inside) > 50 and np.linalg.norm(inside[:, None] - sofa.view_points, axis=2).min(1).max() < 0.1


def test_the_nearest_of_many_points_is_the_one_that_their_own_routes_give(house, spots):
    region, routes = house.navmesh.region(spots[:20]), house.navmesh.routes_to(spots[:20])
    for start in spots[20:]:
        distances = routes.distances(start)
        assert region.nearest(start) == (pytest.approx(distances.min(), abs=1e-4), distances.argmin())


def test_episodes_start_two_metres_from_view_points_that_see_their_object(house, episodes):
    assert len({one.categories for one in episodes[:4]}) == 4
    for episode in episodes:
        assert np.linalg.norm(view_points(episode.targets) - episode.start_position, axis=1).min() >= 2
        for target in episode.targets:
            assert house.categories[target.id] == episode.categories[0]
            assert gaps(target.view_points, target.box).max() <= 1
            some, rig = target.view_points[::40], Rig((135, 45, -45, -135), 90, 72, 192)
            seen = house.render(some, quaternion_from_yaw(np.zeros(len(some))), rig).instances
            assert (seen == target.id).any((1, 2)).all()


def test_the_expert_finds_every_object(house, episodes):
    for episode in episodes:
        walk = Walk(house, episode, Protocol("objectgoal"), np.random.default_rng(0))
        assert walk.distance == pytest.approx(episode.geodesic_distance)
        while not walk.done:
            walk.step(expert_action(walk))
        assert walk.measures().success == 1 and walk.measures().spl > 0.8 and walk.distance < 0.1


def test_a_stop_behind_the_wall_fails_though_it_is_near_the_box(room):
    episode = generate_object_episodes([room.path], 1, 0)[0]
    walk = Walk(room, replace(episode, start_position=(0, episode.start_position[1], 0.4)), EXACT, None)
    walk.step(Action.STOP)
    measures = walk.measures()
    assert measures.success == 0 and measures.distance_to_goal > 4
    assert measures.distance_to_success == pytest.approx(measures.distance_to_goal - 0.1)


def test_looking_tilts_the_forward_camera_alone_and_gps_follows_habitat(room):
    episode = generate_object_episodes([room.path], 1, 0)[0]
    height = episode.start_position[1]
    walk = Walk(room, replace(episode, start_position=(0, height, 3), start_yaw=0), EXACT, np.random.default_rng(0))
    level = present_view(walk, all_sensors=True)
    walk.step(Action.LOOK_DOWN)
    down = present_view(walk, all_sensors=True)
    assert level.front.depth[12, 16] == pytest.approx(2.95, abs=1e-3) and down.front.tilt == -30
    assert down.front.depth[12, 16] == pytest.approx(2 * (height + 0.88), abs=1e-3)
    assert (down.rgb == level.rgb).all() and walk.path_length == 0 and walk.steps == 1
    for action in [Action.FORWARD] * 2 + [Action.RIGHT] * 9 + [Action.FORWARD]:
        walk.step(action)
    moved = present_view(walk, all_sensors=True)
    assert_allclose([*moved.gps, moved.compass], [0.5, 0.25, -math.pi / 2], atol=1e-4)
    assert present_view(walk).gps is None


def test_files_keep_view_points_once_for_each_goal_and_choose_their_own_protocol(episodes, tmp_path):
    write_episodes(episodes, path := tmp_path / "val.json.gz")
    document = json.loads(gzip.decompress(path.read_bytes()))
    assert len(document["goals_by_category"]) == len({one.categories for one in episodes})
    for read, written in zip(read_episodes(path), episodes, strict=True):
        assert replace(read, start_yaw=0) == replace(written, start_yaw=0)
        assert (view_points(read.targets) == view_points(written.targets)).all()
    benchmark = load_benchmark(None, [f"data.episodes={path}", f"data.scenes={tmp_path}"])
    assert (benchmark.task, benchmark.success_distance, benchmark.max_steps) == ("objectgoal", 0.1, 500)
    assert Benchmark(task="objectgoal").success_distance == 0.1 and load_benchmark().task == "imagegoal"

    next(iter(document["goals_by_category"].values()))[0]["view_points"][0]["agent_state"]["position"] = [0, "x", 0]
    (path := tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(TsgmError, match=r"bad\.json, episodes\[0\]: view_points must be"):
        read_episodes(path)


@pytest.mark.parametrize(("name", "category", "count"), [("mp3d", "towel", 666), ("hm3d_v1", "toilet", 54)])
def test_published_sets_come_with_their_view_points(shared, name, category, count):
    first = read_episodes(shared / "data" / "episodes" / f"objectnav_{name}" / "val_mini")[0]
    assert first.categories == (category,) and len(view_points(first.targets)) == count


def test_scenes_without_boxes_or_goals_are_explained(tmp_path):
    path = parlour(tmp_path).path
    with pytest.raises(TsgmError, match="no scene has a bed"):
        generate_object_episodes([path], 3, 0, categories=["bed"])
    labels = path.with_suffix(".objects.json")
    labels.write_text(labels.read_text().replace('"size"', '"extent"'))
    with pytest.raises(TsgmError, match=r"parlour\.objects\.json must be JSON.*'size'"):
        read_objects(labels)
    labels.unlink()
    with pytest.raises(TsgmError, match=r"put a NAME\.objects\.json"):
        generate_object_episodes([path], 3, 0)


def test_where_training_says_to_stop_an_evaluation_gives_success(house):
    """Training has its own, coarser, view points. Its shortest way must lead to them too."""
    pool, rng = ScenePool([house.path], SimulatorConfig(), Body(), Rig()), np.random.default_rng(0)
    protocol, config = Protocol("objectgoal", success_distance=1), EnvConfig(categories=GOALS, other_robots=0)
    env, targets, misses = (
        ObjectEnv(pool, protocol, 16, rng, config, torch.device("cpu")),
        find_targets(house, GOALS),
        [],
    )
    for _ in range(120):
        labels = env.observe()[1]
        assert_allclose(labels.distances.amin(1), labels.distance, atol=1e-4)
        for row in (labels.distance < 0.85).nonzero()[:, 0].tolist():
            points = view_points(targets[CATEGORIES[env.goals(torch.tensor(row))]])
            misses.append(house.navmesh.region(points).distance(env.walks.records["position"][row].numpy()))
        way = (labels.shortest_way.argmax(1) + 48) % 96 - 48
        turns = torch.where(way > 0, Action.LEFT, Action.RIGHT)
        env.step(torch.where(labels.distance < 0.85, Action.STOP, torch.where(abs(way) <= 2, Action.FORWARD, turns)))
    assert len(misses) > 20 and max(misses) < 0.1
