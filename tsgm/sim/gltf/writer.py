"""Write parts as a .glb file."""

import io
import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tsgm.core.errors import require
from tsgm.core.files import atomic
from tsgm.sim.gltf.asset import COMPONENTS, FILE_TO_WORLD
from tsgm.sim.mesh import Part

_COMPONENT_CODES = {np.dtype(kind): code for code, kind in COMPONENTS.items()}
_TRILINEAR = {"magFilter": 9729, "minFilter": 9987}


def write_gltf(parts: Sequence[Part], path: Path | str) -> None:
    """Write a Z-up .glb with one node a part. Names carry the instance ids, and colours are kept to 8 bits."""
    writer = _Writer()
    for part in parts:
        if len(part.faces):
            writer.add_part(part)
    require(writer.lists["nodes"], f"cannot write {path}: the scene holds no triangles")
    with atomic(Path(path)) as partial:
        partial.write_bytes(writer.glb())


class _Writer:
    def __init__(self) -> None:
        names = ("nodes", "meshes", "materials", "textures", "images", "accessors", "bufferViews")
        self.lists: dict[str, list[Any]] = {name: [] for name in names}
        self.binary = bytearray()
        self.materials: dict[int, int] = {}

    def add_part(self, part: Part) -> None:
        vertices = (part.vertices @ FILE_TO_WORLD["z"][:3, :3]).astype(np.float32)
        colours = np.full((len(vertices), 4), 255, np.uint8)
        colours[:, :3] = np.rint(part.colours.clip(0, 1) * 255)
        attributes = {
            "POSITION": self._accessor(vertices, min=vertices.min(axis=0).tolist(), max=vertices.max(axis=0).tolist()),
            "COLOR_0": self._accessor(colours, normalized=True),
        }
        if part.uv is not None:
            attributes["TEXCOORD_0"] = self._accessor(part.uv.astype(np.float32))
        indices = self._accessor(part.faces.astype(np.uint32).reshape(-1, 1))
        primitive = {"attributes": attributes, "indices": indices, "material": self._material(part.texture)}
        self._append("nodes", {"name": part.name, "mesh": self._append("meshes", {"primitives": [primitive]})})

    def glb(self) -> bytes:
        document = {
            "asset": {"version": "2.0", "generator": "tsgm"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self.lists["nodes"])))}],
            "samplers": [_TRILINEAR],
            "buffers": [{"byteLength": len(self.binary)}],
            **{name: items for name, items in self.lists.items() if items},
        }
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN")
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks) + len(self.binary)) + chunks + self.binary

    def _material(self, texture: np.ndarray | None) -> int:
        """Untextured parts get one too: Habitat lights a primitive that has none."""
        if id(texture) not in self.materials:
            surface: dict[str, Any] = {"metallicFactor": 0}
            if texture is not None:
                png = io.BytesIO()
                Image.fromarray(texture).save(png, "PNG", compress_level=1)
                image = self._append("images", {"bufferView": self._view(png.getvalue()), "mimeType": "image/png"})
                surface["baseColorTexture"] = {"index": self._append("textures", {"source": image, "sampler": 0})}
            self.materials[id(texture)] = self._append("materials", {"pbrMetallicRoughness": surface})
        return self.materials[id(texture)]

    def _accessor(self, values: np.ndarray, **fields: Any) -> int:
        count, width = values.shape
        layout = {"componentType": _COMPONENT_CODES[values.dtype], "type": "SCALAR" if width == 1 else f"VEC{width}"}
        return self._append("accessors", {"bufferView": self._view(values.tobytes()), "count": count} | layout | fields)

    def _view(self, content: bytes) -> int:
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content)}
        self.binary += content + bytes(-len(content) % 4)
        return self._append("bufferViews", view)

    def _append(self, name: str, item: Any) -> int:
        self.lists[name].append(item)
        return len(self.lists[name]) - 1
