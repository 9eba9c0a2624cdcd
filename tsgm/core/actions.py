"""What an agent can do."""

from dataclasses import dataclass
from enum import IntEnum

from tsgm.core.errors import require_positive


class Action(IntEnum):
    """Numbered as in Habitat. The last two tilt the forward camera, which only the object-goal task has."""

    STOP = 0
    FORWARD = 1
    LEFT = 2
    RIGHT = 3
    LOOK_UP = 4
    LOOK_DOWN = 5


LEVEL_ACTIONS = tuple(Action)[: Action.LOOK_UP]
"""Those of an agent that has only a panorama."""


@dataclass(frozen=True)
class Gait:
    """How far an agent expects its actions to take it."""

    forward_step: float = 0.25
    """Metres."""
    turn_angle: float = 10.0
    """Degrees."""

    def __post_init__(self) -> None:
        require_positive(self)
