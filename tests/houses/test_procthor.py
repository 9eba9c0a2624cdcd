import gzip
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tsgm import Simulator
from tsgm.cli import app
from tsgm.core.errors import TsgmError
from tsgm.houses.procthor import import_houses
from tsgm.sim.objects import read_rooms, rooms_at


def xyz(*numbers):
    return dict(zip("xyz", numbers, strict=True))


def room(name, kind, left, right):
    corners = [(left, 0), (left, 4), (right, 4), (right, 0)]
    walls = [
        {"id": f"{name}{index}", "roomId": name, "polygon": [xyz(x, y, z) for y in (0, 2.6) for x, z in sorted(ends)]}
        for index, ends in enumerate(zip(corners, corners[1:] + corners[:1], strict=True))
    ]
    return {"id": name, "roomType": kind, "floorPolygon": [xyz(x, 0, z) for x, z in corners]}, walls


def thing(asset, position, turn, *children):
    return {"assetId": asset, "position": xyz(*position), "rotation": xyz(0, turn, 0), "children": list(children)}


def two_rooms():
    """A bedroom from x = 0 to 4 and a kitchen from 4 to 8, with a doorway between z = 2.5 and 3.5."""
    (bedroom, first), (kitchen, second) = room("a", "Bedroom", 0, 4), room("b", "Kitchen", 4, 8)
    door = {"assetId": "Doorframe_1", "room0": "a", "room1": "b", "wall0": "a2", "wall1": "b0"}
    return {
        "rooms": [bedroom, kitchen],
        "walls": first + second,
        "doors": [door | {"holePolygon": [xyz(2.5, 0, 0), xyz(3.5, 2.1, 0)]}],
        "windows": [{"wall0": "a1", "holePolygon": [xyz(1, 1, 0), xyz(2, 2, 0)]}],
        "objects": [
            thing("Bed_1", (1.05, 0.5, 1), 90),
            thing("Countertop_L_8x6", (6.78, 0.45, 0.92), 0, thing("Plant_1", (6, 1.1, 0.3), 0)),
            thing("Fridge_1", (7.5, 0.9, 3.6), 180, thing("Plant_1", (7.5, 1, 3.6), 0)),
            thing("Egg_1", (3, 0.02, 1), 0),
        ],
    }


@pytest.fixture
def folder(tmp_path):
    sizes = {
        "Bed": ("Bed_1", 1.5, 1, 2),
        "CounterTop": ("Countertop_L_8x6", 2.4, 0.9, 1.8),
        "Fridge": ("Fridge_1", 0.8, 1.8, 0.7),
        "HousePlant": ("Plant_1", 0.3, 0.4, 0.3),
        "Egg": ("Egg_1", 0.04, 0.04, 0.04),
    }
    assets = {kind: [{"assetId": name, "boundingBox": xyz(*size)}] for kind, (name, *size) in sizes.items()}
    (tmp_path / "asset-database.json").write_text(json.dumps(assets))
    (tmp_path / "houses").mkdir()
    (tmp_path / "houses" / "flat.json").write_text(json.dumps(two_rooms()))
    return tmp_path / "houses"


def test_furniture_fills_its_box_and_faces_its_way(folder):
    (house,) = import_houses(folder)
    bed, plant = ([one for one in house.objects if one.category == name] for name in ("bed", "plant"))
    assert [(one.center, one.size) for one in bed] == [((1.05, 0.5, -1), (2, 1, 1.5))]
    assert [one.center for one in plant] == [(6, 1.1, -0.3)], "the one in the refrigerator is left out"
    vertices = np.concatenate([part.vertices for part in house.parts if part.instance == bed[0].id])
    assert vertices[vertices[:, 1] > 0.95, 0].max() < 0.6, "its head is at the wall"
    units = np.array([one.center for one in house.objects if one.name == "kitchen unit"])
    assert len(units) == 6
    assert ((units[:, 2] > -0.6) | (units[:, 0] > 7.4)).all(), "the L runs along the two walls"


def test_the_command_writes_a_scene_that_is_walked_through_its_doorway(folder, tmp_path):
    result = CliRunner().invoke(app, ["houses", "--procthor", str(folder), "--out", str(tmp_path / "out")])
    assert "Wrote 1 house" in result.output
    sim = Simulator.open(tmp_path / "out" / "procthor_flat.glb")
    assert sim.geodesic_distance([3, 0, -3], [5, 0, -3]) == pytest.approx(2, abs=0.05)
    assert 3.5 < sim.geodesic_distance([3.3, 0, -1], [4.7, 0, -1]) < 5
    rooms = read_rooms(sim.path.with_suffix(".objects.json"))
    assert [one.name for one in rooms] == ["bedroom", "kitchen"]
    assert rooms_at(rooms, np.array([[3, 0.1, -3], [5, 0.1, -3], [5, 3, -3], [5, 0, 3]])).tolist() == [0, 1, -1, -1]
    assert (sim.render([[3, 0, -1]], [[0, 0, 0, 1]]).depth > 0).all()


def test_each_line_of_a_jsonl_file_is_a_house(folder):
    line = json.dumps(two_rooms())
    (folder / "train.jsonl.gz").write_bytes(gzip.compress(f"\ufeff{line}\r\n\r\n{line}\r\n".encode()))
    assert [one.name for one in import_houses(folder)] == ["procthor_flat", "procthor_train_0", "procthor_train_1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[]", "not a ProcTHOR house"),
        (json.dumps(two_rooms() | {"rooms": []}), "must all touch"),
        (json.dumps(two_rooms() | {"objects": [thing("Sofa_9", (1, 1, 1), 0)]}), "lacks Sofa_9"),
        (json.dumps(two_rooms() | {"objects": [thing("Bed_1", (float("nan"), 1, 1), 0)]}), "not in metres"),
    ],
)
def test_a_bad_file_is_explained(folder, text, message):
    (folder / "flat.json").write_text(text)
    with pytest.raises(TsgmError, match=rf"flat\.json.*{message}"):
        list(import_houses(folder))


def test_a_missing_database_is_explained(folder):
    (folder.parent / "asset-database.json").unlink()
    with pytest.raises(TsgmError, match="give --assets"):
        list(import_houses(folder))
