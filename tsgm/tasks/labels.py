"""Privileged facts about a step. Only losses may read them; a policy is never given one."""

from dataclasses import dataclass

from torch import Tensor

from tsgm.core.batch import Batch


@dataclass
class Labels(Batch):
    """(B,) unless said otherwise. Points are complex, in the agent's frame."""

    exploring_way: Tensor
    """(B, teacher.BINS) the exploring teacher's advice."""
    shortest_way: Tensor
    """(B, teacher.BINS) the start of the shortest path."""
    distance: Tensor
    """Geodesic metres to the goal."""
    start_distance: Tensor
    steps: Tensor
    """Taken toward this goal."""
    goal_position: Tensor
    goal_heading: Tensor
    goal_height: Tensor
    """Metres above the agent."""
    goal_visible: Tensor
    was_met: Tensor
    """An object that would do was seen on the way to an earlier goal."""
    is_revisit: Tensor
    """The agent has come back to where it was before."""
    depth: Tensor
    """(B, rows, columns) the view's true depth, whatever the agent was shown."""
    goal_depth: Tensor
    """(B, rows, columns) likewise, the goal's."""
    surroundings: Batch
    """`Surroundings`, if a loss has asked for them."""


@dataclass
class ObjectLabels(Labels):
    """The goal above is the nearest view point. These are (B, K), for each object that would do, in no order."""

    heading: Tensor
    """(B,) complex: the agent's, in the scene's frame."""
    centres: Tensor
    """From the agent to the middle of its box, along the scene's axes."""
    halves: Tensor
    """Complex: half of that box's length along each."""
    distances: Tensor
    """Inf for one that cannot be reached, and in an unused slot."""
    bearings: Tensor
    """Radians: which way the shortest path to it sets out."""
