"""The atlas: which kinds of place adjoin, and which objects each holds. An episode revises a copy of its own."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.csgraph import floyd_warshall
from torch import Tensor, nn

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES

STEP = 0.1
"""The share of the largest entry by which one observation moves an entry."""
LEAST = 1e-3
"""No chance is lower, so that nothing is ruled out."""


@dataclass(frozen=True)
class SceneGraph:
    """One scene's graph, with a kind of place for each of its N image nodes."""

    kinds: np.ndarray
    """(N,)."""
    edges: np.ndarray
    """(E, 2) image nodes."""
    object_nodes: np.ndarray
    """(M,) the image node to which each object is attached."""
    object_categories: np.ndarray
    """(M,)."""


class Atlas(nn.Module):
    reach: Tensor
    """(kinds, kinds) of the scenes that have both, the share in which an edge joins them. 0 on the diagonal."""
    holdings: Tensor
    """(kinds, categories) object nodes, summed over scenes."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.register_buffer("reach", torch.zeros(kinds, kinds))
        self.register_buffer("holdings", torch.zeros(kinds, len(CATEGORIES)))

    def gather(self, graphs: list[SceneGraph]) -> None:
        joined, together = np.zeros((2, *self.reach.shape))
        holdings = np.zeros(self.holdings.shape)
        for graph in graphs:
            (first, second), links = graph.kinds[graph.edges].T, np.zeros(joined.shape, bool)
            links[first, second] = links[second, first] = True
            is_there = np.bincount(graph.kinds, minlength=len(links)) > 0
            joined, together = joined + links, together + np.outer(is_there, is_there)
            np.add.at(holdings, (graph.kinds[graph.object_nodes], graph.object_categories), 1)
        self.reach.copy_(torch.from_numpy(joined / together.clip(1))).fill_diagonal_(0)
        self.holdings.copy_(torch.from_numpy(holdings))

    def open(self, count: int) -> "Relations":
        reach, holdings = self.reach.repeat(count, 1, 1), self.holdings.repeat(count, 1, 1)
        return Relations(reach, holdings, reach < 0, holdings < 0)


@dataclass
class Relations(Batch):
    """The atlas as each episode has revised it, with the links that it has already counted."""

    reach: Tensor
    holdings: Tensor
    is_walked: Tensor
    is_found: Tensor

    def revised(self, atlas: Atlas, left: Tensor, here: Tensor, found: Tensor, missed: Tensor) -> "Relations":
        """After a move between two kinds of place (B,), to one where (B, categories) bool were `found` or `missed`."""
        before, now = (nn.functional.one_hot(kind, len(atlas.reach)).bool() for kind in (left, here))
        walked = before[:, :, None] & now[:, None] & (left != here)[:, None, None]
        walked, found = walked | walked.mT, now[:, :, None] & found[:, None]
        change = (found & ~self.is_found).float() - (now[:, :, None] & missed[:, None]).float()
        return Relations(
            (self.reach + STEP * atlas.reach.max() * (walked & ~self.is_walked)).clamp(max=1),
            (self.holdings + STEP * atlas.holdings.amax(0) * change).clamp(min=0),
            self.is_walked | walked,
            self.is_found | found,
        )


def places_given(holdings: np.ndarray) -> np.ndarray:
    """(kinds, categories): p(place | category)."""
    counts = holdings + LEAST * holdings.max(0) + 1e-9
    return counts / counts.sum(0)


def importance(chances: np.ndarray) -> np.ndarray:
    """(categories,) the nats that each tells about the place, from p(place | category)."""
    return np.log(len(chances)) + (chances * np.log(chances)).sum(0)


def promise(reach: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(kinds,) the most probable path from each kind of place to a target, which counts by its share of the best."""
    paths = np.exp(-floyd_warshall(1e-6 - np.log(reach.clip(LEAST), dtype=float)))
    return (paths * targets / targets.max()).max(1)
