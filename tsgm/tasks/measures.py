"""How an episode is scored, with habitat-lab's names and definitions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measures:
    success: float
    """1 if the agent called stop nearer to the goal than the success distance, else 0."""
    spl: float
    """Success x efficiency."""
    soft_spl: float
    """The share of the distance that was closed x efficiency. It needs no stop."""
    distance_to_goal: float
    """Geodesic metres."""
    distance_to_success: float
    """How much of that lies beyond the success distance."""
    path_length: float
    """Metres moved: the sum of every action's displacement in 3-D."""
    shortest_distance: float
    """Geodesic metres from the start to the goal."""
    steps: int
    """Actions taken, the stop included."""
    collisions: int
    """Actions that moved less far than they tried to. Sliding counts."""


def efficiency(shortest_distance: float, path_length: float) -> float:
    """From 0 to 1, and 1 for any path no longer than the shortest."""
    return shortest_distance / path_length if path_length > shortest_distance else 1.0


def progress(shortest_distance: float, distance_to_goal: float) -> float:
    """From 0 to 1: the share of the starting distance that is closed."""
    if distance_to_goal == 0:  # habitat-lab divides by zero where the start is the goal
        return 1.0
    return 1 - distance_to_goal / shortest_distance if distance_to_goal < shortest_distance else 0.0
