"""What the agent is shown of an episode."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from tsgm.core.observations import Front, Goal, ImageGoal, ObjectGoal, Observation
from tsgm.core.poses import quaternion_from_yaw, seen_from
from tsgm.core.rig import Rig
from tsgm.sim.simulator import Views
from tsgm.tasks.walk import Walk


def present_view(walk: Walk, all_sensors: bool = False) -> Observation:
    """`all_sensors` adds the forward camera, the GPS and the compass."""
    views, episode = photograph(walk, walk.position, walk.yaw), walk.episode
    if not all_sensors:
        return Observation(views.rgb[0], views.depth[0])
    moved = complex(seen_from(episode.start_position, episode.start_yaw, walk.position))
    gps, compass = np.array([moved.real, -moved.imag]), math.remainder(walk.yaw - episode.start_yaw, math.tau)
    return Observation(views.rgb[0], views.depth[0], _front(walk), gps, compass)


def goal_of(walk: Walk) -> Goal:
    if walk.episode.categories:
        return ObjectGoal(walk.episode.categories[0])
    views = photograph(walk, walk.episode.goal_position, walk.goal_yaw)
    return ImageGoal(views.rgb[0], views.depth[0])


def photograph(walk: Walk, position: ArrayLike, yaw: float) -> Views:
    return walk.sim.render(np.array([position]), quaternion_from_yaw([yaw]), walk.protocol.rig)


def _front(walk: Walk) -> Front:
    camera, eye = walk.protocol.front, walk.position + np.array([0, walk.protocol.rig.elevation, 0])
    rotation = Rotation.from_euler("YX", [walk.yaw, math.radians(walk.tilt)]).as_quat()
    views = walk.sim.render([eye], [rotation], Rig((0,), camera.hfov, camera.width, camera.height, elevation=0))
    return Front(views.rgb[0], views.depth[0], camera.hfov, walk.tilt)
