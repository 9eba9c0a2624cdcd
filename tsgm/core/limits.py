"""How much a file may hold. Real data is far below each, so more is damage or a mistake, and would only fill memory.

docs/limits.md lists them.
"""

from dataclasses import dataclass
from pathlib import Path

from tsgm.core.errors import require

_LFS_POINTER, _LFS_BYTES = b"version https://git-lfs", 1024


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    cure: str

    def check(self, amount: int, path: Path) -> None:
        require(amount <= self.most, f"{path} has over {self.most:,} {self.unit}, which is tsgm's limit: {self.cure}")


SCENE_BYTES = Limit(4_000_000_000, "bytes", "crop or simplify the scene")
NAVMESH_BYTES = Limit(32_000_000, "bytes", "delete it, and one will be baked from the scene")
JSON_BYTES = Limit(1_000_000_000, "bytes of JSON", "split it into several files")
TENSOR_BYTES = Limit(8_000_000_000, "bytes", "check that it is the file that you meant")
PARTS = Limit(1_000_000, "mesh parts", "merge those that share a material")
TRIANGLES = Limit(50_000_000, "triangles", "crop or simplify the scene")
VERTICES = Limit(3 * TRIANGLES.most, "vertices", "crop or simplify the scene")
TEXTURE_SIDE = Limit(32_768, "pixels along a side of a texture", "scale it down")
TEXELS = Limit(4_000_000_000, "pixels of texture", "scale the textures down")
FURTHEST = 10_000_000
"""Metres from the origin. Up to there, areas and volumes stay finite in float32."""


def check_file(path: Path, limit: Limit) -> None:
    """Refuse, unread, one that is too large, or that only stands in for its content."""
    size = path.stat().st_size
    limit.check(size, path)
    is_pointer = 0 < size < _LFS_BYTES and path.read_bytes().startswith(_LFS_POINTER)
    require(not is_pointer, f"{path} is a Git LFS pointer, not the content: run `git lfs pull` in its repository")
