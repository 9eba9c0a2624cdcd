"""Score each way of selecting boxes on the same candidates, after tuning it on other photos."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.progress import progress_bar
from tsgm.perception.boxes import box_iou
from tsgm.perception.detector import Detections
from tsgm.perception.idnet import IDNet
from tsgm.perception.selection import SelectionConfig, select
from tsgm.photos.annotations import Album, BoxKind, read_album
from tsgm.photos.contest import CONTESTANTS, interval, resampled, tune
from tsgm.photos.precision import MOST_DETECTIONS, Matches, coco_results, coco_scores, subsets
from tsgm.photos.prints import load_prints, require_files

CEILING = "soft_dpp_given_identities"
"""`soft_dpp` with features that name the true object nearest to each box: what flawless identification would give."""
BATCH = 8


@dataclass(frozen=True)
class ComparisonConfig:
    images: str | None = None
    """The folder of photos. Null for the one that holds the annotations."""
    validation_images: str | None = None
    box: BoxKind = "fbox"
    """Which of CrowdHuman's boxes to find."""
    categories: tuple[str, ...] = ()
    """Those to score. Empty for all that both the detector and the annotations have."""
    selection: SelectionConfig = field(default_factory=SelectionConfig)
    """Where tuning starts, or the settings used if there is no validation set."""
    tune_on: Literal["all", "crowd3", "crowd4", "crowd5", "crowd6", "crowd7"] = "crowd3"
    resamples: int = 1000
    """Of the scenes, for intervals."""
    device: DeviceName = "auto"

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass(frozen=True)
class Offer:
    """A detector's candidates for an album, in batches, and in each photo's own pixels."""

    album: Album
    """With its boxes cut at the photos' edges, as the candidates are."""
    batches: list[tuple[Detections, Tensor]]

    @classmethod
    @torch.no_grad()
    def of(cls, network: IDNet, album: Album, device: torch.device) -> "Offer":
        names, photos, batches = list(album.categories), [], []
        numbers = torch.tensor([names.index(name) if name in names else -1 for name in network.categories])
        with progress_bar(f"Detecting in {album.path.name}", len(album.photos)) as advance:
            for first in range(0, len(album.photos), BATCH):
                prints = load_prints(part := album.photos[first : first + BATCH], network.config.shape)
                found, features = network(prints.rgb.to(device))
                found, corners = found.map(Tensor.cpu), prints.sizes.tile(2)
                boxes = torch.minimum(found.boxes / prints.scales.tile(2)[:, None], corners[:, None]).clamp(min=0)
                categories = numbers[found.categories]
                batches.append((Detections(boxes, categories, found.scores * (categories >= 0)), features.cpu()))
                for photo, corner in zip(part, corners.numpy(), strict=True):
                    photos.append(replace(photo, boxes=photo.boxes.clip(0, corner)))
                advance(len(part))
        return cls(replace(album, photos=photos), batches)

    def for_contestant(self, name: str) -> "Offer":
        if name != CEILING:
            return self
        batches, photos = [], iter(self.album.photos)
        for found, _ in self.batches:
            owners = torch.zeros_like(found.categories)
            for own, boxes, photo in zip(owners, found.boxes, photos, strict=False):
                if len(photo.boxes):
                    own[:] = box_iou(boxes[:, None], torch.from_numpy(photo.boxes), None).argmax(1)
            batches.append((found, torch.nn.functional.one_hot(owners).float()))
        return Offer(self.album, batches)

    def selected(self, config: SelectionConfig) -> Detections:
        return Detections.joined([select(*batch, config, MOST_DETECTIONS)[0] for batch in self.batches])


def compare(model: Path, annotations: Path, validation: Path | None, config: ComparisonConfig, out: Path) -> dict:
    """Write and return `out`/metrics.json's content. Each contestant's detections go beside it, in COCO's format."""
    device = find_device(config.device)
    network = IDNet.load(model).to(device)
    album = _album(annotations, "images", config, network.categories)
    settings = {name: replace(config.selection, **own) for name, (own, _) in CONTESTANTS.items()}
    if config.selection.decay:
        settings["soft_dpp"] = replace(config.selection, rule="dpp")
    settings[CEILING] = settings["soft_dpp"]
    if validation:
        trial = _album(validation, "validation_images", config, network.categories)
        shared = {photo.path.resolve() for photo in trial.photos} & {photo.path.resolve() for photo in album.photos}
        require(not shared, f"--validation must be other photos than those scored, but {len(shared)} are in both")
        settings = _tuned(Offer.of(network, trial, device), settings, config.tune_on)

    offer = Offer.of(network, album, device)
    members, draws = subsets(offer.album), resampled([photo.scene for photo in album.photos], config.resamples)
    metrics: dict[str, Any] = {"version": 1, "photos": {name: int(mask.sum()) for name, mask in members.items()}}
    drawn: dict[tuple[str, str], np.ndarray] = {}
    with progress_bar("Scoring", len(settings)) as advance:
        for name, setting in settings.items():
            found = offer.for_contestant(name).selected(setting)
            scores: dict[str, Any] = coco_scores(offer.album, found, members)
            matches = Matches.of(offer.album, found)
            for subset, own in scores.items():
                drawn[name, subset] = np.array([matches.average_precision(one * members[subset]) for one in draws])
                own["ap_interval"] = interval(drawn[name, subset])
                own["over_nms_interval"] = interval(drawn[name, subset] - drawn["nms", subset])
            metrics.setdefault("rules", {})[name] = {"selection": asdict(setting), "scores": scores}
            write_text(out / f"{name}.json", json.dumps(coco_results(album, found)))
            advance()
    write_text(out / "metrics.json", json.dumps(metrics, indent=2))
    return metrics


def _tuned(trial: Offer, starts: Mapping[str, SelectionConfig], subset: str) -> dict[str, SelectionConfig]:
    members, tuned = subsets(trial.album), {}
    require(subset in members, f"no photo of {trial.album.path} is in {subset}: set tune_on=all")

    def score(offer: Offer, setting: SelectionConfig) -> float:
        return Matches.of(trial.album, offer.selected(setting)).average_precision(members[subset])

    with progress_bar("Tuning", len(starts)) as advance:
        for name, start in starts.items():
            grid = CONTESTANTS["soft_dpp" if name == CEILING else name][1]
            tuned[name] = tune(start, grid, partial(score, trial.for_contestant(name)))
            advance()
    return tuned


def _album(path: Path, setting: str, config: ComparisonConfig, known: Sequence[str]) -> Album:
    folder = getattr(config, setting) or config.images
    album = read_album(path, Path(folder) if folder else None, config.box)
    require_files(album, setting)
    names = list(dict.fromkeys(config.categories)) or [name for name in known if name in album.categories]
    knows = f"the detector knows only {', '.join(known)}"
    require(names, f"{path} has none of the detector's categories: {knows}")
    require(set(names) <= set(known), f"cannot score {', '.join(names)}: {knows}")
    album = album.with_categories(names)
    require(any((~photo.is_ignored).any() for photo in album.photos), f"{path} has no {' or '.join(names)} to find")
    return album
