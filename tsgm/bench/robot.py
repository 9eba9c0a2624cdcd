"""Cases for a robot's frames and its guard."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import mean_seconds
from tsgm.core.observations import Laser
from tsgm.core.rig import Rig
from tsgm.robot.config import Camera, Chassis, RobotConfig
from tsgm.robot.guard import Guard
from tsgm.robot.lens import Lens
from tsgm.robot.pictures import read_colour

REPEATS, BEAMS = 20, 1440


def senses(recording: Path) -> Figures:
    view, lens = Image.open(recording / "0.png"), Lens(Camera(vfov=180), Rig())
    rgb, depth = np.asarray(view.resize((1920, 960))), np.full((960, 1920), 1200, np.uint16)
    view.resize((5760, 2880)).save(photo := BytesIO(), "JPEG", quality=90)
    guard = Guard(RobotConfig(body=Chassis(footprint=((0.25, 0.2), (-0.25, 0.2), (-0.25, -0.2), (0.25, -0.2)))))
    laser = Laser(np.full(BEAMS, 0.4), np.linspace(-np.pi, np.pi, BEAMS))

    def check(obstacles: np.ndarray | None) -> object:
        assert obstacles is not None
        return guard.touching(obstacles), guard.blocks(obstacles, ahead=0.14)

    works: dict[str, Callable[[int], object]] = {
        "raw": lambda _: (lens.colour(rgb, "the frame"), lens.depth(depth)),
        "jpeg": lambda _: lens.colour(read_colour(photo.getvalue(), "the frame"), "the frame"),
        "laser": lambda _: check(guard.laser_obstacles(laser)),
        "depth": lambda _: check(guard.depth_obstacles(depth)),
    }
    return {row: Figure(1000 * mean_seconds(work, range(REPEATS))) for row, work in works.items()}
