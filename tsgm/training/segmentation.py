"""Add a segmenter to pretrained encoders, on labelled panoramas that are rendered as it goes."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES, GOALS, category_number
from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.core.devices import DeviceName, find_device, mixed_precision
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.perception.segmenter import BACKGROUND, Segmenter, cues_of, reduced
from tsgm.policy.shipped import SHIPPED
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.sim.simulator import Simulator
from tsgm.tasks.benchmark import split_scenes
from tsgm.tasks.variation import Lens, Lenses, exposure
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.run import Run
from tsgm.training.snapshots import class_numbers

VIEWS_PER_SCENE = 2
SIZES = 0.87, 1.13
"""The least and most by which a whole scene is made to seem larger."""
CANDIDATES = 12
"""Half of the views are from the nearest of so many spots to a goal object, since those fill few pixels otherwise."""


@dataclass(frozen=True)
class SegmenterConfig:
    encoders: str | None = None
    """A file that pretraining wrote; null for the shipped encoders. They stay as they are."""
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


@dataclass
class Plates(Batch):
    rgb: Tensor
    depth: Tensor
    classes: Tensor
    """(B, *THUMBNAIL)."""


class Photographer:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._known: WeakKeyDictionary[Simulator, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()

    def plain(self, sim: Simulator, count: int) -> Plates:
        """From anywhere on the largest floor."""
        return self._photograph(sim, self._spots(sim, count), 1)

    def varied(self, scenes: list[Simulator], without_depth: float) -> Plates:
        rng, parts = self.rng, []
        for sim in scenes:
            spots, centres = self._spots(sim, CANDIDATES + VIEWS_PER_SCENE), self._facts(sim)[1]
            if len(centres):
                spots[-1] = spots[np.linalg.norm(spots - rng.choice(centres), axis=1).argmin()]
            size = rng.uniform(*SIZES)
            rise = (sim.rig.elevation + rng.uniform(-0.05, 0.22)) / size - sim.rig.elevation
            parts.append(self._photograph(sim, spots[-VIEWS_PER_SCENE:] + np.array([0, rise, 0]), size))
        plates = Plates.joined(parts)
        rows = torch.arange(len(plates.rgb))
        lenses = Lenses(len(rows), rows.device)
        lenses.put(rows, [self._lens(without_depth) for _ in rows])
        shown = lenses.apply(rows, plates.rgb, plates.depth, rng)
        return Plates(shown.rgb, shown.depth, plates.classes)

    def _lens(self, without_depth: float) -> Lens:
        """One in eight shows no colour at all, which leaves only shape to go by."""
        lens, luck = Lens.draw(self.rng), self.rng.random()
        brightness = 0 if luck > 7 / 8 else exposure(self.rng, 0.15)
        return lens._replace(colours=np.dot(brightness, lens.colours), has_depth=luck >= without_depth)

    def _spots(self, sim: Simulator, count: int) -> np.ndarray:
        return sim.navmesh.sample(self.rng, count, int(sim.navmesh.island_areas.argmax()))

    def _photograph(self, sim: Simulator, positions: np.ndarray, size: float) -> Plates:
        views = sim.render(positions, quaternion_from_yaw(self.rng.uniform(-np.pi, np.pi, len(positions))))
        rgb, depth, instances = map(torch.from_numpy, (views.rgb, size * views.depth, views.instances))
        if self.rng.random() < 0.5:  # Mirrored.
            rgb, depth, instances = rgb.flip(2), depth.flip(2), instances.flip(2)
        return Plates(rgb, depth, torch.from_numpy(self._facts(sim)[0].take(reduced(instances), mode="clip")))

    def _facts(self, sim: Simulator) -> tuple[np.ndarray, np.ndarray]:
        """The class of each instance id, with a last for all that are unlisted, and the centres of goal objects."""
        if sim not in self._known:
            require(
                sim.shows_objects, f"{sim.path} shows no labelled object: name its meshes <category>_<id>, or move it"
            )
            goals = [one for one in sim.objects if 0 <= category_number(one.category) < len(GOALS)]
            centres = np.array([one.box.mean(0) for one in goals if one.box is not None])
            self._known[sim] = np.append(class_numbers(sim), -1) % (BACKGROUND + 1), centres
        return self._known[sim]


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
    source = Path(config.encoders or SHIPPED["imagegoal"])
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
    encoders.save(out / "encoders.safetensors", origin | {"segmenter": run.provenance() | {"scores": scores}})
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
