import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tsgm.core.errors import TsgmError
from tsgm.core.rig import Body
from tsgm.sim.navmesh import navmesh_for, read_navmesh, write_navmesh


@pytest.fixture
def saved(two_storeys, tmp_path):
    write_navmesh(two_storeys, tmp_path / "house.navmesh")
    return tmp_path / "house.navmesh"


def assert_same(first, second):
    for name in ("vertices", "polygons", "neighbours", "triangles", "triangle_islands", "body", "cell_height"):
        assert_array_equal(getattr(first, name), getattr(second, name))


def test_a_written_mesh_reads_back_the_same(two_storeys, saved):
    assert_same(read_navmesh(saved), two_storeys)


def test_version_1_has_no_settings(two_storeys, saved):
    data = saved.read_bytes()
    saved.write_bytes(data[:4] + struct.pack("<i", 1) + data[8:40] + data[96:])
    assert_same(read_navmesh(saved), two_storeys)


def test_a_rewritten_file_has_habitats_settings_and_polygons(reference_home, tmp_path):
    original, copy = reference_home / f"{reference_home.name}.navmesh", tmp_path / "copy.navmesh"
    write_navmesh(read_navmesh(original), copy)
    assert_same(read_navmesh(copy), read_navmesh(original))
    theirs, ours = original.read_bytes(), copy.read_bytes()
    for part in (slice(0, 12), slice(32, 100), slice(104, 136)):  # All but the bounds and the sizes.
        assert ours[part] == theirs[part]
    polygons, vertices = struct.unpack_from("<2i", ours, 128)
    records = [np.frombuffer(data, np.uint8, 32 * polygons, 204 + 12 * vertices) for data in (ours, theirs)]
    assert_array_equal(*(record.reshape(-1, 32)[:, 4:] for record in records))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:150], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"glTF" + data[4:], "not a Habitat navmesh"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: data[:4] + b"\3" + data[5:], "version 3"),
        (lambda data: data[:8] + b"\2" + data[9:], "2 tiles"),
        (lambda data: data[:204] + b"\xff" * 4 + data[208:], "not a number"),
    ],
)
def test_bad_files_are_named_with_the_cause(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(TsgmError, match=rf"house\.navmesh.*{message}"):
        read_navmesh(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TsgmError, match=r"none\.navmesh: No such file"):
        read_navmesh(tmp_path / "none.navmesh")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["two_storeys", "ell"])
def test_a_damaged_file_is_refused_or_safe_to_query(request, name, fuzz, tmp_path):
    def use(navmesh):
        start, end = (navmesh.sample(fuzz.rng, 1, island)[0] for island in (None, len(navmesh.island_areas) - 1))
        assert navmesh.geodesic_distance(start, end) >= 0
        assert navmesh.region([end]).nearest(start)[0] >= 0
        assert np.isfinite(navmesh.shortest_path(start, end)).all()
        assert np.isfinite([navmesh.try_step(start, end), navmesh.try_step(start, end, sliding=False)]).all()
        assert np.isfinite([navmesh.body.radius, navmesh.body.height, navmesh.cell_height]).all()

    write_navmesh(request.getfixturevalue(name), path := tmp_path / "house.navmesh")
    intact = path.read_bytes()
    fuzz.run(path, 400, lambda: fuzz.bytes(intact), read_navmesh, use)


def test_height_detail_with_no_area_is_refused(scenes, tmp_path):
    write_navmesh(scenes.squares([(0, 0)]), path := tmp_path / "flat.navmesh")
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    with pytest.raises(TsgmError, match=r"flat\.navmesh.*height detail"):
        read_navmesh(path)


def test_the_navmesh_beside_a_scene_is_used(scenes, two_storeys, saved, capsys):
    assert_same(navmesh_for(saved.with_suffix(".glb"), scenes.slab(4, 3), Body()), two_storeys)
    assert not capsys.readouterr().err


def test_a_navmesh_for_another_body_is_replaced_with_a_note(scenes, saved, capsys):
    navmesh = navmesh_for(saved.with_suffix(".glb"), scenes.slab(4, 3), Body(radius=0.1))
    assert navmesh.island_areas == pytest.approx([3.7 * 2.7])
    assert "house.navmesh was made for a body of radius 0.18 m" in capsys.readouterr().err


def test_baked_meshes_are_cached_by_content(scenes, two_storeys, tmp_path, monkeypatch):
    monkeypatch.setenv("TSGM_CACHE", str(tmp_path))
    scene, slab = tmp_path / "slab.glb", scenes.slab(4, 3)
    baked = navmesh_for(scene, slab, Body())
    (cached,) = tmp_path.glob("navmeshes/*")
    write_navmesh(two_storeys, cached)
    assert_same(navmesh_for(tmp_path / "renamed.glb", slab, Body()), two_storeys)
    cached.write_bytes(b"TESM")
    assert_same(navmesh_for(scene, slab, Body()), baked)
    navmesh_for(scene, slab * 2, Body())
    navmesh_for(scene, slab, Body(height=1))
    assert len(list(tmp_path.glob("navmeshes/*"))) == 3


def test_a_scene_that_cannot_be_baked_is_named(scenes, tmp_path):
    with pytest.raises(TsgmError, match=r"shelf\.glb.*no floor"):
        navmesh_for(tmp_path / "shelf.glb", scenes.slab(4, 0.3), Body())
