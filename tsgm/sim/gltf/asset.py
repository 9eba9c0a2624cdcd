"""A glTF file's document, and the arrays and images that it points to. None of its numbers is trusted."""

import base64
import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image

from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import JSON_BYTES, SCENE_BYTES, VERTICES, check_file

FILE_TO_WORLD = {
    "y": np.eye(4),
    "z": np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]),
}
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_COMPRESSIONS = {"basis": "Basis", "meshopt": "meshopt", "draco": "Draco"}
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP")
"""Pillow knows more, but hands some to other programs: EPS is a script that Ghostscript would run."""
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error)


def source_files(path: Path) -> list[Path]:
    """The scene's file and those that it names. Refuses a cut or compressed scene without reading its meshes."""
    with opened(path) as asset:
        uris = [one.get("uri", "data:") for kind in ("buffers", "images") for one in asset.document.get(kind, [])]
        named = [asset.locate(uri) for uri in uris if not uri.startswith("data:")]
        return [path, *filter(Path.is_file, named)]


@contextmanager
def opened(path: Path) -> Iterator["Asset"]:
    """Whatever a malformed document raises inside this becomes an error that names the file."""
    require(path.is_file(), f"there is no scene file {path}: check the path")
    try:
        with np.errstate(all="ignore"):  # What overflows is refused afterwards.
            yield Asset(path)
    except TsgmError:
        raise
    except (*_MALFORMED, OSError, SyntaxError) as error:  # The last two are Pillow's, for a damaged image.
        cause = f"{type(error).__name__}: {error}"
        raise TsgmError(f"{path} is not valid glTF 2.0 ({cause}): download or export it again") from error


class Asset:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.document, binary = self._unpack(_mapped(path))
        self._refuse_compression()
        self.buffers = [self._fetch(one["uri"]) if "uri" in one else binary for one in self.document.get("buffers", [])]

    def item(self, kind: str, index: Any) -> Any:
        """One of the document's `nodes`, `meshes` and so on."""
        return self.document[kind][_natural(index)]

    def locate(self, uri: str) -> Path:
        return self.path.parent / unquote(uri)

    def count(self, accessor: int) -> int:
        return _natural(self.item("accessors", accessor)["count"])

    def array(self, index: int) -> np.ndarray:
        """An accessor's (count, width) values."""
        accessor = self.item("accessors", index)
        shape, kind = (self.count(index), _WIDTHS[accessor["type"]]), COMPONENTS[accessor["componentType"]]
        VERTICES.check(shape[0], self.path)
        values = self._rows(accessor, shape, kind) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            count, values = _natural(sparse["count"]), values.copy()
            rows = self._rows(sparse["indices"], (count, 1), COMPONENTS[sparse["indices"]["componentType"]])
            values[rows[:, 0]] = self._rows(sparse["values"], (count, shape[1]), kind)
        return values / np.float32(np.iinfo(kind).max) if accessor.get("normalized") else values

    def image(self, index: int) -> Image.Image:
        """Not yet decoded, so that the caller can check its size."""
        image = self.item("images", index)
        encoded = self._fetch(image["uri"]) if "uri" in image else self._view(image["bufferView"])
        # Pillow's own limit would refuse the single texture of 16384 pixels a side that a scan may have.
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(io.BytesIO(encoded), formats=_IMAGE_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = usual

    def _unpack(self, content: memoryview) -> tuple[Any, memoryview]:
        """The JSON document and the binary chunk that follows it."""
        text, binary = content, memoryview(b"")
        if content[:4] == b"glTF":
            total, length = struct.unpack_from("<II", content, 8)
            size = len(content)
            require(total <= size, f"{self.path} is cut short ({size} of {total} bytes): download it again")
            text, binary = content[20 : 20 + length], content[28 + length :]
        JSON_BYTES.check(len(text), self.path)
        return json.loads(bytes(text)), binary

    def _refuse_compression(self) -> None:
        # HM3D's Basis files predate the official extension, so the image types have to be looked at too.
        needs = self.document.get("extensionsRequired", [])
        images = self.document.get("images", [])
        kinds = [image.get("mimeType") or Path(image.get("uri", "")[-8:]).suffix for image in images]
        needs = " ".join(needs + kinds).lower()
        for mark, name in _COMPRESSIONS.items():
            cure = "use the uncompressed scene, with plain meshes and PNG or JPEG textures"
            require(mark not in needs, f"{self.path} uses {name} compression, which cannot be read: {cure}")

    def _fetch(self, uri: str) -> memoryview:
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        file = self.locate(uri)
        require(file.is_file(), f"{self.path} needs {file}, which is missing: copy it along with the scene")
        return _mapped(file)

    def _view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        start, length = _natural(view.get("byteOffset", 0)), _natural(view["byteLength"])
        content = self.buffers[_natural(view["buffer"])][start : start + length]
        if len(content) < length:
            raise ValueError(f"buffer {view['buffer']} is cut short")
        return content

    def _rows(self, source: Any, shape: tuple[int, int], kind: str) -> np.ndarray:
        view, size = source["bufferView"], np.dtype(kind).itemsize
        content, start, row = self._view(view), _natural(source.get("byteOffset", 0)), size * shape[1]
        stride = _natural(self.item("bufferViews", view).get("byteStride") or row)
        # NumPy would read outside the buffer, given a negative offset or an empty one.
        if shape[0] and start + stride * (shape[0] - 1) + row > len(content):
            raise ValueError(f"an accessor runs past the end of buffer view {view}")
        return np.ndarray(shape, kind, content, start, (stride, size))


def _mapped(path: Path) -> memoryview:
    """So that only what is looked at is read."""
    check_file(path, SCENE_BYTES)
    require(path.stat().st_size, f"{path} is empty: download or export it again")
    return np.memmap(path, mode="r").data


def _natural(number: Any) -> int:
    """An index, a count or an offset. Python would count a negative one from the end."""
    if type(number) is not int or number < 0:
        raise ValueError(f"{number!r} is no index, count or offset")
    return number
