"""Read ROS messages. Those of rclpy and of a bag have the same fields, so neither library is needed here."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from tsgm.core.errors import require
from tsgm.core.observations import Laser
from tsgm.robot.config import LaserMount, within
from tsgm.robot.frames import Pose
from tsgm.robot.pictures import DamagedError, read_colour, read_depth

COLOURS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
"""The bytes of a pixel in each encoding, and its conversion."""
DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
DEPTH_HEADER = struct.Struct("<iff")
"""What compressed_depth_image_transport puts before its PNG: a format, and two numbers that undo its quantising."""


def colour_of(message: Any) -> np.ndarray:
    """Image or CompressedImage -> (rows, columns, 3) uint8 RGB."""
    if hasattr(message, "format"):
        return read_colour(bytes(message.data), "a CompressedImage")
    require(message.encoding in COLOURS, f"a colour Image is '{message.encoding}': publish {', '.join(COLOURS)}")
    channels, conversion = COLOURS[message.encoding]
    pixels = _pixels(message, np.dtype("u1"), channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def depth_of(message: Any) -> np.ndarray:
    """Image or CompressedImage -> (rows, columns) whole millimetres or float metres."""
    if not hasattr(message, "format"):
        require(message.encoding in DEPTHS, f"a depth Image is '{message.encoding}': publish 16UC1 or 32FC1")
        return _pixels(message, np.dtype("<>"[bool(message.is_bigendian)] + DEPTHS[message.encoding]), 1)[..., 0]
    require("rvl" not in message.format, "depth is compressed with RVL: set its transport's format to png")
    content = bytes(message.data)
    skipped = 0 if content.startswith(b"\x89PNG") else DEPTH_HEADER.size
    depth = read_depth(content[skipped:], "a compressed depth image")
    if not (skipped and message.format.startswith("32FC1")):
        return depth
    _, scale, offset = DEPTH_HEADER.unpack_from(content)
    return np.divide(scale, depth - offset, out=np.zeros(depth.shape), where=depth > 0)


def joined(read: Callable[[Any], np.ndarray], messages: Sequence[Any]) -> np.ndarray:
    """The images of a ring, side by side."""
    images = [read(message) for message in messages]
    require(
        len({(image.shape, image.dtype) for image in images}) == 1,
        "the cameras of the ring differ in size or encoding: set them all alike",
    )
    return images[0] if len(images) == 1 else np.hstack(images)


def pictures_of(colours: Sequence[Any], depths: Sequence[Any]) -> tuple[np.ndarray, np.ndarray | None]:
    return joined(colour_of, colours), joined(depth_of, depths) if depths else None


def laser_of(message: Any, mount: LaserMount) -> Laser:
    ranges = np.asarray(message.ranges, np.float64)
    angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
    bearings = math.radians(mount.yaw) + (-angles if mount.upside_down else angles)
    # Drivers older than REP 117 mark no return with 0 or with a range beyond the limit.
    ranges = np.where(ranges > (message.range_max or np.inf), np.inf, ranges)
    # One a little under the lower limit is inexact, but something is there.
    is_void = np.isfinite(ranges) & (ranges <= message.range_min / 3)
    return Laser(np.where(is_void | within(mount.mast, bearings), np.nan, ranges), bearings, (mount.x, mount.y))


def pose_of(message: Any) -> Pose:
    """From Odometry."""
    place, turn = message.pose.pose.position, message.pose.pose.orientation
    yaw = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), turn.w**2 + turn.x**2 - turn.y**2 - turn.z**2)
    if not math.isfinite(place.x + place.y + yaw):
        raise DamagedError("the odometry holds NaN or infinity")
    return Pose(complex(place.x, place.y), yaw)


def stamp_of(message: Any) -> float:
    """Seconds; 0 from a driver that does not stamp."""
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def _pixels(message: Any, kind: np.dtype, channels: int) -> np.ndarray:
    """(rows, columns, channels), without the padding at the end of each row."""
    rows, columns, content = message.height, message.width, np.frombuffer(message.data, np.uint8)
    used = columns * channels * kind.itemsize
    if not (rows and 0 < used <= message.step and len(content) >= rows * message.step):
        raise DamagedError(
            f"an Image of {columns}x{rows} {message.encoding}, with a step of {message.step}, has {len(content)} bytes"
        )
    lines = content[: rows * message.step].reshape(rows, -1)[:, :used]
    return np.ascontiguousarray(lines).view(kind).reshape(rows, columns, channels)
