"""Contrastive losses against a bank of recent keys: of instances (MoCo) and of prototypes (PCL)."""

from dataclasses import dataclass

import faiss
import torch
from torch import Tensor
from torch.nn import functional

from tsgm.core.batch import Batch


@dataclass
class Keys(Batch):
    """Embeddings from the momentum encoder, newest first, and what they are of."""

    embeddings: Tensor
    identities: Tensor
    """(B,) the scene of a place, or the instance id of an object."""
    positions: Tensor
    """(B, 3) of the camera."""

    def before(self, older: "Keys | None", limit: int) -> "Keys":
        return self.map(lambda new, old: torch.cat([new, old])[:limit], older) if older else self


def info_nce(queries: Tensor, keys: Tensor, positive: Tensor, ignored: Tensor, temperature: float) -> Tensor:
    """Each query (Q, size) should pick each of its `positive` (Q, K) keys ahead of the keys that are neither mask."""
    logits = queries @ keys.T / temperature
    negatives = logits.masked_fill(positive | ignored, -1e4).logsumexp(1)
    rows, columns = positive.nonzero().unbind(1)
    return (functional.softplus(negatives[rows] - logits[rows, columns]) / positive.sum(1)[rows]).sum() / max(
        len(queries), 1
    )


@dataclass(frozen=True)
class Prototypes:
    centres: Tensor
    """(clusters, size), of length 1."""
    temperatures: Tensor
    """(clusters,). A loose cluster is warm, and a tight or large one is cold."""

    @classmethod
    def cluster(cls, embeddings: Tensor, clusters: int, temperature: float, tries: int = 1) -> "Prototypes":
        """The best of `tries` runs of k-means."""
        device, embeddings = embeddings.device, embeddings.cpu()
        kmeans = faiss.Kmeans(
            embeddings.shape[1], clusters, niter=10, nredo=tries, spherical=True, min_points_per_centroid=1
        )
        kmeans.train(embeddings.numpy())
        cosines, members = (torch.from_numpy(found[:, 0]) for found in kmeans.index.search(embeddings.numpy(), 1))
        sizes = members.bincount(minlength=clusters)
        spread = members.bincount((2 - 2 * cosines).clamp(min=1e-6).sqrt(), clusters) / sizes.clamp(min=1)
        spread = spread / (sizes + 10).log()
        spread = torch.where(sizes > 1, spread, spread.max())  # A lone member says nothing about spread.
        spread = spread.clamp(spread.quantile(0.1), spread.quantile(0.9))
        return cls(torch.tensor(kmeans.centroids, device=device), (temperature * spread / spread.mean()).to(device))

    def loss(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Each query should pick the cluster of its own key."""
        return functional.cross_entropy(queries @ self.centres.T / self.temperatures, (keys @ self.centres.T).argmax(1))
