"""Check what a user hands to an agent, and put it in the form that the navigator takes."""

from dataclasses import replace

import numpy as np

from tsgm.core.errors import TsgmError, require
from tsgm.core.observations import Front, Laser, Observation, Odometry, stack
from tsgm.core.rig import Rig


def batch_of_one(observation: Observation, rig: Rig, uses_sensors: bool) -> Observation:
    """Also takes Habitat's forms: an alpha channel, and depth with a last axis of 1."""
    rows, columns = rig.shape
    rgb = np.asarray(observation.rgb)
    depth = np.zeros((rows, columns)) if observation.depth is None else np.asarray(observation.depth)
    require(
        rgb.dtype == np.uint8 and rgb.shape in ((rows, columns, 3), (rows, columns, 4)),
        f"rgb must be one uint8 panorama of shape ({rows}, {columns}, 3), not {rgb.dtype} of shape {rgb.shape}",
    )
    require(
        depth.dtype.kind == "f" and depth.shape in ((rows, columns), (rows, columns, 1)),
        f"depth must be float metres of shape ({rows}, {columns}), not {depth.dtype} of shape {depth.shape}",
    )
    measured = _measured(depth)
    # The lowest row sees the floor about a metre away, or things nearer, but not all within the body's own radius.
    floor = np.sort(measured[-1], None)[columns // 2]
    is_scaled = floor > 0 and measured[-1].max() < 0.15 and measured.max() <= 1
    require(not is_scaled, "depth looks scaled to 0-1: give metres (in habitat-lab, normalize_depth=False)")
    require(floor < 50, "depth looks like millimetres: give metres")
    sensors = _checked_sensors(observation) if uses_sensors else ()
    laser, odometry = _checked_laser(observation.laser), _checked_odometry(observation.odometry)
    view = Observation(rgb[..., :3], measured.reshape(rows, columns), *sensors)
    return stack([replace(view, laser=laser, odometry=odometry)])


def _measured(depth: np.ndarray) -> np.ndarray:
    """With 0 for every form of no reading."""
    return np.where(np.isfinite(depth) & (depth > 0), depth, 0)


def _checked_laser(laser: Laser | None) -> Laser | None:
    if laser is None:
        return None
    require(isinstance(laser, Laser), f"laser must be Laser(ranges, bearings), not {type(laser).__name__}")
    ranges, bearings, origin = (np.asarray(one, float) for one in (laser.ranges, laser.bearings, laser.origin))
    require(
        ranges.ndim == 1 and ranges.shape == bearings.shape,
        f"a laser needs one bearing for each range, not {bearings.shape} for {ranges.shape}",
    )
    require((abs(bearings) < 4 * np.pi).all(), "a laser's bearings must be finite radians, not degrees")
    require(origin.shape == (2,) and (abs(origin) < 2).all(), "a laser's origin must be (ahead, left) in metres")
    readings = ranges[np.isfinite(ranges) & (ranges > 0)]
    require(not len(readings) or readings.min() < 50, "a laser's ranges look like millimetres: give metres")
    return Laser(ranges, bearings, tuple(origin))


def _checked_odometry(odometry: Odometry | None) -> Odometry | None:
    if odometry is None:
        return None
    motion = np.asarray(odometry, float)
    require(
        motion.shape == (3,) and np.isfinite(motion).all(),
        f"odometry must be three finite numbers, Odometry(ahead, left, turn), not {odometry!r}",
    )
    return Odometry(*motion)


def _checked_sensors(observation: Observation) -> tuple[Front, np.ndarray, float]:
    front, gps, compass = observation.front, observation.gps, observation.compass
    if not isinstance(front, Front) or gps is None or compass is None:
        raise TsgmError(
            "this agent also needs the task's other sensors: step(Observation(rgb, depth, front, gps, compass))"
        )
    depth = np.squeeze(front.depth)
    require(depth.dtype.kind == "f" and depth.ndim == 2, "front.depth must be one image of float metres")
    require(0 < front.hfov < 180, f"front.hfov must lie between 0 and 180 degrees, not {front.hfov}")
    pose = np.append(gps, compass).astype(float)
    require(pose.shape == (3,) and np.isfinite(pose).all(), "gps must be two finite numbers, and compass one")
    return Front(np.asarray(front.rgb)[..., :3], _measured(depth), front.hfov, front.tilt), pose[:2], pose[2]
