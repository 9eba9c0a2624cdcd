"""What every backend of Simulator must do."""

import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from tsgm.core.errors import TsgmError
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body, Rig
from tsgm.sim.gltf import write_gltf
from tsgm.sim.mesh import Part
from tsgm.sim.navmesh import bake_navmesh, write_navmesh
from tsgm.sim.simulator import Simulator

ORIGIN, UPRIGHT = [[0, 0, 0]], [[0, 0, 0, 1]]
FRONT = Rig((0,), hfov=79, width=128, height=96)
AHEAD = 5 * 21 + 10
CHAIR = 123_456
"""More than habitat-sim's 16 bits."""
NEEDS_HABITAT = pytest.mark.skipif(not find_spec("habitat_sim"), reason="habitat-sim is absent: see docs/habitat.md")


def box(name, bounds, colour, inward=False, instance=0):
    mesh = trimesh.creation.box(bounds=bounds)
    faces = mesh.faces[:, ::-1] if inward else mesh.faces
    return Part(name, mesh.vertices, faces, np.tile(np.divide(colour, 255), (8, 1)), instance=instance)


# Walls 2 m ahead of the origin, 1 m left, 4 m behind and 3 m right; a low chair to the right; a second room apart.
PARTS = [
    box("room", [[-1, 0, -2], [3, 2.5, 4]], (200, 100, 30), inward=True),
    box(f"chair_{CHAIR}", [[1, 0, -0.5], [1.5, 0.7, 0.5]], (10, 20, 250), instance=CHAIR),
    box("annex", [[5, 0, -2], [8, 2.5, 2]], (90, 90, 90), inward=True),
]


@pytest.fixture(scope="module", params=["embedded", pytest.param("habitat", marks=NEEDS_HABITAT)])
def backend(request):
    return request.param


def write_room(folder, change=lambda vertices: vertices):
    write_gltf([replace(part, vertices=change(part.vertices)) for part in PARTS], folder / "room.glb")
    return folder / "room.glb"


@pytest.fixture(scope="module")
def room(backend, tmp_path_factory):
    path = write_room(tmp_path_factory.mktemp("a room"))
    path.with_suffix(".objects.json").write_text(json.dumps({"objects": [{"id": CHAIR, "category": "chair"}]}))
    return Simulator.open(path, backend)


def test_the_panorama_has_unlit_colours_and_axial_depths(room):
    views = room.render(np.zeros((2, 3)), quaternion_from_yaw([0, np.pi / 2]))
    assert (views.rgb.shape, views.depth.shape, views.instances.shape) == ((2, 64, 252, 3), *[(2, 64, 252)] * 2)
    assert (views.rgb.dtype, views.depth.dtype, views.instances.dtype) == (np.uint8, np.float32, np.int32)
    left_ahead_right_behind = 21 * np.array([2, 5, 8, 11]) + 10
    assert_allclose(views.depth[:, 31, left_ahead_right_behind], [[1, 2, 3, 4], [4, 1, 2, 3]], atol=1e-3)
    assert_allclose(views.depth[0, 31, 105:126], 2, atol=1e-3)
    assert_allclose(views.rgb[0, 31, AHEAD], (200, 100, 30), atol=1)


def test_objects_are_drawn_with_their_ids(room):
    views = room.render(ORIGIN, UPRIGHT)
    blue = views.rgb[..., 2] > 200
    assert blue.sum() > 500
    assert_array_equal(views.instances, CHAIR * blue)
    assert room.categories == {CHAIR: "chair"}


def test_depths_and_ids_are_the_same_without_colour(room):
    views, plain = room.render(ORIGIN, UPRIGHT), room.render(ORIGIN, UPRIGHT, colour=False)
    assert_array_equal(plain.depth, views.depth)
    assert_array_equal(plain.instances, views.instances)


def test_a_miss_and_a_back_face_are_zero(room):
    views = room.render([[0, 0, -1.9], [0, 0, -2.1]], UPRIGHT * 2, FRONT)
    assert views.depth[0].all()
    assert not (views.rgb[1].any() or views.depth[1].any() or views.instances[1].any())


def test_any_rig_is_drawn_and_leaves_the_usual_one_alone(room):
    before = room.render(ORIGIN, UPRIGHT)
    for rig in (Rig(elevation=0.5), Rig(elevation=1.1), Rig((20.5, -70), hfov=45.5, width=15, height=41)):
        depth = room.render(ORIGIN, UPRIGHT, rig).depth
        assert depth.shape == (1, *rig.shape)
        assert depth[0, -1, np.abs(rig.column_bearings()).argmin()] == pytest.approx(
            rig.elevation / -rig.row_slopes()[-1], abs=0.01
        )
    assert_array_equal(room.render(ORIGIN, UPRIGHT).depth, before.depth)


def test_the_rig_tilts_with_the_body(room):
    face_down = Rotation.from_euler("x", -90, degrees=True).as_quat()
    depth = room.render([[0, 1.5, 0]], [face_down]).depth
    assert_allclose(depth[0, 31, [AHEAD, -11]], [1.5, 1.0], atol=1e-3)


def test_no_poses_give_no_views(room):
    views = room.render(np.zeros((0, 3)), np.zeros((0, 4)))
    assert (views.rgb.shape, views.instances.shape) == ((0, 64, 252, 3), (0, 64, 252))


def test_a_step_stops_or_slides_at_a_wall(room):
    start = room.navmesh.snap([0, 0, 0])
    stopped, slid = (room.try_step(start, np.add(start, [-1.2, 0, 1.2]), sliding) for sliding in (False, True))
    assert_allclose([stopped[[0, 2]], slid[[0, 2]]], [[-0.78, 0.78], [-0.78, 1.2]], atol=0.1)


def test_paths_go_around_furniture_and_not_between_islands(room):
    assert room.geodesic_distance([0, 0.2, 1], [1.5, 0.2, 3]) == pytest.approx(2.5, abs=0.01)
    assert room.geodesic_distance([0, 0.2, 0], [2.5, 0.2, 0]) == pytest.approx(3.0, abs=0.1)
    assert room.geodesic_distance([0, 0.2, 0], [6, 0.2, 0]) == np.inf


@pytest.mark.parametrize(("body", "wall", "says_so"), [(Body(), -0.3, False), (Body(radius=0.4), -0.55, True)])
def test_the_navmesh_beside_a_scene_serves_only_its_own_body(backend, tmp_path, capsys, body, wall, says_so):
    path, narrower = write_room(tmp_path), box("room", [[-0.55, 0, -2], [3, 2.5, 4]], (0, 0, 0), inward=True)
    write_navmesh(bake_navmesh(narrower.vertices[narrower.faces], Body()), path.with_suffix(".navmesh"))
    sim = Simulator.open(path, backend, body)
    assert sim.try_step([0, 0.2, 2], [-1, 0.2, 2])[0] == pytest.approx(wall, abs=0.06)
    assert sim.navmesh.body == body
    assert ("was made for a body of radius 0.18" in capsys.readouterr().err) == says_so


@pytest.mark.parametrize(
    ("settings", "change"),
    [({"up": "y"}, lambda xyz: xyz[:, [0, 2, 1]] * (1, 1, -1)), ({"scale": 0.001}, lambda xyz: xyz * 1000)],
)
def test_other_axes_and_units_give_the_same_room(backend, room, tmp_path, settings, change):
    sim = Simulator.open(write_room(tmp_path, change), backend, **settings)
    views, expected = sim.render(ORIGIN, UPRIGHT), room.render(ORIGIN, UPRIGHT)
    assert np.isclose(views.depth, expected.depth, atol=1e-3).mean() > 0.999
    assert (views.instances == expected.instances).mean() > 0.999
    assert sim.geodesic_distance([0, 0.2, 1], [1.5, 0.2, 3]) == pytest.approx(2.5, abs=0.01)


def test_a_scene_in_millimetres_names_the_setting(backend, tmp_path):
    with pytest.raises(TsgmError, match=r"simulator\.scale"):
        Simulator.open(write_room(tmp_path, lambda vertices: 1000 * vertices), backend)


def test_scenes_are_open_side_by_side(backend, room, tmp_path):
    larger = Simulator.open(write_room(tmp_path, lambda xyz: 2 * xyz), backend)
    depths = [sim.render(ORIGIN, UPRIGHT).depth[0, 31, AHEAD] for sim in (room, larger, room)]
    assert_allclose(depths, [2, 4, 2], atol=1e-3)
    assert larger.memory > 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda room: room.render([[0, np.nan, 0]], UPRIGHT), "positions holds NaN"),
        (lambda room: room.try_step([0, 0, 0], [np.inf, 0, 0]), "target holds NaN or infinity"),
        (lambda room: room.geodesic_distance([0, 0], [0, 0, 0]), r"start must have shape \(3,\)"),
    ],
)
def test_bad_numbers_are_named(room, mistake, message):
    with pytest.raises(TsgmError, match=message):
        mistake(room)


def test_bad_files_are_named(backend, tmp_path):
    path = write_room(tmp_path)
    with pytest.raises(TsgmError, match="no floor with room for a body"):
        _ = Simulator.open(path, backend, Body(radius=5)).navmesh
    path.with_suffix(".navmesh").write_bytes(b"TESM")
    with pytest.raises(TsgmError, match=r"room\.navmesh.*cut short"):
        Simulator.open(path, backend).try_step([0, 0, 0], [0, 0, 1])
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(TsgmError, match=r"room\.glb is cut short"):
        Simulator.open(path, backend)
    with pytest.raises(TsgmError, match="there is no scene file"):
        Simulator.open(tmp_path / "absent.glb", backend)


def test_recordings_of_habitat_are_reproduced(backend, reference_home):
    sim = Simulator.open(reference_home / f"{reference_home.name}.glb", backend)
    recorded = np.load(reference_home / "views.npz")
    for prefix, rig in (("", Rig()), ("front_", FRONT)):
        views = sim.render(recorded["position"][:4], recorded["rotation"][:4], rig)
        assert np.isclose(views.depth, recorded[prefix + "depth"][:4], rtol=0, atol=0.01).mean() >= 0.99
        assert np.abs(views.rgb.astype(int) - recorded[prefix + "rgb"][:4]).mean() <= 3

    def rows(name):
        return map(json.loads, (reference_home / name).read_text().splitlines())

    misses = [
        np.linalg.norm(sim.try_step(row["start"], row["target"], sliding) - row[key])
        for row in rows("steps.jsonl")
        for key, sliding in (("sliding", True), ("no_sliding", False))
    ]
    assert np.less(misses, 0.02).mean() >= 0.97
    pairs = [(sim.geodesic_distance(row["start"], row["end"]), row["distance"]) for row in rows("paths.jsonl")]
    found, expected = np.nan_to_num(np.array(pairs, float).T, nan=np.inf, posinf=np.inf)
    assert np.isclose(found, expected, rtol=0.03, atol=0.02).mean() >= 0.9
