"""A scene worked by hand. Two rooms lie side by side, and the agent begins in the kitchen at the origin, facing -z.

     x = -3                   2   4
z = -3  +---------------------+---+
        | chair  table+lamp   |bed|     The picture hangs above the table, and the rug lies under the agent.
     0  |        agent        |   |     A wall at x = 2 hides the bed.
     3  +---------------------+---+
"""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from tsgm import Simulator
from tsgm.core.categories import CATEGORIES
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body, Rig
from tsgm.sim.gltf import write_gltf
from tsgm.sim.mesh import Part
from tsgm.tasks.scene_graph import RELATIONS, SceneGraph
from tsgm.tasks.surroundings import KINDS, SIGHT, Watcher

OBJECTS = {
    "table": [(-0.5, 0, -2.5), (0.5, 0.7, -1.5)],
    "lamp": [(-0.05, 0.7, -2.1), (0.15, 1.1, -1.9)],
    "Sofa": [(-2.5, 0, -2.3), (-0.9, 0.8, -1.7)],
    "picture": [(-0.3, 1.7, -3), (0.3, 2.1, -2.95)],
    "rug": [(-1.5, 0, -1.4), (1.5, 0.01, 1.5)],
    "bed": [(2.5, 0, -2.5), (3.8, 0.5, -1)],
}
STRUCTURE = {"floor": [(-3, -0.1, -3), (4, 0, 3)], "wall": [(1.95, 0, -3), (2.05, 2.5, 2)]}
ROOMS = {"Kitchen": (-3, 2), "guest suite": (2, 4)}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "flat.glb"
    meshes = [trimesh.creation.box(bounds=box) for box in (OBJECTS | STRUCTURE).values()]
    arrays = ((one.vertices.astype("f4"), one.faces.astype("i4"), np.ones((8, 3), "f4")) for one in meshes)
    write_gltf([Part(name="chunk", vertices=one, faces=faces, colours=white) for one, faces, white in arrays], path)
    objects = [
        {"id": number, "category": name, "center": np.mean(box, 0).tolist(), "size": np.ptp(box, 0).tolist()}
        for number, (name, box) in enumerate(OBJECTS.items(), 1)
    ]
    rooms = [
        {"name": name, "floor_y": 0, "polygon": [[west, -3], [east, -3], [east, 3], [west, 3]]}
        for name, (west, east) in ROOMS.items()
    ]
    path.with_suffix(".objects.json").write_text(json.dumps({"objects": objects, "rooms": rooms}))
    return Simulator.open(path)


def watching(sim):
    watcher = Watcher(1, Rig(), Body(), torch.device("cpu"))
    watcher.begin([0], [sim])

    def look(x=0.0, z=0.0, yaw=0.0, y=0.0):
        depth = torch.from_numpy(sim.render([(x, y, z)], quaternion_from_yaw([yaw])).depth)
        return watcher.look(torch.tensor([(x, y, z)]), torch.tensor([yaw]), torch.zeros(1), depth)

    return watcher, look


def names(graph):
    return [KINDS[kind] for kind in graph.kinds[0]]


def pairs(graph, relation):
    found = graph.edges[0, ..., RELATIONS.index(relation)].nonzero().tolist()
    return {f"{names(graph)[one]} {names(graph)[other]}" for one, other in found}


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("sees", "agent table, agent lamp, agent couch, agent picture, agent object"),
        ("holds", ""),
        ("touches", ""),
        ("contains", "kitchen agent, kitchen table, kitchen lamp, kitchen couch, kitchen picture, kitchen object"),
        ("on", "lamp table"),
        (
            "near",
            "lamp table, table lamp, couch table, table couch, object table, table object, object couch, couch object",
        ),
        ("left", "couch table, couch lamp, couch picture, couch object"),
        ("right", "table couch, lamp couch, picture couch, object couch"),
        (
            "above",
            "picture lamp, picture couch, picture table, picture object, lamp couch, lamp table, lamp object, "
            "couch object, table object",
        ),
    ],
)
def test_each_relation_at_the_start(scene, relation, expected):
    assert pairs(SceneGraph.of(watching(scene)[1]()), relation) == set(filter(None, expected.split(", ")))


def test_positions_and_sides_turn_with_the_agent(scene):
    graph = SceneGraph.of(watching(scene)[1](1, 0, math.pi / 2))
    assert graph.positions[0, names(graph).index("table")].tolist() == pytest.approx([1, -2, 0.35])
    assert not graph.positions[0, 0].any()
    assert {"object table", "table picture"} <= pairs(graph, "left") and "couch table" not in pairs(graph, "left")


def test_the_body_touches_a_table_and_not_a_rug_and_a_held_lamp_leaves_the_table(scene):
    around = watching(scene)[1](0, -1.3)
    assert pairs(SceneGraph.of(around), "touches") == {"agent table"}
    lamp = around.contents.kinds == KINDS.index("lamp")
    lifted = replace(around.contents, boxes=around.contents.boxes + lamp[..., None, None] * torch.tensor([0, 0.3, 0]))
    graph = SceneGraph.of(replace(around, held=lamp, contents=lifted))
    assert (pairs(graph, "holds"), pairs(graph, "on")) == ({"agent lamp"}, set())


def test_what_was_seen_stays_until_the_episode_ends(scene):
    watcher, look = watching(scene)
    first = look()
    around = look(3, 0)
    graph = SceneGraph.of(around)
    assert names(graph) == ["agent", "kitchen", "room", "table", "lamp", "couch", "picture", "object", "bed"]
    assert pairs(graph, "sees") == {"agent bed"} and {"room agent", "room bed"} < pairs(graph, "contains")
    assert "kitchen agent" not in pairs(graph, "contains") and "bed" not in names(SceneGraph.of(first))
    assert names(SceneGraph.of(around, history=False)) == ["agent", "room", "bed"]
    assert around.by_category(around.seen)[0].nonzero().tolist() == [[CATEGORIES.index("bed")]]
    watcher.begin([0], [scene])
    assert names(SceneGraph.of(look(3, 0))) == ["agent", "room", "bed"]


def test_a_row_is_the_same_alone_as_beside_a_larger_one(scene):
    look = watching(scene)[1]
    small, large = look(3, 0), look()
    both, alone = SceneGraph.of(type(small).joined([small, large])), SceneGraph.of(small)
    assert (both.edges[0, :3, :3] == alone.edges[0]).all() and both.edges[0].sum() == alone.edges.sum()
    assert not both.kinds[0, 3:].any() and not both.positions[0, 3:].any()


def test_in_a_generated_house_it_sees_what_the_renderer_shows(house, spots):
    look, ids = watching(house)[1], np.array([one.id for one in house.objects])
    counts = np.zeros(3)
    for x, y, z in spots[:24].tolist():
        around, views = look(x, z, 0.3, y), house.render([(x, y, z)], quaternion_from_yaw([0.3]))
        shown = np.bincount(views.instances[views.depth < SIGHT], minlength=ids.max() + 1)[ids] >= 4
        seen = around.seen[0, -len(ids) :].numpy()
        counts += (seen & shown).sum(), seen.sum(), shown.sum()
    assert counts[0] > 0.97 * counts[2] and counts[0] > 0.9 * counts[1]
    assert (around.contents.homes[0, -len(ids) :] > 0).float().mean() > 0.8
