"""What a file in robots/ holds. Axes follow REP 103: x ahead, y left, and angles positive to the left."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from tsgm.core.devices import DeviceName
from tsgm.core.errors import require, require_positive

Spans = tuple[tuple[float, ...], ...]
"""Pairs of bearings in degrees. Each runs leftward from its first to its second, so [170, -170] is behind."""
TOP_SPEED, TOP_TURN_SPEED = 1.0, 3.0
"""Metres and radians a second. No setting may ask for more."""


@dataclass(frozen=True)
class Camera:
    """How a picture maps to directions. By default it is equirectangular, with straight ahead in its middle."""

    yaws: tuple[float, ...] = ()
    """For a ring of pinhole cameras, the degrees at which each looks, in the order of their topics or images."""
    hfov: float | None = None
    """Degrees across each of those. Their images are rectified, and their pixels square."""
    vfov: float | None = None
    """Degrees from top to bottom of an equirectangular picture. If null it must be a whole sphere, of shape 2:1."""
    horizon: float = 0.5
    """The share of the picture that lies above the horizon."""
    yaw: float = 0.0
    """Degrees by which the whole camera is turned to the left of the robot's ahead."""
    pitch: float = 0.0
    """Degrees by which its front is raised."""
    roll: float = 0.0
    """Degrees by which its left side is raised: 180 if it hangs upside down."""
    mast: Spans = ()
    """Where the robot's own mast hides the view."""
    mask: str | None = None
    """Or a picture, laid out as the frames are, that is white where they show the robot."""

    def __post_init__(self) -> None:
        require(bool(self.yaws) == (self.hfov is not None), "a ring of pinhole cameras needs both yaws and hfov")
        require(self.hfov is None or 0 < self.hfov < 180, f"hfov must lie between 0 and 180 degrees, not {self.hfov}")
        require(self.vfov is None or 0 < self.vfov <= 180, f"vfov must be over 0 and at most 180, not {self.vfov}")
        require(not (self.yaws and self.vfov), "vfov is for equirectangular pictures: a ring needs only yaws and hfov")
        require(0 < self.horizon < 1, f"horizon must lie between 0 and 1, not {self.horizon}")
        require(self.mask is None or Path(self.mask).is_file(), f"there is no mask file {self.mask}: check the path")
        _require_pairs("mast", self.mast, "[[170, -170]]")


@dataclass(frozen=True)
class LaserMount:
    x: float = 0.0
    """Metres ahead of the point that the robot turns about."""
    y: float = 0.0
    yaw: float = 0.0
    """Degrees."""
    upside_down: bool = False
    mast: Spans = ()
    """Where its beams hit the robot itself, seen from the laser with 0 as the robot's ahead."""

    def __post_init__(self) -> None:
        _require_pairs("mast", self.mast, "[[170, -170]]")
        require(
            not within(self.mast, np.zeros(1)).any(),
            "mast would hide what is straight ahead. Each pair runs leftward, so behind is [[170, -170]]",
        )


@dataclass(frozen=True)
class Chassis:
    """All in metres."""

    radius: float = 0.18
    """Of a round robot."""
    footprint: tuple[tuple[float, ...], ...] = ()
    """Or the [x, y] corners of its outline, as Nav2 takes them."""
    deck: float = 0.5
    """The height below which depth readings inside the outline are the robot itself."""
    height: float = 1.25
    """It passes under anything higher."""
    climb: float = 0.1
    """Depth readings lower than this are the floor."""
    camera_height: float = 0.88

    def __post_init__(self) -> None:
        require_positive(self)
        _require_pairs("footprint", self.footprint, "[[0.3, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.3, -0.2]]")
        if self.footprint:
            outline = shapely.Polygon(self.footprint if len(self.footprint) > 2 else None)
            require(
                outline.is_valid and outline.contains(shapely.Point(0, 0)),
                "footprint must list three or more corners in order, around [0, 0], which the robot turns about",
            )
        require(self.reach < 1.5, f"the robot would be {2 * self.reach:.0f} m across: give its size in metres")

    @property
    def reach(self) -> float:
        """The radius of the circle that it turns in."""
        return max((abs(complex(*corner)) for corner in self.footprint), default=self.radius)


@dataclass(frozen=True)
class Drive:
    speed: float = 0.2
    """Metres a second, at most."""
    turn_speed: float = 0.6
    """Radians a second, at most."""
    braking: float = 0.5
    """Metres a second by which the robot can surely slow in one second."""
    settle: float = 0.2
    """Seconds from the end of a move until a frame is sharp."""
    patience: float = 1.5
    """Seconds without progress, by odometry, after which a move counts as blocked."""
    max_steps: int = 500
    """Moves after which a goal is given up."""

    def __post_init__(self) -> None:
        require_positive(self, but=("settle",))
        require(self.speed <= TOP_SPEED, f"speed must be at most {TOP_SPEED} metres a second, not {self.speed}")
        require(
            self.turn_speed <= TOP_TURN_SPEED,
            f"turn_speed must be at most {TOP_TURN_SPEED} radians a second, not {self.turn_speed}",
        )


@dataclass(frozen=True)
class Safety:
    margin: float = 0.05
    """Metres to keep between the footprint and any obstacle."""
    timeout: float = 0.3
    """Seconds without a new message after which a sensor is stale."""
    max_delay: float = 1.0
    """Seconds by which a message's stamp may trail this machine's clock, and the message still count."""
    require_range: bool = True
    """False lets it arm with neither laser nor depth. Nothing then stops it short of an obstacle."""

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass(frozen=True)
class Topics:
    """Depth, scan and odometry are used if they are published. Null turns one off."""

    camera: tuple[str, ...] = ("camera/image",)
    """Image or CompressedImage: one topic, or one for each camera of a ring."""
    depth: tuple[str, ...] | None = ("camera/depth",)
    """Likewise. It must line up with the colour, but may be of another size."""
    scan: str | None = "scan"
    odometry: str | None = "odom"
    emergency_stop: str = "emergency_stop"
    velocity: str = "cmd_vel"
    stamped: bool = False
    """Whether velocities are TwistStamped, and not Twist."""
    base_frame: str = "base_link"

    def __post_init__(self) -> None:
        require(self.camera, "camera must name a topic")

    @property
    def sensors(self) -> dict[str, tuple[str, ...]]:
        """The topics of each sensor that is not turned off."""
        named = {"camera": self.camera, "depth": self.depth, "scan": (self.scan,), "odometry": (self.odometry,)}
        return {sensor: tuple(map(str, topics)) for sensor, topics in named.items() if topics and all(topics)}


@dataclass(frozen=True)
class RobotConfig:
    camera: Camera = field(default_factory=Camera)
    goal: Camera = field(default_factory=Camera)
    """The camera that took the goal photos."""
    laser: LaserMount = field(default_factory=LaserMount)
    body: Chassis = field(default_factory=Chassis)
    drive: Drive = field(default_factory=Drive)
    safety: Safety = field(default_factory=Safety)
    topics: Topics = field(default_factory=Topics)
    device: DeviceName = "auto"

    def __post_init__(self) -> None:
        for sensor, topics in self.topics.sensors.items():
            require(
                len(topics) in (1, len(self.camera.yaws)),
                f"topics.{sensor} lists {len(topics)} topics: give as many camera.yaws, and camera.hfov",
            )

    @property
    def clearance(self) -> float:
        """The radius that the agent plans for: room to turn, and to pass without entering the stop zone."""
        half_width = max((abs(y) for _, y in self.body.footprint), default=self.body.radius)
        return max(self.body.reach, half_width + self.safety.margin)


@dataclass(frozen=True)
class Job:
    """What one run of `tsgm deploy` is asked to do."""

    robot: RobotConfig = field(default_factory=RobotConfig)
    goal: str | None = None
    """A photo's path or an object's name. With none, the agent only builds its memory."""
    agent: Path | None = None
    memory: Path | None = None
    """A saved one to begin with."""
    out: Path | None = None
    perception: tuple[str, ...] = ()


def within(spans: Spans, bearings: np.ndarray) -> np.ndarray:
    """Which of some bearings, in radians, lie in any span."""
    found = np.zeros(bearings.shape, bool)
    for first, last in spans:
        found |= (np.degrees(bearings) - first) % 360 <= (last - first) % 360
    return found


def _require_pairs(name: str, pairs: tuple[tuple[float, ...], ...], example: str) -> None:
    require(all(len(pair) == 2 for pair in pairs), f"{name} must be a list of pairs, such as {example}")
