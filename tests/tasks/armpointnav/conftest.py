"""A room worked by hand. The robot stands at the origin and faces -z, with its shoulder 0.9 m up.

A table 0.7 m high spans x from -0.5 to 0.5 and z from -0.55 to -0.25. A thin post stands on the floor to the left.
The floor is at -0.1, because a navmesh lies that much above it.
"""

import json

import numpy as np
import pytest
import trimesh

from tsgm import Simulator
from tsgm.sim.gltf import write_gltf
from tsgm.sim.mesh import Part
from tsgm.tasks.armpointnav.arm import BODY, RIG
from tsgm.tasks.armpointnav.errand import Errand, Rules
from tsgm.tasks.armpointnav.items import KINDS
from tsgm.tasks.episodes import Episode

BOXES = {
    "floor": [(-3, -0.2, -3), (3, -0.1, 3)],
    "table_1": [(-0.5, -0.1, -0.55), (0.5, 0.7, -0.25)],
    "lamp_2": [(-0.41, -0.1, 0.14), (-0.4, 1.8, 0.15)],
}


@pytest.fixture(scope="session")
def room(tmp_path_factory, private_cache):
    path, parts, objects = tmp_path_factory.mktemp("room") / "room.glb", [], []
    for number, (name, bounds) in enumerate(BOXES.items()):
        box = trimesh.creation.box(bounds=bounds)
        vertices, faces = np.float32(box.vertices), np.int32(box.faces)
        parts.append(Part(name, vertices, faces, np.full_like(vertices, 0.5), instance=number))
        objects.append({"id": number, "category": name[:-2], "center": [*box.centroid], "size": [*box.extents]})
    write_gltf(parts, path)
    path.with_suffix(".objects.json").write_text(json.dumps({"objects": objects[1:]}))
    return Simulator.open(path, body=BODY, rig=RIG)


@pytest.fixture
def errand_with(room):
    """Makes an errand with items on the table, each given by its x and z. The first is to be carried."""

    def make(goal=(0.3, 0.746, -0.4), start=(0, 0, 0), rules=None, **places):
        items = [{"kind": kind, "position": [x, 0.701 + KINDS[kind][0][1], z]} for kind, (x, z) in places.items()]
        details = {"task": "armpointnav", "version": 1, "items": items}
        episode = Episode("0", room.path.name, start, 0, goal, geodesic_distance=0.0, details=details)
        return Errand(room, episode, rules or Rules())

    return make
