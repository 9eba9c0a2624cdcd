"""Pretrain the place and object encoders, the detector and the depth estimator, on panoramas rendered as it goes."""

import json
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tsgm.core.config import load_config
from tsgm.core.devices import DeviceName, find_device, mixed_precision
from tsgm.core.errors import require, require_positive
from tsgm.core.files import packaged, write_text
from tsgm.core.rig import Body
from tsgm.houses import split_houses
from tsgm.perception.encoders import LENIENT, EncoderConfig, Encoders
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.benchmark import split_scenes
from tsgm.training.calibration import SAME_PLACE, calibrate
from tsgm.training.contrastive import Keys, Prototypes, info_nce
from tsgm.training.depth import depth_errors
from tsgm.training.detection import detection_losses
from tsgm.training.encoder_files import ENCODERS_FILE
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.pseudo_labels import LabelConfig, label_scene
from tsgm.training.run import Run
from tsgm.training.snapshots import Snapshots, Studio


@dataclass(frozen=True)
class PretrainConfig:
    preset: Literal["compact", "paper"] = "compact"
    """The recipe in pretrain/ that the other settings start from."""
    encoders: EncoderConfig = field(default_factory=EncoderConfig)
    optimiser: OptimiserConfig = field(default_factory=OptimiserConfig)
    imagenet: bool = True
    """Start the trunk from timm's ImageNet weights, which are downloaded once."""
    frames: int = 100_000
    """Panoramas trained on. Each is rendered with a partner, which the momentum encoder sees."""
    scenes: str | None = None
    """A folder of scenes. Every tenth is kept for validation. Null for generated houses."""
    houses: int = 300
    """How many of those."""
    hold_out: int = 0
    """Leave every n-th scene of the folder for evaluation, as in training."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    labels: LabelConfig = field(default_factory=LabelConfig)
    """How scenes without annotations get pseudo-labels. If it names no COCO detector, that of the encoders serves."""
    houses_per_batch: int = 8
    pairs_per_house: int = 4
    apart: float = 0.7
    """The most metres between two views that count as one place."""
    vary: bool = True
    """Whether colours and camera heights differ from view to view."""
    momentum: float = 0.99
    """Of the encoder that makes the keys."""
    temperature: float = 0.15
    queue: int = 2048
    """How many recent keys serve as negatives."""
    bank: int = 8192
    """How many recent place keys are clustered."""
    clusters: tuple[int, ...] = (256, 512, 1024)
    """The sizes of the clusterings into prototypes. Each joins the loss once the bank holds 4 keys a cluster."""
    clusters_from: float = 0.0
    """The share of the run that passes before any does."""
    cluster_every: int = 50
    """Updates."""
    validation_houses: int = 10
    validation_pairs: int = 100
    """In each validation house."""
    device: DeviceName = "auto"
    seed: int = 0
    checkpoint_every: int = 10_000
    """Frames."""

    def __post_init__(self) -> None:
        require_positive(self, but=("seed", "hold_out", "apart", "momentum", "vary", "clusters_from"))

    @property
    def labelling(self) -> LabelConfig | None:
        detector = self.labels.detector if self.labels.detector.is_external else self.encoders.detector
        return replace(self.labels, detector=detector) if detector.is_external else None


def load_pretrain_config(path: Path | None, overrides: list[str]) -> PretrainConfig:
    chosen = load_config(PretrainConfig(), path, overrides)
    default = load_config(PretrainConfig(), packaged("pretrain") / f"{chosen.preset}.yaml")
    if chosen.encoders.detector.is_external:
        default = replace(default, encoders=replace(default.encoders, selection=LENIENT))
    return load_config(default, path, overrides)


class Contrast(torch.nn.Module):
    """The encoders in training, their slowly following copy, and the keys that the copy has made."""

    def __init__(self, config: PretrainConfig) -> None:
        super().__init__()
        self.config = config
        self.encoders = Encoders(config.encoders, pretrained=config.imagenet)
        self.follower = deepcopy(self.encoders).requires_grad_(False)
        self.places: Keys | None = None
        self.objects: Keys | None = None
        self.prototypes: list[Prototypes] = []

    def forward(self, views: Snapshots, partners: Snapshots) -> dict[str, Tensor]:
        config = self.config
        places, features = _encoded(self.encoders, views)
        self.places, self.objects = self._add_keys(partners)

        keys = self.places.map(lambda tensor: tensor[: max(config.queue, len(places))])
        is_near = (views.scenes[:, None] == keys.identities) & (
            torch.cdist(views.positions, keys.positions) < SAME_PLACE
        )
        is_partner = torch.eye(*is_near.shape, dtype=torch.bool, device=places.device)
        losses = {"place": info_nce(places, keys.embeddings, is_partner, is_near, config.temperature)}
        if self.prototypes:
            own = keys.embeddings[: len(places)]
            losses["prototype"] = torch.stack([one.loss(places, own) for one in self.prototypes]).mean() / 2

        used = views.categories >= 0
        objects = self.encoders.describe(features, _jittered(views.boxes, config.encoders.rig.shape[1]))[used]
        is_same = views.instances[used][:, None] == self.objects.identities
        losses["object"] = info_nce(objects, self.objects.embeddings, is_same, is_same, config.temperature) / 2
        supervised = detection_losses(self.encoders.detector, features, views)
        supervised |= depth_errors(self.encoders, features, views)
        return losses | {name: 3 * loss for name, loss in supervised.items()}

    def cluster(self) -> None:
        if self.places:
            bank, sizes = self.places.embeddings, self.config.clusters
            self.prototypes = [
                Prototypes.cluster(bank, k, self.config.temperature) for k in sizes if 4 * k <= len(bank)
            ]

    @torch.no_grad()
    def _add_keys(self, partners: Snapshots) -> tuple[Keys, Keys]:
        for following, leading in zip(self.follower.parameters(), self.encoders.parameters(), strict=True):
            following.lerp_(leading, 1 - self.config.momentum)
        embeddings, features = _encoded(self.follower, partners)
        places = Keys(embeddings, partners.scenes, partners.positions)
        used = partners.categories >= 0
        described = self.follower.describe(features, partners.boxes)[used]
        objects = Keys(described, partners.instances[used], partners.positions[used.nonzero()[:, 0]])
        return places.before(self.places, max(self.config.bank, len(embeddings))), objects.before(
            self.objects, self.config.queue
        )


def pretrain(config: PretrainConfig, out: Path) -> dict[str, float]:
    """Write `out`/encoders.safetensors, and return its scores and thresholds on validation houses."""
    torch.manual_seed(config.seed)
    device, (training, validation) = find_device(config.device), _scenes(config)
    contrast = Contrast(config).to(device)
    rig, labels = config.encoders.rig, config.labelling
    studio = Studio(partial(label_scene, config=labels, simulator=config.simulator, device=device) if labels else None)
    run = Run(out, config, contrast, training + validation if config.scenes else training)
    pool = ScenePool(training, config.simulator, Body(), rig)

    with run, run.updating("Pretraining", config.frames) as advance:
        optimiser, rng = run.optimiser(config.optimiser), np.random.default_rng([config.seed, run.frames])
        while run.progress < 1:
            scenes = (pool.draw(rng) for _ in range(config.houses_per_batch))
            pairs = Snapshots.joined(
                [studio.pairs(sim, rng, config.pairs_per_house, config.apart, config.vary) for sim in scenes]
            )
            views, partners = (
                pairs.map(lambda tensor: tensor[::2].to(device)),
                pairs.map(lambda tensor: tensor[1::2].to(device)),
            )
            if run.progress >= config.clusters_from and run.frames // len(views.rgb) % config.cluster_every == 0:
                contrast.cluster()
            losses = contrast(views, partners)
            optimiser.descend(torch.stack(list(losses.values())).sum(), run.progress)
            advance(len(views.rgb), {f"loss/{name}": loss for name, loss in losses.items()})

    encoders = contrast.encoders.eval().cpu()
    scenes = (config.simulator.open(scene, Body(), rig) for scene in validation[: config.validation_houses])
    scores = calibrate(encoders, scenes, config.validation_pairs, studio)
    if not scores["object_f1"]:  # No validation scene has labels.
        scores["object_threshold"] = encoders.config.object_threshold
    encoders.config = replace(
        encoders.config, place_threshold=scores["place_threshold"], object_threshold=scores["object_threshold"]
    )
    encoders.save(out / ENCODERS_FILE, run.provenance() | {"scores": scores})
    write_text(out / "metrics.json", json.dumps(scores, indent=2))
    return scores


def _scenes(config: PretrainConfig) -> tuple[list[Path], list[Path]]:
    """To train on, and to calibrate on."""
    if not config.scenes:
        return split_houses("train", config.houses), split_houses("validation", config.validation_houses)
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0]
    require(len(scenes) > 1, f"{config.scenes} has too few scenes: pretraining needs one to train and one to validate")
    training = [scene for number, scene in enumerate(scenes) if number % 10]
    require(
        config.labelling or any(_has_labels(scene, config) for scene in training),
        f"the scenes to train on in {config.scenes} have no object labels, which the detector needs: set "
        "labels.detector.name=detr to have them made, or put NAME.objects.json beside some, "
        "or their Gibson or MP3D semantic files and set simulator.backend=habitat",
    )
    return training, scenes[::10]


def _has_labels(scene: Path, config: PretrainConfig) -> bool:
    if config.simulator.backend == "embedded":
        return scene.with_suffix(".objects.json").is_file()
    return bool(config.simulator.open(scene, Body(), config.encoders.rig).categories)


def _encoded(encoders: Encoders, views: Snapshots) -> list[Tensor]:
    with mixed_precision(views.rgb.device):
        return [tensor.float() for tensor in encoders(views.rgb)]


def _jittered(boxes: Tensor, width: int) -> Tensor:
    """As a detector might draw them."""
    sizes = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    moved = boxes + 0.1 * sizes * torch.randn_like(boxes).clamp(-3, 3)
    moved[..., ::2] -= moved[..., :1] // width * width
    return moved
