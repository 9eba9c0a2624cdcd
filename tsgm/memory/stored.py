"""What an agent remembers of a home, as users inspect, save and open it. docs/maps.md describes the file."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES
from tsgm.core.checkpoint import read_tensors, section, tensors_hash, write_tensors
from tsgm.core.errors import require
from tsgm.core.limits import FURTHEST
from tsgm.memory.album import Album, Keyframes, Links, Picture
from tsgm.memory.graph import Graph
from tsgm.memory.objects import Objects
from tsgm.memory.places import Places
from tsgm.perception.panorama import SECTORS
from tsgm.perception.pose import Pose

FORMS: dict[str, tuple[torch.dtype, tuple[int | str, ...]]] = {
    "step": (torch.long, (1,)),
    "places.count": (torch.long, (1,)),
    "places.current": (torch.long, (1,)),
    "places.edges": (torch.bool, (1, "N", "N")),
    "places.embeddings": (torch.float32, (1, "N", "P")),
    "places.first_seen": (torch.long, (1, "N")),
    "places.last_seen": (torch.long, (1, "N")),
    "places.positions": (torch.complex64, (1, "N")),
    "places.reach": (torch.float32, (1, "N", SECTORS)),
    "places.unexplored": (torch.float32, (1, "N", SECTORS)),
    "objects.embeddings": (torch.float32, (1, "M", "O")),
    "objects.categories": (torch.long, (1, "M")),
    "objects.scores": (torch.float32, (1, "M")),
    "objects.places": (torch.long, (1, "M")),
    "objects.last_seen": (torch.long, (1, "M")),
    "pictures.rgb": (torch.uint8, ("K", "rows", "columns", 3)),
    "pictures.depth": (torch.float16, ("K", "rows", "columns")),
    "keyframes.embeddings": (torch.float32, ("K", "P")),
    "keyframes.poses.position": (torch.complex64, ("K",)),
    "keyframes.poses.heading": (torch.complex64, ("K",)),
    "links.ends": (torch.long, ("L", 2)),
    "links.poses.position": (torch.complex64, ("L",)),
    "links.poses.heading": (torch.complex64, ("L",)),
    "links.lengths": (torch.float32, ("L",)),
}
"""Each tensor of the file. A size that has a name is the same wherever it appears."""


@dataclass(frozen=True)
class Memory:
    graph: Graph
    """A batch of one."""
    album: Album
    encoders_hash: str
    """Of the weights that made its embeddings. Embeddings from other weights cannot be compared with them."""

    @property
    def num_places(self) -> int:
        return int(self.graph.places.count)

    @property
    def num_objects(self) -> int:
        return int(self.graph.objects.count)

    def save(self, path: str | PathLike[str]) -> None:
        """An earlier file at `path` is replaced only by a whole one."""
        require(not Path(path).is_dir(), f"{path} is a folder: give a file's name, such as home.safetensors")
        album = self.album
        tensors = _named(self.graph) | _named(album.keyframes, "keyframes.") | _named(album.links, "links.")
        for name in ("rgb", "depth"):
            images, (dtype, form) = [getattr(one, name) for one in album.pictures], FORMS[f"pictures.{name}"]
            nothing = torch.zeros([0 if isinstance(size, str) else size for size in form], dtype=dtype)
            tensors[f"pictures.{name}"] = torch.stack(images) if images else nothing
        header = {"encoders_hash": self.encoders_hash, "sha256": tensors_hash(tensors)}
        write_tensors(Path(path), "memory", {name: tensor.clone() for name, tensor in tensors.items()}, header)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Memory":
        tensors, header = read_tensors(Path(path), "memory")

        def check(condition: object, fault: str) -> None:
            require(condition, f"{path} is damaged ({fault}): copy it again, or record the tour again")

        check(isinstance(header.get("encoders_hash"), str), "it names no encoders")
        check(not (fault := _misshapen(tensors)), fault)
        check(header.get("sha256") == tensors_hash(tensors), "its checksum is wrong")
        check(not (fault := _senseless(tensors)), fault)
        graph = Graph(Places(**section(tensors, "places")), Objects(**section(tensors, "objects")), tensors["step"])
        album = Album(
            tuple(map(Picture, tensors["pictures.rgb"], tensors["pictures.depth"])),
            Keyframes(tensors["keyframes.embeddings"], Pose(**section(tensors, "keyframes.poses"))),
            Links(tensors["links.ends"], Pose(**section(tensors, "links.poses")), tensors["links.lengths"]),
        )
        check(not album or connected_components(album.spans, directed=False)[0] == 1, "its links leave a gap")
        return cls(graph, album, header["encoders_hash"])


def _named(batch: Batch, prefix: str = "") -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, one in vars(batch).items():
        tensors |= _named(one, f"{prefix}{name}.") if isinstance(one, Batch) else {prefix + name: one}
    return tensors


def _misshapen(tensors: Mapping[str, Tensor]) -> str:
    """What is wrong with them, if anything."""
    if odd := sorted(tensors.keys() ^ FORMS.keys()):
        return f"{odd[0]} is {'unknown' if odd[0] in tensors else 'missing'}"
    sizes: dict[str, int] = {}
    for name, (dtype, form) in FORMS.items():
        tensor = tensors[name]
        pairs = zip(form, tensor.shape, strict=False)
        shape = tuple(sizes.setdefault(own, size) if isinstance(own, str) else own for own, size in pairs)
        if (tensor.dtype, tensor.dim(), tensor.shape) != (dtype, len(form), shape):
            return f"{name} is {tensor.dtype} of shape {tuple(tensor.shape)}"
        if (dtype.is_floating_point or dtype.is_complex) and not _is_moderate(tensor):
            return f"{name} holds NaN or a number over {FURTHEST:,}"
    return ""


def _is_moderate(tensor: Tensor) -> bool:
    return not tensor.numel() or tensor.abs().max().item() <= FURTHEST


def _senseless(tensors: Mapping[str, Tensor]) -> str:
    """What is wrong with their values, if anything. Kernels follow these numbers without checking them."""
    count, keyframes = int(tensors["places.count"]), len(tensors["pictures.rgb"])
    edges, is_object = tensors["places.edges"][0], tensors["objects.scores"][0] > 0
    for name, limit in {
        "places.count": len(edges) + 1,
        "places.current": max(count, 1),
        "objects.places": max(count, 1),
        "objects.categories": len(CATEGORIES),
        "objects.scores": torch.inf,
        "links.ends": keyframes,
        "links.lengths": torch.inf,
    }.items():
        if not ((tensors[name] >= 0) & (tensors[name] < limit)).all():
            return f"{name} is out of range"
    headings = torch.cat([tensors["keyframes.poses.heading"], tensors["links.poses.heading"]])
    faults = {
        "it has no slot for a place or for an object": not (len(edges) and len(is_object)),
        "it has only one of places and keyframes": bool(count) != bool(keyframes),
        "an edge is one-way or leads to no place": not torch.equal(edges, edges.T) or edges[count:].any(),
        "an object comes after an unused slot": (is_object[1:] & ~is_object[:-1]).any(),
        "a heading is not of length 1": ((headings.abs() - 1).abs() > 0.5).any(),
    }
    return next((fault for fault, is_so in faults.items() if is_so), "")
