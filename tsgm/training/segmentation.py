"""Add a segmenter to pretrained encoders, on labelled panoramas that are rendered as it goes."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tsgm.core.categories import CATEGORIES, GOALS
from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.core.devices import DeviceName, find_device, mixed_precision
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.rig import Body
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.perception.segmenter import BACKGROUND, Segmenter, cues_of
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.benchmark import split_scenes
from tsgm.training.encoder_files import ENCODERS_FILE, encoders_file
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.plates import VIEWS_PER_SCENE, Photographer, Plates
from tsgm.training.run import Run


@dataclass(frozen=True)
class SegmenterConfig:
    encoders: str | None = None
    """Pretraining's folder or file, or any agent; null for the shipped encoders. They stay as they are."""
    optimiser: OptimiserConfig = field(default_factory=lambda: OptimiserConfig(learning_rate=3e-3, cool_down=0.6))
    frames: int = 300_000
    batch: int = 24
    """Panoramas in an update."""
    bfloat16: bool = True
    """Also on a CPU. Set it to false for one without such instructions, where it is slower."""
    scenes: str | None = None
    """A folder of scenes with object labels. Every tenth is kept for validation. Null for generated houses."""
    houses: int = 300
    """How many of those."""
    hold_out: int = 0
    """Leave every n-th scene of the folder for evaluation, as in training."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    without_depth: float = 0.12
    """The share of panoramas that come without depth."""
    validation_houses: int = 20
    validation_views: int = 50
    """In each validation house."""
    device: DeviceName = "auto"
    seed: int = 0
    checkpoint_every: int = 10_000
    """Frames."""

    def __post_init__(self) -> None:
        require_positive(self, but=("seed", "hold_out", "without_depth"))


def segmentation_losses(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Cross-entropy, and soft Dice over the batch so that a rare category counts. Goals count extra there."""
    surprises, classes = logits.flatten(0, 2).float().log_softmax(1), classes.flatten()
    own = surprises.gather(1, classes[:, None])[:, 0]
    shared = own.new_zeros(BACKGROUND + 1).index_add(0, classes, own.exp())
    dice = (2 * shared + 20) / (surprises.exp().sum(0) + classes.bincount(minlength=BACKGROUND + 1) + 20)
    return {"pixels": -own.mean(), "dice": 1 - (dice[: len(GOALS)].mean() + dice[:BACKGROUND].mean()) / 2}


def train_segmenter(config: SegmenterConfig, out: Path) -> dict[str, float]:
    """Write `out`/encoders.safetensors, and return its scores on validation houses."""
    torch.manual_seed(config.seed)
    device, (training, validation) = find_device(config.device), _scenes(config)
    source = encoders_file(config.encoders or "imagegoal")
    encoders = Encoders.load(source).to(device)
    encoders.segmenter, rig = None, encoders.config.rig
    segmenter = Segmenter(encoders.config.channels).to(device)
    scenes = training + validation if config.scenes else training
    run = Run(out, config, segmenter, scenes, encoders=weights_hash(encoders))
    pool = ScenePool(training, config.simulator, Body(), rig)

    def logits_of(plates: Plates) -> Tensor:
        rgb, depth = plates.rgb.to(device), plates.depth.to(device)
        cues, features = cues_of(encoders.panorama, rgb, depth), encoders.features(rgb)
        with mixed_precision(device, on_cpu=config.bfloat16):
            return segmenter(cues, features)

    with run, run.updating("Training the segmenter", config.frames) as advance:
        optimiser, rng = run.optimiser(config.optimiser), np.random.default_rng([config.seed, run.frames])
        photographer = Photographer(rng)
        while run.progress < 1:
            drawn = [pool.draw(rng) for _ in range(-(-config.batch // VIEWS_PER_SCENE))]
            plates = photographer.varied(drawn, config.without_depth)
            losses = segmentation_losses(logits_of(plates), plates.classes.to(device))
            optimiser.descend(losses["pixels"] + losses["dice"], run.progress, config.bfloat16)
            advance(len(plates.rgb), {f"loss/{name}": loss for name, loss in losses.items()})

    segmenter.eval()
    photographer, confusion = Photographer(np.random.default_rng(0)), torch.zeros((BACKGROUND + 1) ** 2)
    for scene in validation[: config.validation_houses]:
        plates = photographer.plain(config.simulator.open(scene, Body(), rig), config.validation_views)
        with torch.no_grad():
            pairs = plates.classes * (BACKGROUND + 1) + logits_of(plates).argmax(3).cpu()
        confusion += pairs.flatten().bincount(minlength=len(confusion))
    scores = overlaps(confusion.view(BACKGROUND + 1, -1))

    origin = read_tensors(source, "encoders", "agent")[1]["encoders_provenance"]
    names = sorted({*origin["settings"]["scene_names"], *run.settings["scene_names"]})
    origin |= {"settings": origin["settings"] | {"scene_names": names}}
    encoders.config, encoders.segmenter = replace(encoders.config, segmenter=True), segmenter
    encoders.save(out / ENCODERS_FILE, origin | {"segmenter": run.provenance() | {"scores": scores}})
    write_text(out / "metrics.json", json.dumps(scores, indent=2))
    return scores


def overlaps(confusion: Tensor) -> dict[str, float]:
    """Intersection over union from counts of (true, predicted) pixels: of each category that is there, and the mean."""
    shared, true = confusion.diagonal(), confusion.sum(1)
    shares = (shared / (true + confusion.sum(0) - shared)).tolist()
    scores = {f"iou/{name}": shares[number] for number, name in enumerate(CATEGORIES) if true[number]}
    return {"iou": sum(scores.values()) / max(len(scores), 1)} | scores


def _scenes(config: SegmenterConfig) -> tuple[list[Path], list[Path]]:
    """To train on, and to score on."""
    if not config.scenes:
        return split_houses("train", config.houses), split_houses("validation", config.validation_houses)
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0]
    if config.simulator.backend == "embedded":
        scenes = [scene for scene in scenes if scene.with_suffix(".objects.json").is_file()]
    require(
        len(scenes) > 1,
        f"{config.scenes} needs two or more scenes with object labels: put NAME.objects.json beside each, "
        "or their Gibson or MP3D semantic files and set simulator.backend=habitat",
    )
    return [scene for number, scene in enumerate(scenes) if number % 10], scenes[::10]
