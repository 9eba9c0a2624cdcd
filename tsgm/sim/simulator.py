"""One scene to look at and walk in, whichever backend draws it. Everything is in Habitat's frame, in metres."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tsgm.core.errors import TsgmError, require
from tsgm.core.rig import Body, Rig
from tsgm.sim.objects import Room, SceneObject, read_objects, read_rooms

if TYPE_CHECKING:  # It imports numba, which a command should not wait for before it refuses bad input.
    from tsgm.sim.navmesh import Navmesh

BACKENDS = {
    "embedded": ("tsgm.sim.embedded.simulator", "EmbeddedSimulator"),
    "habitat": ("tsgm.sim.habitat.simulator", "HabitatSimulator"),
}
"""Imported only when they are asked for."""
_BODY, _RIG = Body(), Rig()


@dataclass(frozen=True)
class Views:
    """What a rig sees from N poses. Where nothing is hit, all three are 0."""

    rgb: np.ndarray
    """(N, rows, columns, 3) uint8."""
    depth: np.ndarray
    """(N, rows, columns) float32 metres along each camera's axis."""
    instances: np.ndarray
    """(N, rows, columns) int32 object ids; 0 for structure."""


class Simulator(ABC):
    """Checks what callers pass. A backend supplies the abstract members."""

    def __init__(self, path: Path, body: Body, rig: Rig) -> None:
        self.path, self.body, self.rig = path, body, rig

    @staticmethod
    def open(
        path: Path | str,
        backend: str = "embedded",
        body: Body = _BODY,
        rig: Rig = _RIG,
        up: str = "z",
        scale: float = 1.0,
    ) -> "Simulator":
        """Load a .glb or .gltf scene.

        `up` is the file's vertical axis: "z" as Habitat assumes, or "y". `scale` is the metres in one of its units.
        """
        require(backend in BACKENDS, f"there is no simulator backend {backend!r}: use {' or '.join(BACKENDS)}")
        module, name = BACKENDS[backend]
        return getattr(import_module(module), name)(Path(path), body, rig, up, scale)

    def render(self, positions: ArrayLike, rotations: ArrayLike, rig: Rig | None = None, colour: bool = True) -> Views:
        """The views from (N, 3) agent positions and (N, 4) xyzw rotations, through `rig` or the simulator's own.

        Without `colour` it may be faster, and `rgb` means nothing.
        """
        positions, rotations = (
            checked_numbers("positions", positions, 2, 3),
            checked_numbers("rotations", rotations, 2, 4),
        )
        require(len(positions) == len(rotations), f"got {len(positions)} positions but {len(rotations)} rotations")
        lengths = np.linalg.norm(rotations, axis=1, keepdims=True)
        require(lengths.all(), "rotations holds a quaternion of zeros: no rotation is (0, 0, 0, 1)")
        return self._render(positions, rotations / lengths, rig or self.rig, colour)

    def geodesic_distance(self, start: ArrayLike, end: ArrayLike) -> float:
        """Metres to walk between two (3,) positions; inf if there is no path."""
        return self.navmesh.geodesic_distance(checked_numbers("start", start, 1, 3), checked_numbers("end", end, 1, 3))

    def try_step(self, start: ArrayLike, target: ArrayLike, sliding: bool = True) -> np.ndarray:
        """The (3,) position reached on walking toward `target`, sliding along a wall or stopping at it."""
        return self.navmesh.try_step(
            checked_numbers("start", start, 1, 3), checked_numbers("target", target, 1, 3), sliding
        )

    @property
    @abstractmethod
    def navmesh(self) -> "Navmesh":
        """Where the body can stand."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """About how many bytes this scene holds on to, in whichever process."""

    @cached_property
    def objects(self) -> list[SceneObject]:
        """From the NAME.objects.json beside the scene, if there is one."""
        return read_objects(self.path.with_suffix(".objects.json"))

    @cached_property
    def rooms(self) -> list[Room]:
        """From that file too."""
        return read_rooms(self.path.with_suffix(".objects.json"))

    @property
    def categories(self) -> dict[int, str]:
        """The kind of each object in `Views.instances`."""
        return {one.id: one.category for one in self.objects}

    @cached_property
    def shows_objects(self) -> bool:
        """Whether `Views.instances` holds any of their ids, as it does not where the meshes are named otherwise."""
        spots = self.navmesh.sample(np.random.default_rng(0), 32)
        return bool(
            np.isin(self.render(spots, [(0, 0, 0, 1)] * len(spots)).instances, [*self.categories.keys() - {0}]).any()
        )

    @abstractmethod
    def _render(self, positions: np.ndarray, rotations: np.ndarray, rig: Rig, colour: bool) -> Views:
        """`render`, given finite positions and unit quaternions."""


def checked_numbers(name: str, values: ArrayLike, dimensions: int, width: int) -> np.ndarray:
    shape = f"(N, {width})" if dimensions == 2 else f"({width},)"
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TsgmError(f"{name} must be numbers of shape {shape}: {error}") from error
    if array.ndim != dimensions or array.shape[-1] != width:
        raise TsgmError(f"{name} must have shape {shape}, not {array.shape}")
    require(np.isfinite(array).all(), f"{name} holds NaN or infinity: pass finite numbers")
    return array
