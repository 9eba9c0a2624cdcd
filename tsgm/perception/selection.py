"""Choose one box for each object from a detector's candidates, by NMS, Soft-NMS or IDNet's greedy DPP inference."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import take
from tsgm.core.errors import require
from tsgm.core.kernels import device, kernel, launch, shared
from tsgm.perception.detector import Detections

Rule = Literal["nms", "linear_soft_nms", "soft_nms", "dpp"]
RULES = get_args(Rule)
NMS, LINEAR_SOFT_NMS, SOFT_NMS, DPP = range(len(RULES))
JITTER = 1e-3
"""Added to the similarity's diagonal, so that exact duplicates leave it positive definite."""


@dataclass(frozen=True)
class SelectionConfig:
    """Boxes compete within their category. The DPP's defaults are IDNet's."""

    rule: Rule = "dpp"
    overlap: float = 0.5
    """The IoU above which `nms` drops a box, and `linear_soft_nms` multiplies its score by 1 - IoU."""
    spread: float = 0.5
    """`soft_nms` multiplies a score by exp(-IoU² / spread)."""
    feature_share: float = 0.6
    """The DPP's similarity is this much the cosine of the features, and otherwise the IoU."""
    min_gain: float = -4.0
    """The DPP stops when no box would add more than this to the log-determinant."""
    max_similarity: float = 0.7
    """The DPP drops a box that is this similar to one already kept."""
    decay: float = 0.0
    """The DPP multiplies a score by this power of the share of the box that those already kept leave unexplained.

    Above 0 it is to IDNet's inference what Soft-NMS is to NMS, and picks the highest such score at each turn.
    """
    overlap_across: float = 1.0
    """With any rule, the IoU above which a kept box drops one of another category."""
    min_area: float = 0.0
    """Square pixels. Only larger boxes are kept."""

    def __post_init__(self) -> None:
        require(self.rule in RULES, f"rule must be one of {', '.join(RULES)}, not {self.rule!r}")
        for name in ("overlap", "feature_share", "max_similarity", "overlap_across"):
            require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1, not {getattr(self, name)}")
        require(self.spread > 0, f"spread must be more than 0, not {self.spread}")
        require(self.decay >= 0 and self.min_area >= 0, "decay and min_area must be 0 or more")


@shared
def squared_quality(scores: Any, lowest: Any, highest: Any) -> Any:
    """From 0.25 for a frame's lowest score to 4 for its highest, or 4 if they are the same."""
    return 4 - 3.75 * (highest - scores) / (highest - lowest + 1e-9)


@shared
def similarity(cosines: Any, overlaps: Any, feature_share: float) -> Any:
    """Both parts are positive semidefinite kernels, so their mixture is one too."""
    return feature_share * cosines + (1 - feature_share) * overlaps


def select(
    candidates: Detections,
    features: Tensor,
    config: SelectionConfig,
    slots: int,
    min_score: float = 0.0,
    width: int | None = None,
) -> tuple[Detections, Tensor]:
    """The detections kept from (B, N) candidates, best first, and their indices (B, slots) among those.

    `features` (B, N, D) have length 1. `width` is the panorama's, if the boxes are on one.
    """
    rows, count = candidates.scores.shape
    is_dpp = config.rule == "dpp"
    cosines = _cosines(features) if is_dpp else features
    scratch = features.new_empty(rows, 3 + slots * is_dpp, count)
    kept, scores = candidates.categories.new_zeros(rows, slots), features.new_zeros(rows, slots)
    limits = min_score, config.min_area, config.min_gain, config.overlap_across, width or math.inf
    rivalry = config.overlap, config.spread, config.feature_share, config.max_similarity, config.decay
    settings = RULES.index(config.rule), tuple(map(float, limits)), tuple(map(float, rivalry))
    launch(_select, rows, *vars(candidates).values(), cosines, *settings, scratch, kept, scores)
    return Detections(take(candidates.boxes, kept), take(candidates.categories, kept), scores), kept


def _cosines(features: Tensor) -> Tensor:
    if features.is_cpu and len(features) == 1:  # NumPy sees that the product is symmetric, and does half of it.
        return torch.from_numpy(features.numpy() @ features.numpy().swapaxes(1, 2))
    return features @ features.mT


@kernel
def _select(
    worker: int,
    workers: int,
    boxes: np.ndarray,
    categories: np.ndarray,
    scores: np.ndarray,
    cosines: np.ndarray,
    rule: int,
    limits: tuple,
    rivalry: tuple,
    scratch: np.ndarray,
    kept: np.ndarray,
    kept_scores: np.ndarray,
) -> None:
    min_score, min_area, min_gain, overlap_across, width = limits
    overlap, spread, feature_share, max_similarity, decay = rivalry
    count, least_growth = scores.shape[1], math.exp(min_gain) if rule == DPP else 0.0
    for row in range(worker, len(scores), workers):
        # `left` is what is left of each score. Adding a box multiplies the determinant by quality * residual.
        left, qualities, residuals = scratch[row, 0], scratch[row, 1], scratch[row, 2]
        lowest, highest = math.inf, 0.0
        for one in range(count):
            left[one] = scores[row, one] if _area(boxes[row, one]) > min_area else 0
            if left[one] > 0:
                lowest, highest = min(lowest, float(left[one])), max(highest, float(left[one]))
        for one in range(count):
            qualities[one], residuals[one] = squared_quality(float(left[one]), lowest, highest), 1 + JITTER

        for slot in range(kept.shape[1]):
            best, most = -1, 0.0
            for one in range(count):
                growth = qualities[one] * residuals[one]
                worth = growth if rule == DPP and not decay else left[one]
                if worth > most and left[one] > min_score and growth > least_growth:
                    best, most = one, worth
            if best < 0:
                break
            _insert(kept[row], kept_scores[row], slot, best, left[best])
            left[best], scale = 0, 1 / math.sqrt(residuals[best])
            if rule == DPP:
                _explain(scratch[row], slot, best)

            for one in range(count):
                if left[one] <= min_score:
                    continue
                iou = _iou(boxes[row, best], boxes[row, one], width)
                if categories[row, one] != categories[row, best]:
                    left[one] *= iou <= overlap_across
                elif rule == DPP:
                    alike = similarity(cosines[row, best, one], iou, feature_share)
                    factor = (alike + scratch[row, 3 + slot, one]) * scale
                    scratch[row, 3 + slot, one], residuals[one] = factor, max(residuals[one] - factor * factor, 0.0)
                    if alike >= max_similarity:
                        left[one] = 0
                    elif decay:
                        left[one] = scores[row, one] * (residuals[one] / (1 + JITTER)) ** decay
                elif rule == SOFT_NMS:
                    left[one] *= math.exp(-iou * iou / spread)
                elif iou > overlap:
                    left[one] *= 1 - iou if rule == LINEAR_SOFT_NMS else 0


@device
def _insert(kept: np.ndarray, scores: np.ndarray, place: int, index: int, score: float) -> None:
    """The DPP does not choose in order of score."""
    while place and scores[place - 1] < score:
        kept[place], scores[place] = kept[place - 1], scores[place - 1]
        place -= 1
    kept[place], scores[place] = index, score


@device
def _explain(scratch: np.ndarray, slot: int, best: int) -> None:
    """Begin the Cholesky factor's next column: minus what the earlier picks explain of each similarity to `best`.

    The columns are `scratch[3:]`. Each is zero outside its pick's category.
    """
    column = scratch[3 + slot]
    for one in range(len(column)):
        column[one] = 0
    for earlier in range(3, 3 + slot % 4):
        other, weight = scratch[earlier], scratch[earlier, best]
        for one in range(len(column)):
            column[one] -= weight * other[one]
    for earlier in range(3 + slot % 4, 3 + slot, 4):  # Four at a time, since storing is what takes the time.
        first, second, third, fourth = (
            scratch[earlier],
            scratch[earlier + 1],
            scratch[earlier + 2],
            scratch[earlier + 3],
        )
        a, b, c, d = first[best], second[best], third[best], fourth[best]
        if a != 0 or b != 0 or c != 0 or d != 0:
            for one in range(len(column)):
                column[one] -= (a * first[one] + b * second[one]) + (c * third[one] + d * fourth[one])


@device
def _area(box: np.ndarray) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@device
def _iou(first: np.ndarray, second: np.ndarray, width: float) -> float:
    """`boxes.box_iou` for one pair. A photo, which has no seam, has an infinite width."""
    across = max(float(min(first[2], second[2]) - max(first[0], second[0])), 0.0)
    if width < math.inf:
        for lap in (-width, width):
            across += max(min(first[2] + lap, float(second[2])) - max(first[0] + lap, float(second[0])), 0.0)
    both = across * max(float(min(first[3], second[3]) - max(first[1], second[1])), 0.0)
    return both / (_area(first) + _area(second) - both) if both else 0.0
