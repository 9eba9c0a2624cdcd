"""Batches of poses on the floor plane. As in `panorama.py`, a point is `forward + 1j * left`, in metres."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tsgm.core.batch import Batch


@dataclass
class Pose(Batch):
    """Where one viewpoint stands in the frame of another. Both are complex and of the same shape."""

    position: Tensor
    heading: Tensor
    """Of length 1."""

    @classmethod
    def still(cls, count: int, device: torch.device | None = None) -> "Pose":
        """(count,) at the origin, facing ahead."""
        zero = torch.zeros(count, dtype=torch.complex64, device=device)
        return cls(zero, zero + 1)

    def apply(self, points: Tensor) -> Tensor:
        """Points (..., P) seen from this viewpoint -> the same points in the outer frame."""
        return self.position[..., None] + self.heading[..., None] * points

    def then(self, motion: "Pose") -> "Pose":
        return Pose(self.position + self.heading * motion.position, (self.heading * motion.heading).sgn())

    def inverse(self) -> "Pose":
        back = self.heading.conj_physical()
        return Pose(-self.position * back, back)
