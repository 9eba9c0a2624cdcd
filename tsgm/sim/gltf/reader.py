"""The parts that a glTF file's nodes place in its scene."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from tsgm.core.errors import require
from tsgm.core.limits import FURTHEST, PARTS, TEXELS, TEXTURE_SIDE, TRIANGLES, VERTICES
from tsgm.sim.gltf.asset import FILE_TO_WORLD, Asset, opened
from tsgm.sim.mesh import Part

_LIST, _STRIP = 4, 5
"""Modes of a primitive. Lower ones are points and lines, and the next is a fan."""
_OBJECT_NAME = re.compile(r"[a-z][a-z_]*_(\d{1,9})")


class _Placing(NamedTuple):
    mesh: int
    to_world: np.ndarray
    name: str
    instance: int


def read_gltf(path: Path | str, up: str = "z", scale: float = 1.0) -> list[Part]:
    """The triangles of a .glb or .gltf file, in Habitat's frame. `up` is the file's vertical axis, "z" or "y".

    `scale` is the metres in one of the file's units. Like Habitat's unlit shader, this ignores `doubleSided`. Lines,
    points and transparency are left out.
    """
    require(up in FILE_TO_WORLD, f"up must be 'z' or 'y', not {up!r}")
    require(0 < scale < np.inf, f"scale must be the metres in one unit of the file, such as 0.001, not {scale}")
    to_world = FILE_TO_WORLD[up] @ np.diag([scale, scale, scale, 1])
    with opened(Path(path)) as asset:
        parts = [part for part in _Reader(asset).parts(to_world) if len(part.faces)]
    require(parts, f"{path} holds no triangles: export the scene as a triangle mesh")
    return parts


class _Reader:
    def __init__(self, asset: Asset) -> None:
        self.asset = asset
        self.visited: set[int] = set()
        self.textures: dict[int, np.ndarray] = {}

    def parts(self, to_world: np.ndarray) -> list[Part]:
        document = self.asset.document
        scene = self.asset.item("scenes", document.get("scene", 0)) if document.get("scenes") else {}
        placings = [one for root in scene.get("nodes", []) for one in self._placings(root, to_world, "", 0)]
        meshes = {mesh: self._primitives(mesh) for mesh in {one.mesh for one in placings}}
        self._check_size(meshes, Counter(one.mesh for one in placings))
        return [self._part(primitive, one) for one in placings for primitive in meshes[one.mesh]]

    def _placings(self, index: int, to_world: np.ndarray, name: str, instance: int) -> Iterator[_Placing]:
        if index in self.visited:  # The format forbids it, and a few such nodes could stand for billions.
            raise ValueError(f"node {index} has two parents")
        self.visited.add(index)
        node = self.asset.item("nodes", index)
        to_world = to_world @ _node_matrix(node)
        if match := _OBJECT_NAME.fullmatch(node.get("name", "")):
            name, instance = match[0], int(match[1])
        elif not instance:  # The pieces of an object keep the object's name.
            name = node.get("name", name)
        if "mesh" in node:
            yield _Placing(node["mesh"], to_world, name, instance)
        for child in node.get("children", ()):
            yield from self._placings(child, to_world, name, instance)

    def _primitives(self, mesh: int) -> list[Any]:
        return [one for one in self.asset.item("meshes", mesh)["primitives"] if one.get("mode", _LIST) >= _LIST]

    def _check_size(self, meshes: dict[int, list[Any]], uses: Counter[int]) -> None:
        """From the counts and the images' headers alone. A small file can place one mesh any number of times."""
        asset, parts, triangles, vertices, images = self.asset, 0, 0, 0, set()
        for mesh, times in uses.items():
            for primitive in meshes[mesh]:
                positions = primitive["attributes"]["POSITION"]
                corners = asset.count(primitive.get("indices", positions))
                parts, vertices = parts + times, vertices + times * asset.count(positions)
                triangles += times * (corners // 3 if primitive.get("mode", _LIST) == _LIST else max(corners - 2, 0))
                if use := self._texture_use(primitive):
                    images.add(self._image_of(use))
        PARTS.check(parts, asset.path)
        TRIANGLES.check(triangles, asset.path)
        VERTICES.check(vertices, asset.path)
        sizes = [asset.image(index).size for index in images]
        TEXTURE_SIDE.check(max(map(max, sizes), default=0), asset.path)
        TEXELS.check(sum(width * height for width, height in sizes), asset.path)

    def _part(self, primitive: Any, placing: _Placing) -> Part:
        (_, to_world, name, instance), attributes, array = placing, primitive["attributes"], self.asset.array
        vertices = (array(attributes["POSITION"]) @ to_world[:3, :3].T + to_world[:3, 3]).astype(np.float32)
        corners = array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(vertices))
        faces = _faces(corners, primitive.get("mode", _LIST))

        colours = np.full(vertices.shape, self._surface(primitive).get("baseColorFactor", (1, 1, 1))[:3], np.float32)
        if "COLOR_0" in attributes:
            colours *= array(attributes["COLOR_0"])[:, :3]
        uv, texture = self._texturing(primitive)

        if not (abs(vertices) <= FURTHEST).all():
            raise ValueError(f"mesh '{name}' has a vertex that is NaN or over {FURTHEST:,} m away")
        has_sound_uv = uv is None or (uv.shape == (len(vertices), 2) and np.isfinite(uv).all())
        if not (has_sound_uv and np.isfinite(colours).all()):
            raise ValueError(f"mesh '{name}' has vertex data that is missing, NaN or infinite")
        if faces.size and not 0 <= faces.min() <= faces.max() < len(vertices):
            raise ValueError(f"mesh '{name}' uses vertices that it does not have")
        if np.linalg.det(to_world) < 0:  # A mirror would turn the faces inside out.
            faces = faces[:, ::-1]
        return Part(name, vertices, np.ascontiguousarray(faces, np.int32), colours.clip(0, 1), uv, texture, instance)

    def _surface(self, primitive: Any) -> Any:
        material = self.asset.item("materials", primitive["material"]) if "material" in primitive else {}
        return material.get("pbrMetallicRoughness", {})

    def _texture_use(self, primitive: Any) -> Any:
        """None unless it has both a texture and the coordinates for that."""
        use = self._surface(primitive).get("baseColorTexture")
        return use if use is not None and _coordinates(use) in primitive["attributes"] else None

    def _image_of(self, use: Any) -> int:
        return self.asset.item("textures", use["index"])["source"]

    def _texturing(self, primitive: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Its texture coordinates and texture."""
        if (use := self._texture_use(primitive)) is None:
            return None, None
        uv = self.asset.array(primitive["attributes"][_coordinates(use)])
        if transform := use.get("extensions", {}).get("KHR_texture_transform"):
            cosine, sine = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
            uv = (uv * transform.get("scale", 1)) @ [[cosine, -sine], [sine, cosine]] + transform.get("offset", 0)
        if (image := self._image_of(use)) not in self.textures:
            self.textures[image] = np.asarray(self.asset.image(image).convert("RGB"))
        return uv.astype(np.float32), self.textures[image]


def _coordinates(use: Any) -> str:
    return f"TEXCOORD_{use.get('texCoord', 0)}"


def _node_matrix(node: Any) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.diag([*node.get("scale", (1, 1, 1)), 1.0])
    if "rotation" in node:
        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    """A list, strip or fan of vertex indices -> (F, 3)."""
    if mode == _LIST:
        return corners.reshape(-1, 3)
    face = np.arange(len(corners) - 2)
    if mode == _STRIP:
        return corners[np.stack([face, face + 1 + face % 2, face + 2 - face % 2], axis=1)]
    return corners[np.stack([0 * face, face + 1, face + 2], axis=1)]
