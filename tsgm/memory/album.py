"""Panoramas kept along the way, and how they lie to each other. A robot finds itself, and its goal, among them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csgraph, csr_array, vstack
from scipy.sparse.linalg import spsolve
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.perception.pose import Pose


@dataclass(frozen=True, eq=False)
class Picture:
    """What the cameras gave at a keyframe."""

    rgb: Tensor
    """(rows, columns, 3) uint8."""
    depth: Tensor
    """(rows, columns) float16 metres; 0 where nothing was measured."""


@dataclass
class Keyframes(Batch):
    embeddings: Tensor
    """(K, place_size)."""
    poses: Pose
    """(K,) as reckoned, in the frame of the graph's places."""


@dataclass
class Links(Batch):
    ends: Tensor
    """(L, 2) keyframes."""
    poses: Pose
    """(L,) of the second end, in the frame of the first."""
    lengths: Tensor
    """(L,) metres to walk: more than the span where something stands between the ends."""


@dataclass(frozen=True, eq=False)
class Album:
    """It never changes, so copies share their pictures. Links join all its keyframes into one piece."""

    pictures: tuple[Picture, ...]
    keyframes: Keyframes
    links: Links

    @classmethod
    def empty(cls, place_size: int) -> "Album":
        nowhere = Pose(*torch.zeros(2, 0, dtype=torch.complex64))
        links = Links(torch.zeros(0, 2, dtype=torch.long), nowhere, torch.zeros(0))
        return cls((), Keyframes(torch.zeros(0, place_size), nowhere), links)

    def __len__(self) -> int:
        return len(self.pictures)

    def with_keyframe(self, picture: Picture, keyframe: Keyframes) -> "Album":
        return Album((*self.pictures, picture), Keyframes.joined([self.keyframes, keyframe]), self.links)

    def with_links(self, links: Links) -> "Album":
        """Those between keyframes that are linked already, or from one to itself, are left out."""
        ends, known = links.ends.sort().values, self.links.ends.sort().values
        is_new = (ends[:, 0] != ends[:, 1]) & ~(ends[:, None] == known).all(2).any(1)
        return replace(self, links=Links.joined([self.links, links.select(is_new)])) if is_new.any() else self

    def metres_from(self, keyframes: int | Tensor, lengths: Tensor | None = None) -> Tensor:
        """(K,) from one keyframe, or (S, K) from several, along links of these `lengths`, or else of their spans."""
        matrix = self.spans if lengths is None else self._matrix(lengths)
        return torch.from_numpy(csgraph.dijkstra(matrix, directed=False, indices=np.asarray(keyframes))).float()

    @cached_property
    def spans(self) -> csr_array:
        """(K, K) metres between the ends of each link, in one direction."""
        return self._matrix(self.links.poses.position.abs())

    @cached_property
    def layout(self) -> Pose:
        """(K,) the poses that fit the links best. A link that closes a loop spreads its drift round that loop.

        With complex numbers both the headings and then the positions are linear least squares.
        """
        if len(self.links.ends) < len(self):
            return self.keyframes.poses
        firsts, turns = self.links.ends[:, 0].numpy(), self.links.poses.heading.numpy()
        origin = self.keyframes.poses.select([0])
        headings = self._solve(turns, np.zeros_like(turns), complex(origin.heading))
        headings /= abs(headings)
        shifts = headings[firsts] * self.links.poses.position.numpy()
        positions = self._solve(np.ones_like(turns), shifts, complex(origin.position))
        return Pose(*torch.from_numpy(np.stack([positions, headings])).to(torch.complex64))

    def _solve(self, factors: np.ndarray, differences: np.ndarray, origin: complex) -> np.ndarray:
        """(K,) x, such that x[second end] - factor * x[first end] = difference for each link, and x[0] = origin."""
        ends = self.links.ends.numpy()
        terms = np.column_stack([-factors, np.ones_like(factors)]).astype(complex).ravel()
        rows = csr_array((terms, ends.ravel(), np.arange(0, ends.size + 1, 2)), (len(ends), len(self)))
        matrix = vstack([rows, csr_array(np.eye(1, len(self)))])
        return spsolve((matrix.conj().T @ matrix).tocsc(), matrix.conj().T @ np.append(differences, origin))

    def _matrix(self, lengths: Tensor) -> csr_array:
        # SciPy may take a length of 0 for no link.
        return csr_array((lengths.double().numpy() + 1e-3, tuple(self.links.ends.int().numpy().T)), (len(self),) * 2)
