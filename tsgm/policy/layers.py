"""Small parts that the networks have in common."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def sinusoids(values: Tensor, size: int) -> Tensor:
    """(...) whole numbers -> (..., size), the Transformer's position code."""
    phases = values[..., None] * torch.logspace(0, 8 / size - 4, size // 2, device=values.device)
    return torch.cat([phases.sin(), phases.cos()], -1)


def drawn(logits: Tensor) -> Tensor:
    """(B,) draws from the softmax of (B, choices)."""
    return functional.gumbel_softmax(logits.detach()).argmax(1)


class JoinedMLP(nn.Module):
    """An MLP on each of a row's items joined with one vector of the row, whose share is computed only once."""

    def __init__(self, item_size: int, shared_size: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.sizes = [item_size, shared_size]
        self.hidden, self.output = nn.Linear(item_size + shared_size, hidden), nn.Linear(hidden, outputs)

    def forward(self, items: Tensor, shared: Tensor) -> Tensor:
        """(B, N, item_size) and (B, shared_size) -> (B, N, outputs)."""
        for_items, for_shared = self.hidden.weight.split(self.sizes, 1)
        hidden = functional.linear(items, for_items) + functional.linear(shared, for_shared, self.hidden.bias)[:, None]
        return self.output(hidden.relu_())


class QueryDecoder(nn.Module):
    """Multi-head attention, then a feed-forward layer, each with a norm after it.

    There are fewer queries than nodes, so the key projection is applied to the queries and the value projection to
    what they read. A null node of zeros lets an empty memory read as nothing.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query, self.output = nn.Linear(size, size), nn.Linear(size, size)
        self.key, self.value = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        self.feed_forward = mlp(size, 2 * size, size)
        self.first_norm, self.second_norm = nn.LayerNorm(size), nn.LayerNorm(size)

    def forward(self, queries: Tensor, nodes: Tensor, used: Tensor) -> Tensor:
        """(B, Q, size) queries read (B, N, size) nodes, of which (B, N) are `used`."""
        key, value = (layer.weight.unflatten(0, (HEADS, -1)) for layer in (self.key, self.value))
        asked = self.query(queries).unflatten(2, (HEADS, -1)) / key.shape[1] ** 0.5
        sought = torch.einsum("bqhk,hks->bqhs", asked, key).flatten(1, 2)
        logits = (sought @ nodes.mT).masked_fill(~used[:, None], -1e4)
        found = functional.pad(logits, (1, 0)).softmax(2)[..., 1:] @ nodes
        read = torch.einsum("bqhs,hks->bqhk", found.unflatten(1, (-1, HEADS)), value).flatten(2)
        read = self.first_norm(queries + self.output(read))
        return self.second_norm(read + self.feed_forward(read))
