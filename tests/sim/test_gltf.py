import base64
import json
import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tsgm import Simulator
from tsgm.core.errors import TsgmError
from tsgm.sim.gltf import read_gltf, write_gltf
from tsgm.sim.mesh import Part

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], np.float32)


def square_document():
    """A unit square facing +Z, with positions, colours and texture coordinates interleaved in one buffer."""
    rows = np.zeros(4, [("position", "f4", 3), ("colour", "u2", 4), ("uv", "f4", 2)])
    rows["position"], rows["colour"], rows["uv"] = SQUARE, (65535, 32768, 0, 65535), SQUARE[:, :2]
    content = rows.tobytes() + bytes([0, 1, 2, 2, 1, 3])
    per_vertex = {"bufferView": 0, "count": 4}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 1, "TEXCOORD_0": 2}, "indices": 3}]}],
        "accessors": [
            per_vertex | {"componentType": 5126, "type": "VEC3"},
            per_vertex | {"componentType": 5123, "type": "VEC4", "byteOffset": 12, "normalized": True},
            per_vertex | {"componentType": 5126, "type": "VEC2", "byteOffset": 20},
            {"bufferView": 1, "count": 6, "componentType": 5121, "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": 112, "byteStride": 28},
            {"buffer": 0, "byteOffset": 112, "byteLength": 6},
        ],
        "buffers": [{"byteLength": 118, "uri": "data:;base64," + base64.b64encode(content).decode()}],
    }


@pytest.fixture
def read(tmp_path):
    def read(primitive=(), up="y", **changes):
        document = square_document() | changes
        document["meshes"][0]["primitives"][0].update(primitive)
        (tmp_path / "scene.gltf").write_text(json.dumps(document))
        return read_gltf(tmp_path / "scene.gltf", up)

    return read


@pytest.fixture
def parts():
    rng = np.random.default_rng(0)
    texture = rng.integers(0, 256, (5, 3, 3), np.uint8)
    faces = np.array([[0, 1, 2], [2, 1, 3]], np.int32)
    return [
        Part("floor", rng.random((4, 3), np.float32), faces, rng.random((4, 3)), SQUARE[:, :2], texture),
        Part("washing_machine_7", SQUARE, faces, rng.random((4, 3)), instance=7),
        Part("bed_12", SQUARE + 1, faces, rng.random((4, 3)), SQUARE[:, 1:], texture, instance=12),
    ]


def normals(part):
    a, b, c = part.vertices[part.faces].swapaxes(0, 1)
    return np.cross(b - a, c - a)


def test_written_parts_come_back_with_their_texture_shared(parts, tmp_path):
    write_gltf(parts, tmp_path / "house.glb")
    loaded = read_gltf(tmp_path / "house.glb")
    for before, after in zip(parts, loaded, strict=True):
        for field in ("name", "instance", "vertices", "faces", "uv", "texture"):
            assert_array_equal(getattr(after, field), getattr(before, field))
        assert_allclose(after.colours, before.colours, atol=0.5 / 255)
    assert loaded[0].texture is loaded[2].texture


def test_another_reader_finds_the_written_file_z_up_with_materials(parts, tmp_path):
    write_gltf(parts, tmp_path / "house.glb")
    scene = trimesh.load(tmp_path / "house.glb", process=False)
    for part in parts:
        mesh = scene.geometry[scene.graph[part.name][1]]
        assert_allclose(mesh.vertices, part.vertices[:, [0, 2, 1]] * [1, -1, 1])
        assert mesh.visual.material.metallicFactor == 0


def test_a_bare_file_is_z_up(read):
    assert_array_equal(read(up="z")[0].vertices[3], [1, 0, -1])
    assert_array_equal(read(up="y")[0].vertices[3], [1, 1, 0])


def test_nodes_scale_then_turn_then_move_inside_their_parents(read):
    parent = {"name": "chair_4", "children": [1], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]}
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    child = {"name": "leg", "mesh": 0, "scale": [2, 1, 1], "rotation": quarter_turn, "translation": [10, 0, 0]}
    (part,) = read(nodes=[parent, child])
    assert_allclose(part.vertices[3], [9, 2, 5], atol=1e-6)
    assert (part.name, part.instance) == ("chair_4", 4)


def test_a_mirrored_node_keeps_its_front(read):
    assert_allclose(normals(read(nodes=[{"mesh": 0, "scale": [-1, 1, 1]}])[0]), [[0, 0, 1]] * 2)


@pytest.mark.parametrize("name", ["structure_walls_plaster", "Bed_01_001/Bed_01_0/2", "chair", "chair_"])
def test_other_names_are_structure(read, name):
    assert read(nodes=[{"mesh": 0, "name": name}])[0].instance == 0


def test_strips_and_fans_become_triangles(read):
    for mode, faces in [(5, [[0, 1, 2], [1, 3, 2]]), (6, [[0, 1, 2], [0, 2, 3]])]:
        assert_array_equal(
            read(meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode}]}])[0].faces, faces
        )


def test_sparse_values_replace_rows(read):
    accessors = square_document()["accessors"]
    second_index = {"bufferView": 1, "byteOffset": 1, "componentType": 5121}
    accessors[0]["sparse"] = {"count": 1, "indices": second_index, "values": {"bufferView": 0, "byteOffset": 84}}
    assert_array_equal(read(accessors=accessors)[0].vertices, SQUARE[[0, 3, 2, 3]])


def test_a_material_keeps_the_vertex_colours_and_one_side(read, tmp_path):
    Image.new("RGBA", (2, 1), (9, 8, 7, 0)).save(tmp_path / "old oak.png")
    transform = {"KHR_texture_transform": {"scale": [2, 3], "offset": [1, 0]}}
    surface = {"baseColorFactor": [0.5, 0.5, 1, 1], "baseColorTexture": {"index": 0, "extensions": transform}}
    materials = [{"pbrMetallicRoughness": surface, "doubleSided": True}]
    (part,) = read({"material": 0}, materials=materials, textures=[{"source": 0}], images=[{"uri": "old%20oak.png"}])
    assert_allclose(part.colours, [[0.5, 0.25, 0]] * 4, atol=1e-4)
    assert_array_equal(part.texture, [[[9, 8, 7]] * 2])
    assert_array_equal(part.uv[3], [3, 3])
    assert len(part.faces) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "Draco"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "meshopt"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "Basis"),
        ({"images": [{"mimeType": "image/x-basis"}]}, "Basis"),
        ({"images": [{"uri": "wall.basis"}]}, "Basis"),
        ({"buffers": [{"uri": "scene.bin"}]}, "scene.bin, which is missing"),
        ({"buffers": [{"uri": "data:;base64,AAAA"}]}, "buffer 0 is cut short"),
        ({"nodes": [{"children": [0]}]}, "node 0 has two parents"),
        ({"nodes": [{"children": [number + 1] * 2} for number in range(60)] + [{"mesh": 0}]}, "two parents"),
        ({"nodes": [{"mesh": -1}]}, "-1 is no index"),
        ({"nodes": [{"mesh": 0, "scale": [1e30, 1, 1]}]}, "m away"),
        ({"accessors": [one | {"byteOffset": -(2**30)} for one in square_document()["accessors"]]}, "no index"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 0, "byteStride": 28}] * 2}, "past the end"),
        ({"nodes": [{"mesh": 0, "translation": [float("nan"), 0, 0]}]}, "NaN"),
        ({"primitive": {"indices": 2, "attributes": {"POSITION": 0}}}, "not valid glTF"),
        ({"primitive": {"mode": 1}}, "no triangles"),
    ],
)
def test_an_unreadable_document_is_explained(read, changes, message):
    with pytest.raises(TsgmError, match=f"scene.gltf.*{message}"):
        read(**changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no scene file"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (struct.pack("<4sIII", b"glTF", 2, 5000, 100), r"cut short \(16 of 5000"),
        (b"glTF", "not valid glTF"),
        (b"ply\n" + bytes(range(256)) * 99, "not valid glTF"),
    ],
    ids=["missing", "empty", "pointer", "cut", "cut header", "another format"],
)
def test_an_unreadable_file_is_explained(tmp_path, content, message):
    if content is not None:
        (tmp_path / "house.glb").write_bytes(content)
    with pytest.raises(TsgmError, match=message) as caught:
        read_gltf(tmp_path / "house.glb")
    assert "house.glb" in str(caught.value) and len(str(caught.value)) < 400


def textured(tmp_path, *sizes):
    """A square for each size, whose texture has a true header and no pixels."""
    for number, size in enumerate(sizes):
        (tmp_path / f"{number}.bmp").write_bytes(struct.pack("<2s3I3i2H24x", b"BM", 0, 0, 54, 40, *size, 1, 24))
    numbers, (primitive,) = range(len(sizes)), square_document()["meshes"][0]["primitives"]
    return {
        "meshes": [{"primitives": [primitive | {"material": number} for number in numbers]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": number}}} for number in numbers],
        "textures": [{"source": number} for number in numbers],
        "images": [{"uri": f"{number}.bmp"} for number in numbers],
    }


@pytest.mark.parametrize(
    ("sizes", "message"),
    [([(32769, 1)], "along a side"), ([(32768, 32768)] * 4, "pixels of texture"), ([(16384, 16384)], "truncated")],
)
def test_textures_are_measured_before_they_are_decoded(read, tmp_path, sizes, message):
    usual = Image.MAX_IMAGE_PIXELS
    with pytest.raises(TsgmError, match=f"scene.gltf.*{message}"):
        read(**textured(tmp_path, *sizes))
    assert usual == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(
    ("nodes", "primitives", "vertices", "corners", "message"),
    [
        (1, 1, 4, 3 * 10**12, "50,000,000 triangles"),
        (1001, 1, 4, 150_000, "50,000,000 triangles"),
        (2, 1, 10**8, 3, "150,000,000 vertices"),
        (1001, 1000, 3, 3, "1,000,000 mesh parts"),
    ],
)
def test_a_small_file_cannot_ask_for_a_vast_scene(read, nodes, primitives, vertices, corners, message):
    positions = {"count": vertices, "componentType": 5126, "type": "VEC3"}
    with pytest.raises(TsgmError, match=f"scene.gltf has over {message}"):
        read(
            scenes=[{"nodes": list(range(nodes))}],
            nodes=[{"mesh": 0}] * nodes,
            meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}] * primitives}],
            accessors=[positions, {"count": corners, "componentType": 5125, "type": "SCALAR"}],
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", ["bytes", "document"])
def test_a_damaged_scene_is_refused_or_safe_to_draw(fuzz, tmp_path, part):
    ball = trimesh.creation.icosphere(1)  # Enough triangles for a tree, facing the cameras inside it.
    vertices, texture = ball.vertices.astype(np.float32), fuzz.rng.integers(0, 256, (5, 3, 3), np.uint8)
    room = Part("room", vertices, ball.faces[:, ::-1], abs(vertices), vertices[:, :2], texture)
    write_gltf([room, Part("bed_1", SQUARE, np.array([[0, 1, 2]]), SQUARE)], path := tmp_path / "house.glb")
    intact = path.read_bytes()
    end = 20 + struct.unpack_from("<I", intact, 12)[0]
    document = json.loads(intact[20:end])
    document["nodes"][0] |= {"scale": [2, 2, 1], "rotation": [0, 0, 0, 1], "translation": [0, 0, 0.5], "children": []}
    document["bufferViews"][0]["byteStride"], document["accessors"][0]["byteOffset"] = 12, 0

    def spoil():
        if part == "bytes":
            return fuzz.choose([fuzz.bytes(intact, 20), intact[:end] + fuzz.bytes(intact[end:])])
        text = json.dumps(fuzz.document(document)).encode()
        return (
            intact[:8]
            + struct.pack("<II4s", 20 + len(text) + len(intact[end:]), len(text), b"JSON")
            + text
            + intact[end:]
        )

    def use(sim):
        depth = sim.render([(0, -0.88, 0)], [(0, 0, 0, 1)]).depth
        assert ((depth >= 0) & (depth <= 1000)).all()

    fuzz.run(path, 250, spoil, Simulator.open, use)


def test_a_texture_that_is_a_script_is_not_run(read, tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "wall.png", "EPS")
    materials = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    with pytest.raises(TsgmError, match=r"scene\.gltf.*cannot identify image"):
        read({"material": 0}, materials=materials, textures=[{"source": 0}], images=[{"uri": "wall.png"}])
