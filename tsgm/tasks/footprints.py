"""Where each row of a batch has really been, for VGM's revisit loss."""

import torch
from torch import Tensor

KEPT = 512
"""Steps."""
RADIUS, LONG_AGO = 1.0, 10
"""Metres and steps."""


class Footprints:
    def __init__(self, size: int, device: torch.device) -> None:
        self._positions = torch.full((size, KEPT, 3), torch.nan, device=device)
        """Newest first. NaN is neither near nor far."""

    def begin(self, rows: Tensor) -> None:
        self._positions[rows] = torch.nan

    def add(self, positions: Tensor) -> Tensor:
        """(B,) whether each of (B, 3) is near a place where its row was long ago, and has been away from since."""
        self._positions = torch.cat([positions[:, None].float(), self._positions[:, :-1]], 1)
        distances = torch.linalg.vector_norm(self._positions - self._positions[:, :1], dim=2)
        has_been_away = (distances > RADIUS).cumsum(1) > 0
        return (has_been_away & (distances < RADIUS))[:, LONG_AGO + 1 :].any(1)
