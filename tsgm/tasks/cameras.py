"""What the agent is shown of an episode."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from tsgm.core.observations import Front, Goal, ImageGoal, Laser, ObjectGoal, Observation
from tsgm.core.poses import quaternion_from_yaw, seen_from
from tsgm.core.rig import Rig
from tsgm.sim.simulator import Views
from tsgm.tasks.walk import Walk

SCANNER = Rig(yaws=(135, 45, -45, -135), hfov=90, width=90, height=1, elevation=0.2)
LASER_NOISE = 0.01
"""Metres."""


def present_view(walk: Walk, all_sensors: bool = False) -> Observation:
    """`all_sensors` adds the forward camera, the GPS and the compass."""
    views, episode = photograph(walk, walk.position, walk.yaw), walk.legs[0].episode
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


def laser_sweep(walk: Walk, field_of_view: float) -> Laser:
    """Of so many degrees, centred ahead."""
    bearings, rng = SCANNER.column_bearings(), np.random.default_rng([walk.episode.seed, walk.steps])
    depth = walk.sim.render(np.array([walk.position]), quaternion_from_yaw([walk.yaw]), SCANNER, colour=False).depth[
        0, 0
    ]
    ranges = np.where(depth > 0, rng.normal(depth * SCANNER.column_stretch(), LASER_NOISE), np.inf)
    is_swept = abs(bearings) <= math.radians(field_of_view / 2)
    return Laser(ranges[is_swept], bearings[is_swept])


def photograph(walk: Walk, position: ArrayLike, yaw: float) -> Views:
    return walk.sim.render(np.array([position]), quaternion_from_yaw([yaw]), walk.protocol.rig)


def _front(walk: Walk) -> Front:
    camera, eye = walk.protocol.front, walk.position + np.array([0, walk.protocol.rig.elevation, 0])
    rotation = Rotation.from_euler("YX", [walk.yaw, math.radians(walk.tilt)]).as_quat()
    views = walk.sim.render([eye], [rotation], Rig((0,), camera.hfov, camera.width, camera.height, elevation=0))
    return Front(views.rgb[0], views.depth[0], camera.hfov, walk.tilt)
