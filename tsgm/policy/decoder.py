"""`compact`'s memory decoder: attention from the present to the mixer's nodes, or to a null node instead."""

import torch
from torch import Tensor, nn

HEADS = 4


def attend(queries: Tensor, keys: Tensor, values: Tensor, used: Tensor) -> Tensor:
    """(B, Q, HEADS, k), (B, N, HEADS, k), (B, N, HEADS, v) and (B, N) bool -> (B, Q, HEADS * v).

    The null node has a key and a value of zero, so an empty memory reads as nothing.
    """
    return (_weights(queries, keys, used) @ _with_null(values)).transpose(1, 2).flatten(2)


def _weights(queries: Tensor, keys: Tensor, used: Tensor) -> Tensor:
    unused = nn.functional.pad(~used, (1, 0))[:, None, None] * -1e4
    return (queries.transpose(1, 2) @ _with_null(keys).mT + unused).softmax(3)


def _with_null(nodes: Tensor) -> Tensor:
    """(B, N, HEADS, size) -> (B, HEADS, 1 + N, size)."""
    return nn.functional.pad(nodes, (0, 0, 0, 0, 1, 0)).transpose(1, 2)


class SectorDecoder(nn.Module):
    """Each sector attends to the nodes, favouring those that are reached by setting out its way."""

    def __init__(self, size: int, node_size: int, head_size: int = 6) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, HEADS * head_size))
        self.key_value = nn.Sequential(nn.LayerNorm(node_size), nn.Linear(node_size, HEADS * (2 * head_size + 1)))
        self.log_focus = nn.Parameter(torch.tensor([2.0, 6.0, 16.0, 40.0]).log()[:, None])
        self.output = nn.Linear(HEADS * head_size, size)
        self.head_size = head_size

    def forward(self, sectors: Tensor, facing: Tensor, nodes: Tensor, directions: Tensor, used: Tensor) -> Tensor:
        """`facing` (SECTORS,) and `directions` (B, N) are complex, of length 1."""
        return self.output(attend(*self._project(sectors, facing, nodes, directions), used))

    def weights(self, sectors: Tensor, facing: Tensor, nodes: Tensor, directions: Tensor, used: Tensor) -> Tensor:
        """(B, HEADS, SECTORS, 1 + N): how `forward` shares its attention between the null node and the others."""
        queries, keys, _ = self._project(sectors, facing, nodes, directions)
        return _weights(queries, keys, used)

    def _project(
        self, sectors: Tensor, facing: Tensor, nodes: Tensor, directions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        asked = self.query(sectors).unflatten(2, (HEADS, -1)) / self.head_size**0.5
        keys, values, interest = self.key_value(nodes).unflatten(2, (HEADS, -1)).split(self.head_size, 3)
        # The bias, focus * (cos(angle) - 1) + interest, rides in the dot product as three more dimensions.
        focus = self.log_focus.exp()
        own = nn.functional.pad(torch.view_as_real(facing), (0, 1), value=1)[:, None].expand(*asked.shape[:3], 3)
        keys = torch.cat([keys, focus * torch.view_as_real(directions)[:, :, None], 3 * interest - focus], 3)
        return torch.cat([asked, own], 3), keys, values
