"""The Habitat backend."""

import weakref
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from tsgm.core.errors import TsgmError, require
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body, Rig
from tsgm.sim.gltf import write_gltf
from tsgm.sim.habitat import workers
from tsgm.sim.habitat.labels import Labels, scan_labels, write_semantic_mesh
from tsgm.sim.mesh import Part
from tsgm.sim.navmesh import Navmesh, navmesh_beside, read_navmesh
from tsgm.sim.objects import Room, SceneObject
from tsgm.sim.plausibility import check_navmesh, read_scene
from tsgm.sim.simulator import Simulator, Views, checked_numbers

_FRAMES = {"z": {"up": [0, 0, 1], "front": [0, 1, 0]}, "y": {"up": [0, 1, 0], "front": [0, 0, -1]}}
# habitat-sim turns a .ply upright as it reads it. Left to the scene's frame, it would turn it a second time.
_SEMANTIC_FRAME = {"semantic_up": [0, 1, 0], "semantic_front": [0, 0, -1]}
_WORKER_BYTES, _TRIANGLE_BYTES, _TEXEL_BYTES = 300_000_000, 300, 6


class HabitatSimulator(Simulator):
    """A scene in a habitat-sim worker process, which moves on to another once this object is collected."""

    def __init__(self, path: Path, body: Body, rig: Rig, up: str, scale: float) -> None:
        super().__init__(path, body, rig)
        # Our reader explains a bad file, where habitat-sim would exit.
        parts = read_scene(path, up, scale)
        vertices = np.concatenate([part.vertices for part in parts])
        self._bounds = np.stack([vertices.min(0), vertices.max(0)])
        self._worker = workers.acquire()
        weakref.finalize(self, workers.release, self._worker).atexit = False
        stage: dict[str, Any] = {"render_asset": str(path.absolute()), **_FRAMES[up], **_SEMANTIC_FRAME}
        with TemporaryDirectory() as folder:
            if scale != 1:  # habitat-sim does not scale a stage.
                write_gltf(parts, scaled := Path(folder, "scaled.glb"))
                stage |= {"render_asset": str(scaled), **_FRAMES["z"]}
            if annotations := _annotations(path):
                require(
                    up == "z" and scale == 1,
                    f"{annotations['semantic_asset']} can only label a Z-up scene in metres: leave simulator.up and "
                    "simulator.scale as they are by default, or move it away",
                )
                self._call("open", stage | annotations, rig)
                self._labels = self._scan_labels(annotations["semantic_descriptor_filename"])
            else:
                instances = write_semantic_mesh(parts, mesh := Path(folder, "objects_semantic.ply"))
                self._call("open", stage | ({"semantic_asset": str(mesh)} if instances.any() else {}), rig)
                self._labels = Labels(instances, {})
        self._memory = _estimate_memory(parts)

    @cached_property
    def navmesh(self) -> Navmesh:
        """NAME.navmesh beside the scene if it was made for this body; otherwise one that habitat-sim computes."""
        beside = self.path.with_suffix(".navmesh")
        if navmesh := navmesh_beside(self.path, self.body):
            check_navmesh(self.path, navmesh, self._bounds)
            loaded = self._call("load_navmesh", str(beside.absolute()))
            require(loaded, f"habitat-sim cannot read {beside}: fetch it again, or delete it to have one computed")
            return navmesh
        with TemporaryDirectory() as folder:
            computed = Path(folder, beside.name)
            require(
                self._call("recompute_navmesh", self.body, str(computed)),
                f"{self.path} has no floor with room for a body of radius {self.body.radius} m and height "
                f"{self.body.height} m: check simulator.up and simulator.scale",
            )
            return read_navmesh(computed)

    @property
    def memory(self) -> int:
        return self._memory

    @cached_property
    def objects(self) -> list[SceneObject]:
        """As for any backend, or from the .scn or .house of a Gibson or MP3D scene."""
        if not (names := self._labels.categories):
            return super().objects
        boxes = {int(self._labels.instances[index]): box for index, box in self._call("boxes").items()}
        return [SceneObject(number, name, boxes[number]) for number, name in names.items()]

    @cached_property
    def rooms(self) -> list[Room]:
        """As for any backend, or the boxes of an MP3D scene's regions. Gibson's .scn gives Habitat none."""
        regions = self._call("regions") if self._labels.categories else []
        corners = [[0, 1, 1, 0], [0, 0, 1, 1]]
        rooms = [Room(name, box[0, 1], box[corners, [[0], [2]]].T) for name, box in regions]
        return rooms or super().rooms

    def geodesic_distance(self, start: ArrayLike, end: ArrayLike) -> float:
        return self._ask_pathfinder("geodesic_distance", _point("start", start), _point("end", end))

    def try_step(self, start: ArrayLike, target: ArrayLike, sliding: bool = True) -> np.ndarray:
        return np.array(self._ask_pathfinder("try_step", _point("start", start), _point("target", target), sliding))

    def _render(self, positions: np.ndarray, rotations: np.ndarray, rig: Rig, colour: bool) -> Views:
        shape, cameras = (len(positions), *rig.shape), len(rig.yaws)
        if not len(positions):
            return Views(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.int32))
        bodies = Rotation.from_quat(rotations.repeat(cameras, axis=0))
        turns = Rotation.from_quat(quaternion_from_yaw(np.radians(np.tile(rig.yaws, len(positions)))))
        eyes = positions.repeat(cameras, axis=0) + bodies.apply([0, rig.elevation, 0])
        rgba, depth, *ids = (
            np.concatenate([frames[camera::cameras] for camera in range(cameras)], axis=2)
            for frames in self._call("render", eyes, (bodies * turns).as_quat(), rig)
        )
        # Habitat draws 0 both for a miss and for object 0.
        instances = self._labels.instances[ids[0]] * (depth > 0) if ids else np.zeros(shape, np.int32)
        return Views(np.ascontiguousarray(rgba[..., :3]), depth, instances)

    def _scan_labels(self, descriptor: str) -> Labels:
        objects = self._call("objects")
        require(objects, f"habitat-sim finds no objects in {descriptor}: fetch it again, or move it away")
        return scan_labels(objects)

    def _ask_pathfinder(self, method: str, *arguments: Any) -> Any:
        _ = self.navmesh  # The worker gets its navmesh when we first do.
        return self._call(method, *arguments)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._worker.call(method, *arguments)
        except TsgmError as error:
            raise TsgmError(f"habitat-sim cannot run {self.path}: {error}") from error


def _point(name: str, values: ArrayLike) -> list[float]:
    return checked_numbers(name, values, 1, 3).tolist()


def _annotations(scene: Path) -> dict[str, str]:
    """The stage settings that name a Gibson or MP3D scene's labels, if it has them."""
    mesh = scene.absolute().with_name(f"{scene.stem}_semantic.ply")
    for suffix in (".scn", ".house"):
        if mesh.is_file() and (descriptor := scene.absolute().with_suffix(suffix)).is_file():
            return {"semantic_asset": str(mesh), "semantic_descriptor_filename": str(descriptor)}
    return {}


def _estimate_memory(parts: Sequence[Part]) -> int:
    """From the scene alone: which scenes a training run draws depends on this, so it must not vary."""
    texels = {id(part.texture): part.texture[..., 0].size for part in parts if part.texture is not None}
    triangles = sum(len(part.faces) for part in parts)
    return _WORKER_BYTES + _TRIANGLE_BYTES * triangles + _TEXEL_BYTES * sum(texels.values())
