"""The parts of RSVG that an evaluation can switch off. Both its policy and a benchmark hold them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RsvgConfig:
    subgoals: Literal["atlas", "geometry", "random"] = "atlas"
    """How a frontier is chosen. `geometry` weighs only its distance and how much lies behind it."""
    update: bool = True
    """Whether an episode revises its copy of the atlas."""
    place_stop: bool = True
    """Whether less evidence will do for a stop in a kind of place that usually holds the goal."""
