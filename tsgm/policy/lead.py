"""What `compact` makes of its goal at one step. Only the way to this differs between a photo and a category."""

from dataclasses import dataclass

from torch import Tensor

from tsgm.policy.locator import Belief
from tsgm.policy.planner import Ways


@dataclass
class Lead:
    sectors: Tensor
    """(B, SECTORS, 32) learned features of the view, given the goal."""
    belief: Belief
    way: Ways
    """(B, 1) to where the goal is believed to be."""
    evidence: Tensor
    """(B, any) logits, of which the highest says how much speaks for that."""
    likeness: Tensor
    """(B,) from 0 to 1, of the whole view to the goal."""
    is_estimated: Tensor
    """(B,) bool: what is known of the goal's depth is a guess."""
    place: Tensor
    """(B, place_size) the embedding that the goal's place has, or is likely to."""
    objects: Tensor
    """(B, M) from -1 to 1: how well each recalled object fits the goal."""
    predictions: dict[str, Tensor]
    pull: Tensor | None = None
    """(B, SECTORS + 1) logits for each way and for a stop. They are added to the network's when it acts."""
