"""Habitat's .navmesh files: a short header around one tile in the layout of the Detour library."""

from pathlib import Path

import numpy as np

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic
from tsgm.core.limits import FURTHEST, NAVMESH_BYTES, check_file
from tsgm.core.poses import to_plane
from tsgm.core.rig import Body
from tsgm.sim.navmesh import settings
from tsgm.sim.navmesh.navmesh import Navmesh
from tsgm.sim.navmesh.polygons import MAX_SIDES, UNUSED, closed, mutual
from tsgm.sim.navmesh.surface import WALL


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items())).newbyteorder("<")


_HEADER = _record(magic="S4", version="i4", tiles="i4", origin="3f4", extent="2f4", max_tiles="i4", max_polygons="i4")
_SETTINGS = _record(cell_size="f4", cell_height="f4", body="2f4", recipe="9f4", switches="4u1")
_TILE = _record(
    reference="u4",
    size="i4",
    magic="S4",
    version="i4",
    place="4i4",
    counts="6u4",
    tree_nodes="u4",
    jumps="u4",
    first_jump="i4",
    body="2f4",
    climb="f4",
    box="(2,3)f4",
    tree_scale="f4",
)
_POINT = _record(at="3f4")
_POLYGON = _record(link="u4", vertices="6u2", neighbours="6u2", flags="u2", sides="u1", area="u1")
_LINK = _record(rebuilt_on_load="3u4")
_DETAIL = _record(first_point="u4", first_triangle="u4", points="u1", triangles="u1", padding="u2")
_TRIANGLE = _record(corners="3u1", outer_edges="u1")
_TILE_PREFIX = 8
"""Bytes of the tile's record that its own size leaves out."""
_WALKABLE = 1
_MAX_POLYGONS, _MAX_VERTICES = 0x7FFF, 0xFFFF
_LEAST_AREA = 1e-5
"""Square metres. Habitat disables smaller polygons."""
_BAD_DETAIL = "it is damaged: its height detail does not fit its polygons"


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.offset = data, 0

    def expect(self, size: int) -> None:
        require(self.offset + size <= len(self.data), f"it is cut short at {len(self.data)} bytes")

    def take(self, record: np.dtype, count: int = 1) -> np.ndarray:
        self.expect(record.itemsize * count)
        records = np.frombuffer(self.data, record, count, self.offset)
        self.offset += records.nbytes
        return records


def read_navmesh(path: Path | str) -> Navmesh:
    """Read a file of version 1 or 2."""
    try:
        check_file(Path(path), NAVMESH_BYTES)
        data = Path(path).read_bytes()
    except OSError as error:
        raise TsgmError(f"cannot read the navmesh {path}: {error.strerror}. Check the path.") from error
    try:
        return _parse(data)
    except TsgmError as error:
        cure = "Fetch it again, or delete it and one will be baked from the scene."
        raise TsgmError(f"cannot read the navmesh {path}: {error}. {cure}") from error


def _parse(data: bytes) -> Navmesh:
    require(b"TESM".startswith(data[:4]), "it is not a Habitat navmesh")
    cursor = _Cursor(data)
    header = cursor.take(_HEADER)[0]
    require(header["version"] in (1, 2), f"it has version {header['version']}, and only 1 and 2 are known")
    require(header["tiles"] == 1, f"it has {header['tiles']} tiles, where Habitat writes one")
    cell_height = cursor.take(_SETTINGS)[0]["cell_height"] if header["version"] == 2 else settings.CELL_HEIGHT
    tile = cursor.take(_TILE)[0]
    require(tile["magic"] == b"VAND" and tile["version"] == 7, "its tile is not in Detour's format 7")
    cursor.expect(int(tile["size"]) + _TILE_PREFIX - _TILE.itemsize)
    polygon_count, vertex_count, link_count, detail_count, point_count, triangle_count = tile["counts"].tolist()
    vertices = cursor.take(_POINT, vertex_count)["at"]
    records = cursor.take(_POLYGON, polygon_count)
    cursor.take(_LINK, link_count)
    details = cursor.take(_DETAIL, detail_count)
    points = np.concatenate([vertices, cursor.take(_POINT, point_count)["at"]])
    corners = cursor.take(_TRIANGLE, triangle_count)["corners"]
    require((np.abs(points) <= FURTHEST).all(), "it is damaged: a vertex is not a number, or is out of all range")

    polygons, neighbours = _polygons(records, vertex_count)
    triangles = _triangles(polygons, details, corners, vertex_count, len(points))
    kept = (records["flags"] & _WALKABLE > 0) & _have_area(vertices, polygons)
    require(kept.any(), "it has no walkable polygon")
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, WALL), WALL)
    counts = details["triangles"].astype(np.int64)
    height, radius = (round(value, 6) for value in tile["body"].tolist())
    require(np.isfinite([height, radius, cell_height]).all(), "it is damaged: one of its settings is not a number")
    navmesh = Navmesh(
        vertices,
        polygons[kept],
        mutual(polygons[kept], renumbered[neighbours[kept]]),
        points[triangles[np.repeat(kept, counts)]],
        counts[kept],
        Body(radius, height),
        round(float(cell_height), 6),
    )
    require(navmesh.island_areas.all(), _BAD_DETAIL)
    return navmesh


def _polygons(records: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    sides = records["sides"]
    require(((sides >= 3) & (sides <= MAX_SIDES)).all(), "it is damaged: a polygon does not have 3 to 6 sides")
    used = np.arange(MAX_SIDES) < sides[:, None]
    polygons = np.where(used, records["vertices"].astype(np.int64), UNUSED)
    links = records["neighbours"].astype(np.int64)
    neighbours = np.where(used & (links <= _MAX_POLYGONS), links - 1, WALL)  # Higher ones lead to other tiles.
    require((polygons < vertex_count).all(), "it is damaged: a polygon names a vertex that is not there")
    require((neighbours < len(records)).all(), "it is damaged: a polygon names a neighbour that is not there")
    return polygons, neighbours


def _triangles(
    polygons: np.ndarray, details: np.ndarray, corners: np.ndarray, vertex_count: int, point_count: int
) -> np.ndarray:
    """(T, 3) indices into the vertices followed by the detail points, polygon by polygon."""
    counts = details["triangles"].astype(np.int64)
    require(len(details) == len(polygons) and counts.all() and counts.sum() <= len(corners), _BAD_DETAIL)
    owners = np.repeat(np.arange(len(polygons)), counts)
    rows = (details["first_triangle"] - (np.cumsum(counts) - counts))[owners] + np.arange(len(owners))
    require((rows < len(corners)).all(), _BAD_DETAIL)
    local, sides = corners[rows].astype(np.int64), (polygons != UNUSED).sum(axis=1)[owners, None]
    extra = local - sides + vertex_count + details["first_point"][owners, None]
    triangles = np.where(local < sides, polygons[owners[:, None], np.minimum(local, MAX_SIDES - 1)], extra)
    require((triangles < point_count).all(), _BAD_DETAIL)
    return triangles


def _have_area(vertices: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    outlines = to_plane(vertices.astype(np.float64))[closed(polygons)]
    spokes = outlines - outlines[:, :1]
    return (spokes[:, :-1].conj() * spokes[:, 1:]).imag.sum(axis=1) / 2 >= _LEAST_AREA


def write_navmesh(navmesh: Navmesh, path: Path | str) -> None:
    """Write version 2. Detour's search tree is optional, and is left out."""
    count, vertices = len(navmesh.polygons), navmesh.vertices
    require(
        count <= _MAX_POLYGONS and len(vertices) <= _MAX_VERTICES,
        f"cannot write {path}: {count} polygons on {len(vertices)} vertices do not fit a .navmesh; split the scene",
    )
    records = np.zeros(count, _POLYGON)
    records["vertices"], records["neighbours"] = np.maximum(navmesh.polygons, 0), navmesh.neighbours + 1
    records["flags"], records["sides"] = _WALKABLE, (navmesh.polygons != UNUSED).sum(axis=1)
    links = np.zeros(int(records["sides"].sum()), _LINK)
    details, points, triangles = _pack_details(navmesh)
    content = b"".join(part.tobytes() for part in (vertices.astype("<f4"), records, links, details, points, triangles))

    low, high = navmesh.triangles.min(axis=(0, 1)), navmesh.triangles.max(axis=(0, 1))
    body = navmesh.body.height, navmesh.body.radius
    header = np.array((b"TESM", 2, 1, low, (high - low)[::2], 1, count), _HEADER)
    made_with = np.array((settings.CELL_SIZE, navmesh.cell_height, body, settings.RECIPE, (1, 1, 1, 0)), _SETTINGS)
    tile = np.zeros((), _TILE)
    tile["reference"] = 1 << (count - 1).bit_length()  # A salt of 1, above the bits that number the polygons.
    tile["size"] = _TILE.itemsize - _TILE_PREFIX + len(content)
    tile["magic"], tile["version"], tile["first_jump"] = b"VAND", 7, count
    tile["counts"] = count, len(vertices), len(links), count, len(points), len(triangles)
    tile["body"], tile["climb"], tile["box"] = body, settings.CLIMB, (low, high)
    with atomic(Path(path)) as partial:
        partial.write_bytes(header.tobytes() + made_with.tobytes() + tile.tobytes() + content)


def _pack_details(navmesh: Navmesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each polygon's detail record, the points that are not polygon vertices, and the triangles."""
    details: list[tuple] = []
    points: list[tuple] = []
    triangles: list[tuple] = []
    patches = np.split(navmesh.triangles, np.cumsum(navmesh.triangle_counts)[:-1])
    for polygon, patch in zip(navmesh.polygons, patches, strict=True):
        outline = [tuple(vertex) for vertex in navmesh.vertices[polygon[polygon != UNUSED]].tolist()]
        faces = [[tuple(corner) for corner in face] for face in patch.tolist()]
        extra = sorted({corner for face in faces for corner in face} - set(outline))
        details.append((len(points), len(triangles), len(extra), len(faces), 0))
        points += extra
        numbered = [[(outline + extra).index(corner) for corner in face] for face in faces]
        edges = {(face[edge - 1], face[edge]) for face in numbered for edge in range(3)}
        for face in numbered:
            outer = sum(1 << 2 * edge for edge in range(3) if (face[(edge + 1) % 3], face[edge]) not in edges)
            triangles.append((face, outer))
    return np.array(details, _DETAIL), np.array(points, "<f4"), np.array(triangles, _TRIANGLE)
