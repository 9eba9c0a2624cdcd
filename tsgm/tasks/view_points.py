"""Where an object counts as found: the floor within 1 m of its box, from which it can be seen."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tsgm.core.categories import plain_name
from tsgm.core.disk_cache import keep
from tsgm.core.files import atomic, cache_folder
from tsgm.core.poses import from_plane, quaternion_from_yaw
from tsgm.core.rig import Rig
from tsgm.sim.navmesh import Navmesh
from tsgm.sim.simulator import Simulator
from tsgm.tasks.episodes import Target
from tsgm.tasks.sampling import floor_areas

REACH = 1.0
"""Metres along the floor from the box."""
SPACING = 0.1
"""Metres between view points. Any spot among them is then within the success distance of one."""
VERSION = 2
"""Raise it with any change to what is found: it names the cached files."""
LOOKOUT = Rig(yaws=(135, 45, -45, -135), hfov=90, width=24, height=64)
"""All the way round and 69 degrees up and down, as an agent that turns and tilts its camera can look."""
CEILING, FLOOR = 2.2, -0.3
"""Metres above a spot. A box that lies wholly beyond either is on another storey."""
SKIN = 0.02
"""Metres by which a pixel may lie outside a box."""
VIEWS_AT_ONCE = 256


def find_targets(
    sim: Simulator, categories: Sequence[str], spacing: float = SPACING, reach: float = REACH
) -> dict[str, tuple[Target, ...]]:
    """By category, the objects that have a box and any view points. Categories with none are left out."""
    names = {one.id: plain_name(one.category) for one in sim.objects}
    objects = [one for one in sim.objects if one.box is not None and names[one.id] in categories]
    ids, boxes = np.array([one.id for one in objects]), np.array([one.box for one in objects]).reshape(-1, 2, 3)
    points, owners, shares = _cached(sim, ids, boxes, spacing, reach) if objects else np.empty((3, 0))
    found: dict[str, tuple[Target, ...]] = {}
    for number, one in enumerate(objects):
        if (own := owners == number).any():
            target = Target(one.id, tuple(boxes[number].mean(0).tolist()), points[own], shares[own], boxes[number])
            found[names[one.id]] = (*found.get(names[one.id], ()), target)
    return found


def floor_grid(navmesh: Navmesh, spacing: float) -> np.ndarray:
    """(P, 3): the points of a square grid that lie on each floor, to a millimetre."""
    points = []
    for triangle in navmesh.triangles[floor_areas(navmesh)[navmesh.triangle_islands] > 0]:
        # Off the round numbers, where the edges of polygons lie.
        low, high = np.ceil(triangle.min(0) / spacing - 0.37), np.floor(triangle.max(0) / spacing - 0.37)
        x, z = (spacing * (np.mgrid[low[0] : high[0] + 1, low[2] : high[2] + 1] + 0.37)).reshape(2, -1)
        corners = np.vstack([triangle[:, 0], triangle[:, 2], np.ones(3)])
        if len(x) and abs(np.linalg.det(corners)) > 1e-9:
            weights = np.linalg.solve(corners, np.vstack([x, z, np.ones_like(x)]))
            points.append((triangle.T @ weights).T[(weights >= -1e-9).all(0)])
    return np.unique(np.concatenate([np.empty((0, 3)), *points]).round(3), axis=0)


def _cached(sim: Simulator, ids: np.ndarray, boxes: np.ndarray, spacing: float, reach: float) -> list[np.ndarray]:
    status = sim.path.stat()
    key = hashlib.sha256(
        repr((VERSION, status.st_size, status.st_mtime_ns, sim.rig.elevation, spacing, reach)).encode()
    )
    key.update(b"".join(array.tobytes() for array in (ids, boxes, sim.navmesh.triangles)))
    path, names = cache_folder() / "view_points" / f"{key.hexdigest()[:32]}.safetensors", ("points", "owners", "shares")
    with suppress(OSError, SafetensorError):  # Absent or damaged, they are simply found again.
        return list(map(load_file(path).__getitem__, names))
    arrays = _find(sim, ids, boxes, spacing, reach)

    def write(path: Path) -> None:
        with atomic(path) as partial:
            partial.write_bytes(save(dict(zip(names, arrays, strict=True))))

    keep(path, write)
    return arrays


def _find(sim: Simulator, ids: np.ndarray, boxes: np.ndarray, spacing: float, reach: float) -> list[np.ndarray]:
    """Each view point (V, 3), the number of its box, and the share of the pixels that the object fills from there."""
    grid = floor_grid(sim.navmesh, spacing)
    below, above = boxes[:, 0] - grid[:, None], grid[:, None] - boxes[:, 1]
    gaps = np.linalg.norm(np.maximum(below, above).clip(min=0)[..., ::2], axis=2)
    is_near = (gaps <= reach) & (below[..., 1] < CEILING) & (-above[..., 1] > FLOOR)
    grid, is_near = grid[is_near.any(1)], is_near[is_near.any(1)]
    shares, is_astray = _shares(sim, grid, is_near, boxes, ids)
    # A mesh may have no id, or another object's.
    unnamed = is_near & (~shares.any(0) | (2 * is_astray.sum(0) > np.count_nonzero(shares, axis=0)))
    shares = np.where(unnamed, _shares(sim, grid, unnamed, boxes, None)[0], shares)
    spots, owners = np.nonzero(shares)
    return [grid[spots], np.ascontiguousarray(owners), shares[spots, owners]]


def _shares(
    sim: Simulator, grid: np.ndarray, is_asked: np.ndarray, boxes: np.ndarray, ids: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(P, K): the share of the pixels with each id, or else in each box; and whether the first is outside it."""
    lookout, asked = replace(LOOKOUT, elevation=sim.rig.elevation), np.flatnonzero(is_asked.any(1))
    shares, is_astray = np.zeros(is_asked.shape), np.zeros_like(is_asked)
    rays = from_plane(lookout.column_stretch() * np.exp(1j * lookout.column_bearings()))
    rays = (rays + lookout.row_slopes()[:, None, None] * np.array([0, 1, 0])).reshape(-1, 3)
    for first in range(0, len(asked), VIEWS_AT_ONCE):
        rows = asked[first : first + VIEWS_AT_ONCE]
        views = sim.render(grid[rows], quaternion_from_yaw(np.zeros(len(rows))), lookout, colour=False)
        for view, box in np.argwhere(is_asked[rows]):
            eye, depth = grid[rows[view]] + (0, lookout.elevation, 0), views.depth[view].reshape(-1, 1)
            if ids is None:
                low, high = boxes[box, 0] + (-SKIN, SKIN, -SKIN), boxes[box, 1] + SKIN  # Not the floor beneath it.
                hits = eye + depth * rays
                shares[rows[view], box] = ((low <= hits) & (hits <= high)).all(1).mean()
            elif ids[box] and len(own := np.flatnonzero(views.instances[view] == ids[box])):
                hit, shares[rows[view], box] = eye + depth[own[0]] * rays[own[0]], len(own) / len(rays)
                is_astray[rows[view], box] = np.maximum(boxes[box, 0] - hit, hit - boxes[box, 1]).max() > 5 * SKIN
    return shares, is_astray
