"""The embedded backend."""

from functools import cached_property
from pathlib import Path

import numpy as np

from tsgm.core.rig import Body, Rig
from tsgm.sim.addresses import Placed
from tsgm.sim.embedded.cache import load_scene
from tsgm.sim.embedded.render import render
from tsgm.sim.navmesh import Navmesh, navmesh_for
from tsgm.sim.plausibility import check_navmesh
from tsgm.sim.simulator import Simulator, Views


class EmbeddedSimulator(Simulator):
    """The backend that needs no OpenGL, display or GPU."""

    def __init__(self, path: Path, body: Body, rig: Rig, up: str, scale: float) -> None:
        super().__init__(path, body, rig)
        self.scene = load_scene(path, up, scale)

    @cached_property
    def navmesh(self) -> Navmesh:
        """Read from beside the scene, or baked, on first use."""
        navmesh = navmesh_for(self.path, self.scene.triangles(), self.body)
        check_navmesh(self.path, navmesh, self.scene.bounds())
        return navmesh

    @property
    def memory(self) -> int:
        return sum(array.nbytes for array in self.scene)

    def _render(self, positions: np.ndarray, rotations: np.ndarray, rig: Rig, colour: bool) -> Views:
        poses = np.empty((len(positions), 7), np.float32)
        poses[:, :3], poses[:, 3:] = positions, rotations
        return Views(*render([Placed(self.scene)] * len(poses), poses, rig, colour))
