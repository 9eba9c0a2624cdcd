"""Choose a scene's navmesh: the file beside it, one baked earlier, or a new one."""

from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from tsgm.core.disk_cache import keep
from tsgm.core.errors import TsgmError
from tsgm.core.files import cache_folder
from tsgm.core.progress import console
from tsgm.core.rig import Body
from tsgm.sim.navmesh.bake import BAKER_VERSION, bake_navmesh
from tsgm.sim.navmesh.detour import read_navmesh, write_navmesh
from tsgm.sim.navmesh.navmesh import Navmesh

_SAID: set[tuple[Path, Body, Body]] = set()
"""So that a folder of hundreds gets one line."""


def navmesh_beside(scene_path: Path | str, body: Body) -> Navmesh | None:
    """NAME.navmesh beside the scene, unless there is none or it was made for another body."""
    beside = Path(scene_path).with_suffix(".navmesh")
    if not beside.exists():
        return None
    navmesh = read_navmesh(beside)
    if np.allclose(_size(navmesh.body), _size(body), rtol=0, atol=1e-5):
        return navmesh
    if (case := (beside.parent, navmesh.body, body)) not in _SAID:
        _SAID.add(case)
        console.print(
            f"{beside} was made for a body of radius {navmesh.body.radius} m and height {navmesh.body.height} m. "
            f"For such scenes, one is baked for {body.radius} m and {body.height} m instead, as Habitat does."
        )
    return None


def navmesh_for(scene_path: Path | str, triangles: np.ndarray, body: Body) -> Navmesh:
    """The one beside the scene if that fits `body`; otherwise one baked from (F, 3, 3) `triangles`."""
    if navmesh := navmesh_beside(scene_path, body):
        return navmesh
    key = sha256(np.ascontiguousarray(triangles, np.float32).data)
    key.update(np.array([*_size(body), BAKER_VERSION], np.float64).data)
    cached = cache_folder() / "navmeshes" / f"{key.hexdigest()[:32]}.navmesh"
    with suppress(TsgmError):  # Absent or damaged, it is simply baked.
        return read_navmesh(cached)
    try:
        navmesh = bake_navmesh(triangles, body)
    except TsgmError as error:
        raise TsgmError(f"cannot bake a navmesh for {scene_path}: {error}") from error
    keep(cached, partial(write_navmesh, navmesh))
    return navmesh


def _size(body: Body) -> tuple[float, float]:
    return body.radius, body.height
