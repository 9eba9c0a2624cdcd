"""A generated house, labelled as Gibson and MP3D are, must show the objects that the embedded backend shows."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tsgm import Simulator, TsgmError
from tsgm.sim.gltf import read_gltf, write_gltf
from tsgm.sim.habitat.labels import scan_labels
from tsgm.tasks.surroundings import KINDS, Contents

COCO = {"table": "dining table", "plant": "potted plant"}
MPCAT40 = {"couch": "sofa", "tv": "tv_monitor", "shelf": "shelving", "lamp": "lighting"}
ONLY_RAW = {"refrigerator": "appliances", "oven": "appliances", "washing_machine": "appliances", "desk": "table"}


def write_ply(path, parts, id_type, id_of):
    """Z-up, with an id for each face."""
    points = np.concatenate([part.vertices[part.faces].reshape(-1, 3) for part in parts])
    vertices = np.zeros(len(points), [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("colour", "u1", 3)])
    vertices["x"], vertices["y"], vertices["z"] = points[:, 0], -points[:, 2], points[:, 1]
    id_kind = {"ushort": "<u2", "int": "<i4"}[id_type]
    faces = np.zeros(len(points) // 3, [("sides", "u1"), ("corners", "<i4", 3), ("id", id_kind)])
    faces["sides"], faces["corners"] = 3, np.arange(len(points)).reshape(-1, 3)
    faces["id"] = np.concatenate([np.full(len(part.faces), id_of(part)) for part in parts])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property float {axis}" for axis in "xyz"] + [f"property uchar {c}" for c in ("red", "green", "blue")]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", f"property {id_type} object_id"]
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + vertices.tobytes() + faces.tobytes())


@pytest.fixture(scope="module")
def parts(needs_habitat, house):
    return read_gltf(house.path)


@pytest.fixture(scope="module")
def poses(spots):
    return spots[:4], [[0, 0, 0, 1]] * 4


@pytest.fixture
def scan(parts, tmp_path):
    """The house with nothing to tell its objects by."""
    write_gltf([replace(part, name="chunk") for part in parts], tmp_path / "Scan.glb")
    return tmp_path / "Scan.glb"


def test_names_become_ours_where_they_correspond():
    labels = scan_labels({0: ("desk", "table"), 1: ("wall", "wall"), 2: ("throw pillow", "cushion"), 5: ("", "sofa")})
    assert labels.categories == {6: "desk", 2: "cushion", 5: "couch"}
    assert labels.instances[:7].tolist() == [6, 0, 2, 0, 0, 5, 0]


def test_a_generated_house_shows_its_objects(needs_habitat, house, poses):
    sim = Simulator.open(house.path, "habitat")
    views, expected = sim.render(*poses), house.render(*poses)
    assert sim.categories == house.categories
    assert (views.instances == expected.instances)[expected.instances > 0].mean() > 0.99
    assert np.isclose(views.depth, expected.depth, rtol=0, atol=0.01).mean() > 0.99
    assert np.abs(views.rgb.astype(int) - expected.rgb).mean() < 3


def test_a_scan_without_labels_has_no_objects(scan, poses):
    sim = Simulator.open(scan, "habitat")
    assert not sim.categories and not sim.render(*poses).instances.any()


def test_gibson_labels_are_upright_and_named(scan, parts, house, poses):
    write_ply(scan.with_name("Scan_semantic.ply"), parts, "ushort", lambda part: part.instance)
    box = {"location": [3.0, 5.0, 1.0], "size": [1.0, 2.0, 0.5]}
    objects = [{"id": number, "class_": COCO.get(name, name), **box} for number, name in house.categories.items()]
    scan.with_suffix(".scn").write_text(json.dumps({"objects": objects}))
    sim, expected = Simulator.open(scan, "habitat"), house.render(*poses).instances
    assert sim.categories == house.categories
    np.testing.assert_allclose(sim.objects[0].box, [[2.5, 0.75, -6], [3.5, 1.25, -4]], atol=1e-5)
    assert (sim.render(*poses).instances == expected)[expected > 0].mean() > 0.99

    with pytest.raises(TsgmError, match="can only label a Z-up scene"):
        Simulator.open(scan, "habitat", scale=1.1)
    scan.with_suffix(".scn").write_text("{")
    with pytest.raises(TsgmError, match=r"Scan\.(scn|glb)"):
        Simulator.open(scan, "habitat")


def test_mp3d_labels_keep_object_zero_and_leave_out_walls(scan, parts, house, poses):
    expected = house.render(*poses).instances
    largest = np.bincount(expected[expected > 0]).argmax()
    order = sorted(house.categories, key=lambda instance: instance != largest)
    names = [house.categories[instance] for instance in order] + ["wall"]
    index_of = {instance: index for index, instance in enumerate([*order, 0])}
    write_ply(scan.with_name("Scan_semantic.ply"), parts, "int", lambda part: index_of[part.instance])
    lines = ["ASCII 1.1", "R  0 -1 0 0 k  3 5 1  2 4 0.5  6 7 3  2.5  0 0 0 0"]
    for index, name in enumerate(names):
        coarse = (MPCAT40 | ONLY_RAW).get(name, name)
        raw = name.replace("_", "#") if name in ONLY_RAW else "thing"
        lines.append(f"C  {index} {index} {raw} {index} {coarse}  0 0 0 0 0")
        lines.append(f"O  {index} -1 {index}  3 5 1  0 1 0  -1 0 0  1 0.5 0.25  0 0 0 0 0 0 0 0")
    scan.with_suffix(".house").write_text("\n".join(lines))

    sim = Simulator.open(scan, "habitat")
    ours = index_of | {0: 0, largest: len(names)}
    assert sim.categories == {ours[instance]: name for instance, name in house.categories.items()}
    np.testing.assert_allclose(sim.objects[0].box, [[2.5, 0.75, -6], [3.5, 1.25, -4]], atol=1e-5)
    (kitchen,) = sim.rooms
    assert (kitchen.name, kitchen.floor_y) == ("kitchen", pytest.approx(0.5))
    np.testing.assert_allclose(kitchen.polygon, [[2, -7], [6, -7], [6, -4], [2, -4]], atol=1e-5)
    contents = Contents.of(sim.rooms, sim.objects)
    assert KINDS[contents.kinds[0, 1]] == "kitchen" and (contents.homes[0, 2:] == 1).all()
    assert (sim.render(*poses).instances == np.vectorize(ours.get)(expected)).mean() > 0.995
