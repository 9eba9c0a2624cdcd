"""A user's own pictures, with what a COCO detector finds drawn on them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from tsgm.core.categories import CATEGORIES
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic
from tsgm.perception.external import DetectorConfig, open_detector
from tsgm.perception.external.interface import CANDIDATES
from tsgm.perception.selection import SelectionConfig, select
from tsgm.reports.frames import draw_box

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
DRAWN_ROWS = 512


@dataclass(frozen=True)
class PictureConfig:
    detector: DetectorConfig = field(default_factory=lambda: DetectorConfig("detr"))
    overlap: float = 0.5
    """The IoU above which the weaker of two boxes of a category is dropped."""
    min_score: float = 0.5
    device: DeviceName = "auto"


def draw_detections(
    images: Path, out: Path, config: PictureConfig, are_panoramas: bool
) -> Iterator[tuple[Path, list[str]]]:
    """Yields each file as it is written to `out`, and the names of the objects in it."""
    paths = [images] if images.is_file() else sorted(one for one in images.glob("*") if one.suffix.lower() in SUFFIXES)
    require(paths, f"there is no picture in {images}: give a file, or a folder of {', '.join(SUFFIXES)} files")
    rule, detector = SelectionConfig("nms", config.overlap), open_detector(config.detector, find_device(config.device))
    for path in paths:
        picture = _opened(path)
        find = detector.in_panoramas if are_panoramas else detector.in_photos
        candidates, width = find(torch.from_numpy(np.array(picture))[None]), picture.width if are_panoramas else None
        found = select(candidates, candidates.boxes, rule, CANDIDATES, config.min_score, width)[0]
        boxes, categories = (one[found.scores > 0].cpu().numpy() for one in (found.boxes, found.categories))
        scale = DRAWN_ROWS / picture.height
        drawn = np.array(picture.resize((max(1, round(picture.width * scale)), DRAWN_ROWS)))
        for box, category in zip(boxes, categories, strict=True):
            draw_box(drawn, box * scale, category)
        with atomic(written := out / f"{path.name}.boxes.png") as partial:
            Image.fromarray(drawn).save(partial)
        yield written, [CATEGORIES[category] for category in categories]


def _opened(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise TsgmError(f"cannot read {path} as a picture ({error}): copy it again") from error
