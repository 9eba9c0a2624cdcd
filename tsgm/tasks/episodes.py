"""An episode: where the agent starts and what it must find."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from tsgm.core.categories import plain_name

Position = tuple[float, float, float]
"""Metres, in Habitat's frame."""

DIFFICULTIES = {"easy": (1.5, 3.0), "medium": (3.0, 5.0), "hard": (5.0, 10.0)}
"""The shortest and longest geodesic distance of each, in metres."""
MOST_GOALS = 100
"""In a multi-goal episode."""


@dataclass(frozen=True, eq=False)
class Target:
    """One of the objects that would do for an object goal. Episodes with the same goal share it."""

    id: Any
    position: Position
    view_points: np.ndarray
    """(V, 3): where it counts as found."""
    shares: np.ndarray
    """(V,) how much of the view it fills from each, which Habitat's files call `iou`."""
    box: np.ndarray | None = None
    """(2, 3) corners, where they are known."""


@dataclass(frozen=True)
class Episode:
    id: str
    """As in its file. Published sets number each scene's episodes afresh."""
    scene: str
    """The scene's path as the file gives it; `find_scenes` says where that is on this machine."""
    start_position: Position
    start_yaw: float
    """Radians, positive to the left."""
    goal_position: Position
    goal_yaw: float | None = None
    """Radians, where the file has one. The protocol decides whether it is used."""
    difficulty: str = "unknown"
    geodesic_distance: float | None = None
    """Metres, as the file states it. Measures use the simulator's own distance."""
    other_goals: tuple[Position, ...] = ()
    """The later goals of a multi-goal episode, or the other instances of an object goal."""
    categories: tuple[str, ...] = ()
    """The kinds of object to find, in order; none for an image goal."""
    targets: tuple[Target, ...] = field(default=(), compare=False, repr=False)
    """Of an object goal, or of the first of several."""
    later_targets: tuple[tuple[Target, ...], ...] = field(default=(), compare=False, repr=False)
    leg_distances: tuple[float, ...] = ()
    """The parts of `geodesic_distance`, where there are several goals and the file lists them."""
    leg: int = 0
    """How many goals came before, in what `onward` gives."""
    details: dict[str, Any] = field(default_factory=dict, hash=False, repr=False)
    """The JSON that a task with a subpackage of its own adds, with its name under `task`."""

    def __str__(self) -> str:
        return f"leg {self.leg + 1} of " * bool(self.leg) + f"episode {self.id} of {self.scene}"

    @property
    def onward(self) -> "Episode | None":
        """The rest of a multi-goal episode, from its first goal on."""
        if self.later_targets:
            (targets, *later), start = self.later_targets, tuple(self.targets[0].view_points[0].tolist())
            rest = replace(self, categories=self.categories[1:], targets=targets, later_targets=tuple(later))
            return replace(rest, start_position=start, goal_position=targets[0].position, leg=self.leg + 1)
        if self.categories or not self.other_goals:
            return None
        goal, more = self.other_goals[0], self.other_goals[1:]
        return replace(self, start_position=self.goal_position, goal_position=goal, other_goals=more, leg=self.leg + 1)

    @property
    def task(self) -> str:
        return str(self.details.get("task") or ("objectgoal" if self.categories else "imagegoal"))

    @property
    def seed(self) -> int:
        """64 bits that depend on the episode alone, and not on the process, its place in a list or its scene's path."""
        # In centimetres, so that the last bits of another machine's arithmetic do not count.
        places = [round(100 * value) for value in (*self.start_position, *self.goal_position)]
        identity = f"{self.id} {places}".encode()
        return int.from_bytes(hashlib.sha256(identity).digest()[:8])


def difficulty_of(distance: float | None) -> str:
    """One of DIFFICULTIES; `trivial` below them, `extra` above them, and `unknown` without a distance."""
    if distance is None:
        return "unknown"
    if distance < DIFFICULTIES["easy"][0]:
        return "trivial"
    return next((name for name, (_, longest) in DIFFICULTIES.items() if distance <= longest), "extra")


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    """What a set holds, as plain JSON values."""
    distances = [episode.geodesic_distance for episode in episodes if episode.geodesic_distance is not None]
    spread = {"min": min(distances), "median": median(distances), "max": max(distances)} if distances else {}
    return {
        "episodes": len(episodes),
        "scenes": len({episode.scene for episode in episodes}),
        "difficulties": dict(Counter(episode.difficulty for episode in episodes)),
        "geodesic_distance": {name: round(metres, 2) for name, metres in spread.items()},
        "with_goal_heading": sum(episode.goal_yaw is not None for episode in episodes),
        "with_several_goals": sum(bool(episode.onward) or len(episode.categories) > 1 for episode in episodes),
        "categories": dict(Counter(plain_name(category) for episode in episodes for category in episode.categories)),
        "per_scene": dict(Counter(episode.scene for episode in episodes)),
    }
