"""Goals as an operator gives them: a photo's path, an object's name, or an image message."""

import os
from pathlib import Path
from typing import Any

from tsgm.core.categories import GOALS, category_number
from tsgm.core.errors import require
from tsgm.core.observations import ImageGoal, ObjectGoal
from tsgm.core.rig import Rig
from tsgm.robot.config import Camera
from tsgm.robot.lens import Lens
from tsgm.robot.messages import colour_of
from tsgm.robot.pictures import read_photo


def task_of(goal: Any) -> str:
    """Which of the shipped agents it needs."""
    if not isinstance(goal, str) or os.path.isfile(_path(goal)):  # noqa: PTH113  # Path's raises on long names.
        return "imagegoal"
    require(
        category_number(goal) >= 0,
        f"the goal '{goal}' is neither a file nor an object: give a 360° photo's path, or one of {', '.join(GOALS)}",
    )
    return "objectgoal"


def read_goal(goal: Any, camera: Camera, rig: Rig) -> ImageGoal | ObjectGoal:
    if task_of(goal) == "objectgoal":
        return ObjectGoal(goal.strip())
    name = f"the goal photo {goal}" if isinstance(goal, str) else "the goal image"
    if hasattr(goal, "encoding"):
        rgb = colour_of(goal)
    else:
        rgb, camera = read_photo(_path(goal) if isinstance(goal, str) else bytes(goal.data), camera, name)
    return ImageGoal(Lens(camera, rig, "goal").colour(rgb, name))


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text.strip()))  # noqa: PTH111  # Path's raises on an unknown user.
