import json

import numpy as np
import pytest
import shapely
import typer
from typer.testing import CliRunner

from tsgm import Simulator
from tsgm.cli.houses import houses
from tsgm.core.errors import TsgmError
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Rig
from tsgm.houses import generate_house, split_houses, write_house
from tsgm.sim.objects import read_rooms, rooms_at


@pytest.fixture(scope="module", params=range(8))
def built(request, tmp_path_factory):
    house = generate_house(request.param)
    return house, Simulator.open(write_house(house, tmp_path_factory.mktemp("house")))


def floor_points(simulator, count):
    navmesh = simulator.navmesh
    return navmesh.sample(np.random.default_rng(0), count, int(navmesh.island_areas.argmax()))


def test_the_biggest_island_reaches_every_room_and_stays_indoors(built):
    house, simulator = built
    x, y, z = floor_points(simulator, 20_000).T
    for room in house.rooms:
        inside = shapely.contains_xy(shapely.Polygon(room.polygon), x, z)
        assert (inside & (np.abs(y - room.floor_y) < 0.3)).any(), room.name
    indoors = shapely.union_all([shapely.Polygon(room.polygon).buffer(0.15) for room in house.rooms])
    assert shapely.contains_xy(indoors, x, z).all()
    assert y.max() < house.rooms[-1].floor_y + 0.7


def test_no_crack_opens_where_floors_and_walls_meet(built):
    _, simulator = built
    points = floor_points(simulator, 100)
    points = points[points[:, 1] < 0.2] * (1, 0, 1)
    # From below the lowest sill, every ray that points down must land on something.
    views = simulator.render(points, quaternion_from_yaw(np.arange(len(points))), Rig(elevation=0.05))
    assert (views.depth[:, 32:] > 0).mean() > 0.9999


def test_the_objects_file_lists_what_is_seen(built):
    house, simulator = built
    listed = json.loads(simulator.path.with_suffix(".objects.json").read_text())["objects"]
    assert list(listed[0]) == ["id", "name", "category", "center", "size"]
    assert len(listed) == len(house.objects)
    seen = set(np.unique(simulator.render(floor_points(simulator, 60), quaternion_from_yaw(np.zeros(60))).instances))
    assert seen - {0} <= {item["id"] for item in listed}
    assert len(seen) > 0.8 * len(listed)


def test_the_objects_file_outlines_the_rooms(built):
    house, simulator = built
    rooms = read_rooms(simulator.path.with_suffix(".objects.json"))
    assert [room.name for room in rooms] == [room.name for room in house.rooms]
    found = rooms_at(rooms, floor_points(simulator, 5000))
    assert set(found) - {-1} == set(range(len(rooms)))
    assert (found >= 0).mean() > 0.9


@pytest.mark.parametrize("room", [{"name": "hall"}, {"name": "hall", "floor_y": 0, "polygon": [[0, 0], [1, 1]]}, 3])
def test_a_bad_room_is_explained(tmp_path, room):
    (tmp_path / "home.objects.json").write_text(json.dumps({"objects": [], "rooms": [room]}))
    with pytest.raises(TsgmError, match=r"home\.objects\.json must be JSON whose `rooms`"):
        read_rooms(tmp_path / "home.objects.json")


def test_splits_are_disjoint_and_made_once():
    paths = [split_houses(split, 1)[0] for split in ("train", "validation", "test")]
    assert [path.name for path in paths] == ["house_0.glb", "house_1000000000.glb", "house_2000000000.glb"]
    written = paths[0].stat().st_mtime_ns
    assert split_houses("train", 2)[0].stat().st_mtime_ns == written


@pytest.mark.parametrize(("split", "count", "message"), [("val", 1, "train, validation, test"), ("test", -1, "-1")])
def test_a_bad_split_is_explained(split, count, message):
    with pytest.raises(TsgmError, match=message):
        split_houses(split, count)


def test_the_command_writes_three_files_a_house(tmp_path):
    app = typer.Typer()
    app.command()(houses)
    result = CliRunner().invoke(app, ["--count", "2", "--seed", "7", "--out", str(tmp_path / "new")])
    assert result.exit_code == 0
    expected = {f"house_{seed}.{suffix}" for seed in (7, 8) for suffix in ("glb", "navmesh", "objects.json")}
    assert {path.name for path in (tmp_path / "new").iterdir()} == expected
    assert CliRunner().invoke(app, ["--count", "0", "--out", str(tmp_path)]).exit_code == 2
