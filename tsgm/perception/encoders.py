"""The frozen networks that turn a panorama into a place, objects and a scan. They run once a frame."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import take
from tsgm.core.checkpoint import load_weights, read_tensors, section, write_tensors
from tsgm.core.config import CHANGEABLE, is_about_objects, load_config, updated
from tsgm.core.devices import mixed_precision
from tsgm.core.errors import require, require_positive
from tsgm.core.observations import Observation
from tsgm.core.rig import Rig
from tsgm.perception.blobs import find_blobs
from tsgm.perception.boxes import pool_boxes
from tsgm.perception.detector import Detections, Detector
from tsgm.perception.exported import Exported
from tsgm.perception.external import DetectorConfig, open_detector
from tsgm.perception.monocular import DepthEstimator
from tsgm.perception.panorama import THUMBNAIL, Outline, Panorama, thumbnail
from tsgm.perception.segmenter import BACKGROUND, Segmenter, cues_of, reduced
from tsgm.perception.selection import SelectionConfig, select
from tsgm.perception.trunk import RingConv2d, Trunk

LEAST_DEPTH = 0.02
"""The share of its pixels that must have a reading for a frame to count as having depth."""
CANDIDATES_PER_SLOT = 4
SELECTION = SelectionConfig("nms", overlap=0.0, overlap_across=0.2)
"""The best for the graph, as `tsgm detector duplicates` finds: the small detector's overlapping boxes mislead it."""
LENIENT = SelectionConfig("nms", overlap=0.35, overlap_across=0.7)
"""For a detector that can tell overlapping objects apart."""


@dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the `compact` preset."""

    rig: Rig = field(default_factory=Rig)
    """The cameras that the encoders are trained for."""
    trunk: str = "mobilenetv3_small_100.lamb_in1k"
    """A timm MobileNetV3 or ResNet."""
    trunk_depth: int = 3
    """Its last stage in use: 2 has stride 8, 3 has stride 16 and 4 has stride 32."""
    separate_object_trunk: bool = False
    """Give objects a second trunk of their own, cut at stride 8."""
    channels: int = 48
    """Of the map from which objects are detected and described."""
    place_rows: int = 4
    """Horizontal bands that the place encoder pools apart."""
    place_size: int = 128
    object_size: int = 32
    detector: DetectorConfig = field(default_factory=DetectorConfig)
    """What finds the objects. Whichever it is, these encoders describe them."""
    segmenter: bool = False
    """Whether they also label each pixel, as object goals need. Its regions then replace the built-in detector's."""
    slots: int = 10
    """Most detections in a frame."""
    min_score: float = 0.3
    """Weaker detections are dropped."""
    selection: SelectionConfig = SELECTION
    """How one box is chosen for each object."""
    place_threshold: float = 0.75
    """Cosine above which two panoramas show one place. Pretraining calibrates it."""
    object_threshold: float = 0.8
    """Cosine above which two detections of a category are one object. Pretraining calibrates it."""

    def __post_init__(self) -> None:
        import timm  # Late, as in `Trunk`.

        require(self.trunk_depth in (2, 3, 4), f"trunk_depth must be 2, 3 or 4, not {self.trunk_depth}")
        is_known = timm.is_model(self.trunk) and self.trunk.startswith(("mobilenetv3", "resnet"))
        require(is_known, f"trunk must name a timm MobileNetV3 or ResNet, such as resnet18.a1_in1k, not '{self.trunk}'")
        require_positive(self, but=("min_score",))


@dataclass
class Percept(Outline):
    """All that is known from one panorama alone."""

    rgb: Tensor
    """(B, rows, columns, 3) uint8."""
    depth: Tensor
    """(B, rows, columns) metres."""
    features: Tensor
    """(B, channels, rows / 8, columns / 8)."""
    place: Tensor
    """(B, place_size), of length 1."""
    detections: Detections
    objects: Tensor
    """(B, slots, object_size), of length 1."""
    semantics: Tensor
    """(B, *THUMBNAIL, categories + 1) the segmenter's probabilities, with none of them last; else (B, 0)."""


class Encoders(nn.Module):
    on_onnx = True
    """Whether `perceive` uses ONNX Runtime on a CPU. It then keeps to the weights that it first ran with."""

    def __init__(self, config: EncoderConfig, pretrained: bool = False) -> None:
        """`pretrained` starts the trunks from timm's ImageNet weights, which are downloaded."""
        super().__init__()
        self.config = config
        self.panorama = Panorama(config.rig)
        self.trunk = Trunk(config.trunk, config.trunk_depth, pretrained)
        self.object_trunk = Trunk(config.trunk, 2, pretrained) if config.separate_object_trunk else None
        source, channels = self.object_trunk or self.trunk, config.channels
        self.from_fine = nn.Conv2d(source.fine_channels, channels, 1)
        self.from_coarse = RingConv2d(source.coarse_channels, channels, 3)
        self.merge = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())
        self.place_head = nn.Sequential(
            nn.Conv2d(self.trunk.coarse_channels, config.place_size, 1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d((config.place_rows, 1)),  # Pooling round the circle forgets the heading.
            nn.Flatten(),
            *_projection(config.place_rows * config.place_size, config.place_size, config.place_size),
        )
        self.object_head = _projection(channels, 128, config.object_size)
        self.detector = Detector(channels, config.rig.shape)
        self.depth_estimator = DepthEstimator(channels)
        self.segmenter = Segmenter(channels) if config.segmenter else None
        self._exported: Exported | None = None

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """(B, rows, columns, 3) -> the place embedding, and the feature map that objects are read from."""
        fine, coarse = self.trunk(rgb)
        place = functional.normalize(self.place_head(coarse), dim=1)
        if self.object_trunk:
            fine, coarse = self.object_trunk(rgb)
        context = functional.interpolate(self.from_coarse(coarse), fine.shape[2:])
        return place, self.merge(self.from_fine(fine) + context)

    def describe(self, features: Tensor, boxes: Tensor) -> Tensor:
        """The embeddings (B, K, object_size) of the objects in (B, K, 4) boxes."""
        return functional.normalize(self.object_head(pool_boxes(features, boxes, self.config.rig.shape)), dim=2)

    def propose(self, features: Tensor, slots: int) -> tuple[Detections, Tensor]:
        """The built-in detector's candidates for that many slots, and their embeddings."""
        candidates = self.detector.propose(features, CANDIDATES_PER_SLOT * slots)
        return candidates, self.describe(features, candidates.boxes)

    def choose(self, candidates: Detections, objects: Tensor) -> tuple[Detections, Tensor]:
        """The candidates that fill a frame's slots, and their embeddings."""
        config = self.config
        found, kept = select(candidates, objects, config.selection, config.slots, config.min_score, config.rig.shape[1])
        return found, take(objects, kept)

    @torch.no_grad()
    def perceive(self, observation: Observation) -> Percept:
        """A batch of arrays or tensors. Depth is estimated for each frame that has none."""
        device = self.panorama.stretch.device
        rgb = torch.asarray(observation.rgb, device=device, copy=True)
        if observation.depth is None:
            depth = torch.zeros(rgb.shape[:3], device=device)
        else:
            depth = torch.asarray(observation.depth, dtype=torch.float32, device=device, copy=True)
        cues = [cues_of(self.panorama, rgb, depth)] if self.segmenter else []
        features, place, *found = self._recognise(rgb, *cues)
        colours, scan = thumbnail(rgb), self.panorama.scan(depth)

        estimated = (depth[:, ::4, ::4] > 0).mean((1, 2), dtype=torch.float32) < LEAST_DEPTH
        if len(rows := estimated.nonzero()[:, 0]):
            depth[rows], obstacles = self.depth_estimator.estimate(features[rows], colours[rows], rgb.shape[1:3])
            scan.walls[rows], scan.normals[rows] = self.panorama.scan(depth[rows]).walls, 0
            scan.obstacles[rows] = obstacles
        small = torch.cat([colours, functional.interpolate(depth[:, None], THUMBNAIL, mode="nearest-exact")], 1)
        semantics = found[0] if self.segmenter else small.new_empty(len(rgb), 0)
        if self.config.detector.is_external:
            candidates = open_detector(self.config.detector, device).in_panoramas(rgb)
            objects = self.choose(candidates, self.describe(features, candidates.boxes))
        elif self.segmenter:
            objects = self._blobs(semantics, small, features)
        else:
            objects = self.choose(Detections(*found[:3]), found[3])
        return Percept(estimated, small, scan, rgb, depth, features, place, *objects, semantics)

    @torch.no_grad()
    def told_the_truth(self, view: Percept, categories: Tensor) -> Percept:
        """The view as a faultless segmenter would give it, from each pixel's true category or -1. Privileged."""
        semantics = functional.one_hot(reduced(categories) % (BACKGROUND + 1), BACKGROUND + 1).float()
        detections, objects = self._blobs(semantics, view.thumbnail, view.features)
        return replace(view, semantics=semantics, detections=detections, objects=objects)

    def _blobs(self, semantics: Tensor, thumbnail: Tensor, features: Tensor) -> tuple[Detections, Tensor]:
        config = self.config
        found = find_blobs(semantics, thumbnail[:, 3], config.slots, config.min_score, config.rig.shape)
        return found, self.describe(features, found.boxes)

    @torch.no_grad()
    def features(self, rgb: Tensor) -> Tensor:
        """Those of `perceive` alone, for encoders that have no segmenter yet."""
        return self._recognise(rgb)[0]

    def configure(self, settings: Sequence[str]) -> None:
        """Change how objects are found, by settings such as `detector.name=detr`. A new name resets its group."""
        for setting in settings:
            require(is_about_objects(setting), f"perception takes {' and '.join(CHANGEABLE)}*, not '{setting}'")
        is_renamed = any(setting.startswith("detector.name=") for setting in settings)
        start = replace(self.config, detector=DetectorConfig()) if is_renamed else self.config
        if start.selection == SELECTION and is_renamed and "detector.name=builtin" not in settings:
            start = replace(start, selection=LENIENT)
        config = load_config(start, None, settings)
        if config.detector.is_external:
            open_detector(config.detector, self.panorama.stretch.device)  # To fail now, and not at the first step.
        self.config = config

    def _recognise(self, rgb: Tensor, *cues: Tensor) -> Sequence[Tensor]:
        if not (self.on_onnx and rgb.is_cpu):
            return _Recogniser(self)(rgb, *cues)
        if not self._exported:
            shaping = replace(self.config, detector=DetectorConfig(), selection=SELECTION)
            self._exported = Exported(_Recogniser(self), [rgb, *cues], shaping)
        return self._exported(rgb, *cues)

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        header = {"encoders": asdict(self.config), "encoders_provenance": provenance}
        write_tensors(path, "encoders", self.state_dict(prefix="encoders."), header)

    @classmethod
    def load(cls, path: Path) -> "Encoders":
        """From what pretraining wrote, or from inside an agent's checkpoint."""
        tensors, header = read_tensors(path, "encoders", "agent")
        encoders = cls(updated(EncoderConfig(), header["encoders"]))
        load_weights(encoders, section(tensors, "encoders"), path)
        return encoders.eval().requires_grad_(False)


class _Recogniser(nn.Module):
    """All that the networks say of a frame, as plain tensors."""

    def __init__(self, encoders: Encoders) -> None:
        super().__init__()
        self.encoders = encoders

    def forward(self, rgb: Tensor, cues: Tensor | None = None) -> tuple[Tensor, ...]:
        encoders, config = self.encoders, self.encoders.config
        with mixed_precision(rgb.device):
            place, features = (tensor.float() for tensor in encoders(rgb))
            if encoders.segmenter:
                return features, place, encoders.segmenter(cues, features).float().softmax(3)
        found, objects = encoders.propose(features, config.slots)
        return features, place, found.boxes, found.categories, found.scores, objects


def _projection(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, outputs))
