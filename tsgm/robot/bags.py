"""The frames of a ROS 1 or ROS 2 bag, read without ROS."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from tsgm.core.errors import TsgmError, require
from tsgm.core.progress import console
from tsgm.robot.config import RobotConfig, Topics
from tsgm.robot.frames import Frame, Recording
from tsgm.robot.messages import laser_of, pictures_of, pose_of, stamp_of
from tsgm.robot.pictures import DamagedError

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TYPES = {
    "camera": IMAGES,
    "depth": IMAGES,
    "scan": ("sensor_msgs/msg/LaserScan",),
    "odometry": ("nav_msgs/msg/Odometry",),
}
Heard = dict[str, tuple[float, Any]]
"""By topic, a message and its time in seconds."""


def open_bag(path: Path, robot: RobotConfig) -> Recording:
    with _explained(path):
        # Bags from before ROS 2 Iron do not hold their message definitions.
        reader = AnyReader([path], default_typestore=get_typestore(Stores.LATEST))
        reader.open()
    chosen = {sensor: _choose(reader, path, sensor, topics) for sensor, topics in robot.topics.sensors.items()}
    console.print("Reading", ", ".join(f"{sensor} from {' '.join(one)}" for sensor, one in chosen.items() if one))
    return Recording(reader.topics[chosen["camera"][0]].msgcount, _frames(reader, path, chosen, robot))


def _choose(reader: AnyReader, path: Path, sensor: str, named: tuple[str, ...]) -> list[str]:
    """The topics that settings name, in any namespace. Where they name none of their own, the only one that fits."""
    typed = [name for name, topic in reader.topics.items() if topic.msgtype in TYPES[sensor] and topic.msgcount]
    found = [[name for name in typed if f"/{name}".endswith(f"/{topic.lstrip('/')}")] for topic in named]
    if all(len(names) == 1 for names in found):
        return [name for (name,) in found]
    fitting = [name for name in typed if TYPES[sensor] != IMAGES or ("depth" in name.lower()) == (sensor == "depth")]
    if named == Topics().sensors[sensor] and len(fitting) <= 1 and (fitting or sensor != "camera"):
        return fitting
    raise TsgmError(
        f"cannot tell which topic of {path} is the {sensor}: set topics.{sensor}"
        f"{'' if sensor == 'camera' else ', to null if there is none'}. "
        f"Those of its type are: {', '.join(typed) or 'none'}"
    )


def _frames(reader: AnyReader, path: Path, chosen: dict[str, list[str]], robot: RobotConfig) -> Iterator[Frame]:
    """One each time that every camera has spoken. It is held until the next, as its depth may be recorded after it."""
    cameras, wanted = chosen["camera"], {topic for topics in chosen.values() for topic in topics}
    latest: Heard = {}
    gathering: Heard = {}
    held: Heard = {}
    with closing(reader), _explained(path):
        for connection, recorded, content in reader.messages(
            [one for one in reader.connections if one.topic in wanted]
        ):
            topic, message = connection.topic, reader.deserialize(content, connection.msgtype)
            heard = stamp_of(message) or recorded / 1e9, message
            if topic in cameras:
                gathering[topic] = heard
                if len(gathering) == len(cameras):
                    if held:
                        yield _frame(held, chosen, robot)
                    held, gathering = latest | gathering, {}
                continue
            latest[topic] = heard
            if held:
                held[topic] = min(held.get(topic, heard), heard, key=lambda one: abs(one[0] - held[cameras[0]][0]))
    require(held, f"{path} never has an image from every one of {', '.join(cameras)}: check topics.camera")
    yield _frame(held, chosen, robot)


def _frame(heard: Heard, chosen: dict[str, list[str]], robot: RobotConfig) -> Frame:
    time = heard[chosen["camera"][0]][0]

    def timely(sensor: str) -> list[Any]:
        topics = chosen.get(sensor, [])
        are_near = all(topic in heard and abs(heard[topic][0] - time) <= robot.safety.timeout for topic in topics)
        return [heard[topic][1] for topic in topics] if are_near or sensor == "camera" else []

    laser, pose = next((laser_of(scan, robot.laser) for scan in timely("scan")), None), None
    with suppress(DamagedError):
        pose = next(map(pose_of, timely("odometry")), None)
    return Frame(chosen["camera"][0], partial(pictures_of, timely("camera"), timely("depth")), laser, pose, time)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each storage and compression library under rosbags has errors of its own.
        raise TsgmError(f"cannot read {path} as a ROS bag ({error}): copy it again, or reindex it") from error
