"""The program that a worker process runs, and the only one of tsgm's simulator that imports habitat-sim."""

import json
import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.rig import Body, Rig

ANY_DEVICE = -1
"""Lets habitat-sim take any EGL device, Mesa's software renderer included."""
NO_MAP = "no-lighting-map"


class Host:
    """Holds one scene at a time. Its public methods are what `Worker.call` can name."""

    def __init__(self, cuda_device: int) -> None:
        self.habitat = _import_without_torch() if cuda_device == ANY_DEVICE else import_module("habitat_sim")
        self.magnum = import_module("magnum")
        self.on_gpu = self.habitat.cuda_enabled and cuda_device != ANY_DEVICE
        self.device = cuda_device if self.on_gpu else ANY_DEVICE
        self.sim: Any = None
        self.sensor_types: list[Any] = []

    def open(self, stage: dict[str, Any], rig: Rig) -> None:
        """`stage` is the content of a .stage_config.json."""
        types = self.habitat.SensorType
        self.sensor_types = [types.COLOR, types.DEPTH] + [types.SEMANTIC] * ("semantic_asset" in stage)
        stage_file = Path("scene.stage_config.json").absolute()
        stage_file.write_text(json.dumps(stage))
        settings = self.habitat.SimulatorConfiguration()
        settings.scene_id, settings.gpu_device_id = str(stage_file), self.device
        agent = self.habitat.AgentConfiguration(sensor_specifications=self._specifications(rig))
        self.sim = self.habitat.Simulator(self.habitat.Configuration(settings, [agent]))

    def close(self) -> None:
        if self.sim is not None:
            self.sim.close()
        self.sim = None

    def objects(self) -> dict[int, tuple[str, str]]:
        """The fine and the coarse name of each object in the scene's .scn or .house."""
        objects = self.sim.semantic_scene.objects if self.sim.semantic_scene else []
        return {index: (one.category.name("raw"), one.category.name("")) for index, one in enumerate(objects) if one}

    def boxes(self) -> dict[int, np.ndarray]:
        """(2, 3) corners of each one's world-aligned box. habitat-sim's own `aabb` is stretched to the origin."""
        boxes = {}
        for index, one in enumerate(self.sim.semantic_scene.objects if self.sim.semantic_scene else []):
            if one:
                to_world = np.array(one.obb.local_to_world)  # From a cube of side 2.
                boxes[index] = to_world[:3, 3] + np.outer([-1, 1], abs(to_world[:3, :3]).sum(1))
        return boxes

    def regions(self) -> list[tuple[str, np.ndarray]]:
        """The name and the (2, 3) corners of each."""
        regions = self.sim.semantic_scene.regions if self.sim.semantic_scene else []
        return [(one.category.name(), np.array([one.aabb.min, one.aabb.max])) for one in regions if one]

    def render(self, positions: np.ndarray, rotations: np.ndarray, rig: Rig) -> list[np.ndarray]:
        """RGBA, depth and, if the scene has them, ids, from (K, 3) camera positions and (K, 4) xyzw rotations.

        One camera visits every pose, so only a new field of view or image size needs new sensors.
        """
        sensors, node = self._sensors(rig), self.sim.get_agent(0).scene_node
        frames: list[list[Any]] = [[] for _ in sensors]
        for position, (*axis, real) in zip(positions.tolist(), rotations.tolist(), strict=True):
            node.translation = self.magnum.Vector3(*position)
            node.rotation = self.magnum.Quaternion(self.magnum.Vector3(*axis), real).normalized()
            for sensor in sensors:
                sensor.draw_observation()
            for sensor, taken in zip(sensors, frames, strict=True):
                taken.append(sensor.get_observation())  # A copy, which Habitat's noise model makes.
        if self.on_gpu:
            return [import_module("torch").stack(taken).cpu().numpy() for taken in frames]
        return [np.stack(taken) for taken in frames]

    def load_navmesh(self, path: str) -> bool:
        return self.sim.pathfinder.load_nav_mesh(path)

    def recompute_navmesh(self, body: Body, path: str) -> bool:
        """Bake one as habitat-lab does, and save it. False if there is nowhere to stand."""
        settings = self.habitat.NavMeshSettings()
        settings.set_defaults()
        settings.agent_radius, settings.agent_height = body.radius, body.height
        return self.sim.recompute_navmesh(self.sim.pathfinder, settings) and self.sim.pathfinder.save_nav_mesh(path)

    def try_step(self, start: list[float], target: list[float], sliding: bool) -> list[float]:
        step = self.sim.pathfinder.try_step if sliding else self.sim.pathfinder.try_step_no_sliding
        return list(step(self.magnum.Vector3(*start), self.magnum.Vector3(*target)))

    def geodesic_distance(self, start: list[float], end: list[float]) -> float:
        path = self.habitat.ShortestPath()
        path.requested_start, path.requested_end = self.magnum.Vector3(*start), self.magnum.Vector3(*end)
        self.sim.pathfinder.find_path(path)
        return path.geodesic_distance

    def _sensors(self, rig: Rig) -> list[Any]:
        # Only `_sensors` draws some sensors and not the others in both 0.3.3 and 0.3.4.
        specifications = self._specifications(rig)
        for specification in specifications:
            if specification.uuid not in self.sim._sensors:
                self.sim.add_sensor(specification)
        return [self.sim._sensors[specification.uuid] for specification in specifications]

    def _specifications(self, rig: Rig) -> list[Any]:
        specifications = []
        for sensor_type in self.sensor_types:
            specification = self.habitat.CameraSensorSpec()
            specification.uuid = f"{sensor_type.name} {rig.hfov} {rig.height} {rig.width}"
            specification.sensor_type = sensor_type
            specification.resolution = [rig.height, rig.width]
            specification.hfov = float(rig.hfov)
            specification.position = [0.0, 0.0, 0.0]
            specification.gpu2gpu_transfer = self.on_gpu
            specifications.append(specification)
        return specifications


def _import_without_torch() -> Any:
    """habitat-sim imports torch if it can, which would cost every worker seconds and hundreds of megabytes."""
    import_module("scipy.stats")  # habitat-sim needs it, and it fails to load while torch is blocked.
    sys.modules["torch"] = None  # type: ignore[assignment]
    habitat = import_module("habitat_sim")
    del sys.modules["torch"]
    return habitat


def skip_lighting_maps() -> None:
    """Save the seconds that habitat-sim spends on maps which unlit scenes never use, from this working folder.

    It skips them when it cannot find the ones named here. An empty name would mean its default.
    """
    settings = {"enable_ibl": False, "ibl_blut_filename": NO_MAP, "ibl_envmap_filename": NO_MAP}
    Path("data").mkdir()
    Path("data/default.pbr_config.json").write_text(json.dumps(settings))


def serve(connection: Connection, cuda_device: int, folder: str) -> None:
    """Answer calls until the other end closes, as it does when the parent ends in any way."""
    os.chdir(folder)
    skip_lighting_maps()
    host = Host(cuda_device)
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = connection.recv()
            connection.send(getattr(host, method)(*arguments))
    shutil.rmtree(folder)  # A parent that was killed cannot.


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), int(sys.argv[2]), sys.argv[3])
