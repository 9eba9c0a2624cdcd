"""A stroll through a scene, with what the frozen encoders and the graph made of it, for gathering an atlas."""

import re
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tsgm.core.observations import Observation
from tsgm.core.poses import quaternion_from_yaw, to_plane
from tsgm.memory.atlas import SceneGraph
from tsgm.memory.graph import Graph, GraphConfig
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.encoders import Encoders, Percept
from tsgm.perception.place_kinds import Glances
from tsgm.perception.pose import Pose
from tsgm.sim.navmesh import Navmesh
from tsgm.sim.objects import rooms_at
from tsgm.sim.simulator import Simulator

STRIDE = 0.6
"""Metres between two views."""
WAYPOINTS = 16
TWIN_EVERY = 4
"""One view in so many is taken a second time, facing another way."""


@dataclass(frozen=True)
class Stroll:
    """Of T views, on the CPU."""

    glances: Glances
    twins: Glances
    """(T / TWIN_EVERY)."""
    rooms: list[str]
    """The type of room at each view; empty where the scene does not say."""
    graph: Graph
    """Of one row."""

    def scene_graph(self, kinds: Tensor) -> SceneGraph:
        """Given the kind of place (T,) of each view. An image node has that of the view which made it."""
        places, objects = self.graph.places, self.graph.objects
        nodes = kinds[places.first_seen[places.used]], places.edges[0].nonzero()
        attached = objects.places[objects.scores > 0], objects.categories[objects.scores > 0]
        return SceneGraph(*(tensor.numpy() for tensor in (*nodes, *attached)))


def stroll(sim: Simulator, encoders: Encoders, rng: np.random.Generator, views: int) -> Stroll:
    positions = _route(sim.navmesh, rng, views)
    yaws = rng.uniform(-np.pi, np.pi, views)
    seen = _look(sim, encoders, positions, yaws)
    twins = _look(sim, encoders, positions[::TWIN_EVERY], rng.permutation(yaws)[::TWIN_EVERY])

    graph, still = Graph.empty(1, encoders), Reckoning.start(1, encoders.panorama)
    poses = Pose(*map(still.pose.position.new_tensor, (to_plane(positions), np.exp(1j * yaws))))
    for step in range(views):
        view = seen.map(lambda tensor, step=step: tensor[step : step + 1])
        graph.update(view, replace(still, pose=poses.select([step]), view=view), encoders, GraphConfig())

    rooms = sim.rooms
    names = [*(room_type(room.name) for room in rooms), ""]
    glances, twinned = (Glances.of(percept).map(Tensor.cpu) for percept in (seen, twins))
    return Stroll(glances, twinned, [names[room] for room in rooms_at(rooms, positions)], graph.map(Tensor.cpu))


def room_type(name: str) -> str:
    """One spelling for "Living room #2" and "living_room"."""
    words = re.findall(r"[^\W\d_]+", name.lower())
    return "" if words == ["unnamed"] else " ".join(words)


def _look(sim: Simulator, encoders: Encoders, positions: np.ndarray, yaws: np.ndarray) -> Percept:
    views = sim.render(positions, quaternion_from_yaw(yaws))
    chunks = zip(*(torch.from_numpy(images).split(32) for images in (views.rgb, views.depth)), strict=True)
    return Percept.joined([encoders.perceive(Observation(*chunk)) for chunk in chunks])


def _route(navmesh: Navmesh, rng: np.random.Generator, views: int) -> np.ndarray:
    """(views, 3) along shortest paths, each to the nearest of some random points that is yet to be visited."""
    corners = navmesh.sample(rng, 1, island := int(navmesh.island_areas.argmax()))
    waiting, along = corners[:0], np.zeros(1)
    for _ in range(views):
        waiting = waiting if len(waiting) else navmesh.sample(rng, WAYPOINTS, island)
        nearest = navmesh.routes_to(waiting).distances(corners[-1]).argmin()
        corners = np.concatenate([corners, navmesh.shortest_path(corners[-1], waiting[nearest])[1:]])
        waiting = np.delete(waiting, nearest, 0)
        along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
        if along[-1] > STRIDE * views:
            break
    stops = np.arange(views) * min(STRIDE, along[-1] / views)
    return np.array([navmesh.snap(point) for point in np.stack([np.interp(stops, along, one) for one in corners.T], 1)])
