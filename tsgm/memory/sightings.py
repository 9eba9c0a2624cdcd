"""Points in space that looked like the goal's category. Each later look confirms one or wears it away."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.kernels import device, kernel, launch
from tsgm.core.plane import norm, squared, unit
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import FAR, SECTORS, THUMBNAIL, Panorama, slice_of
from tsgm.perception.pose import Pose

POINTS = 64
ROWS, COLUMNS = THUMBNAIL
WORTH_NOTING = 0.25
"""The least probability of a pixel that starts a point."""
MEMORY = 5
"""Looks from one distance over which the evidence is averaged."""
DOUBT = 0.02
"""The weight of a look that saw nothing, with which each point begins. A look from 7 m weighs as much."""
WITHIN_REACH = 0.8
"""Metres."""
LOWEST, HIGHEST = -1.3, 1.7
"""Metres above the cameras, beyond which a pixel is on another storey."""


@dataclass
class Sightings(Batch):
    """All are (B, POINTS), in the frame of the episode's start. A slot that is not in use has no weight."""

    positions: Tensor
    """Complex."""
    heights: Tensor
    """Metres above the cameras."""
    sides: Tensor
    """Complex, of length 1: toward where it was seen from, so that no wall is that way."""
    chances: Tensor
    """The weighted mean of what the segmenter has said of it."""
    weights: Tensor
    """Of those looks. One from r metres weighs 1 / r²."""
    visits: Tensor
    """Steps spent within reach of it."""

    @classmethod
    def none(cls, count: int, device: torch.device) -> "Sightings":
        real = torch.zeros(count, POINTS, device=device)
        return cls(real + 0j, real, real + 0j, real, real, real)

    @property
    def trust(self) -> Tensor:
        """From 0 to 1, that it belongs to an object of the category."""
        return self.chances * self.weights / (self.weights + DOUBT)

    def after(self, view: Percept, category: Tensor, pose: Pose, panorama: Panorama) -> "Sightings":
        """Once `view` has been seen from `pose`, in a search for `category` (B,)."""
        new = self.map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format))
        rays = panorama.thumbnail_rays, panorama.thumbnail_slopes, panorama.left_edge
        seen = view.semantics, view.thumbnail, view.estimated, category, pose.position, pose.heading
        launch(_look, len(category), *seen, *rays, _Points(*vars(new).values()))
        return new


class _Points(NamedTuple):
    positions: np.ndarray
    heights: np.ndarray
    sides: np.ndarray
    chances: np.ndarray
    weights: np.ndarray
    visits: np.ndarray


class _Eye(NamedTuple):
    chances: np.ndarray
    depth: np.ndarray
    rays: np.ndarray
    slopes: np.ndarray
    left_edge: float
    position: complex
    heading: complex
    blur: float
    """The share of its distance by which a pixel's place may be off."""


@kernel
def _look(
    worker: int,
    workers: int,
    semantics: np.ndarray,
    thumbnails: np.ndarray,
    estimated: np.ndarray,
    category: np.ndarray,
    position: np.ndarray,
    heading: np.ndarray,
    rays: np.ndarray,
    slopes: np.ndarray,
    left_edge: float,
    points: _Points,
) -> None:
    for row in range(worker, len(category), workers):
        chances, blur = semantics[row, :, :, category[row]], 0.3 if estimated[row] else 0.07
        eye = _Eye(chances, thumbnails[row, 3], rays, slopes, left_edge, position[row], heading[row], blur)
        for point in range(POINTS):
            if points.weights[row, point]:
                _look_again(eye, points, row, point)
        for sector in range(SECTORS):
            _notice(eye, points, row, sector)


@device
def _look_again(eye: _Eye, points: _Points, row: int, point: int) -> None:
    """The pixels that show the point speak for it. If the view goes past it, it is not there. Hidden, it stays."""
    offset, height = (points.positions[row, point] - eye.position) * eye.heading.conjugate(), points.heights[row, point]
    distance, middle = norm(offset), slice_of(offset, eye.left_edge, COLUMNS)
    points.visits[row, point] += distance < WITHIN_REACH
    level = round(
        (eye.slopes[0] - height * norm(eye.rays[middle]) / (distance + 0.01)) / (eye.slopes[0] - eye.slopes[1])
    )
    if not 0 <= level < ROWS:
        return
    slack, best, found, found_height = 0.1 + eye.blur * distance, -1.0, offset, height
    for line in range(max(level - 1, 0), min(level + 2, ROWS)):
        for beside in range(middle - 1, middle + 2):
            column = beside % COLUMNS
            spot, up = eye.depth[line, column] * eye.rays[column], eye.depth[line, column] * eye.slopes[line]
            miss = (squared(spot - offset) + (up - height) ** 2) / slack**2
            if miss < 1 and eye.chances[line, column] - 0.1 * miss > best:
                best, found, found_height = eye.chances[line, column] - 0.1 * miss, spot, up
    weight, before = _weight(distance), points.weights[row, point]
    if best == -1:
        if eye.depth[level, middle] * norm(eye.rays[middle]) < distance + slack:
            return
        weight /= 3
    share = weight / (before + weight)
    points.chances[row, point] += share * (max(best, 0.0) - points.chances[row, point])
    points.weights[row, point] = min(before + weight, max(before, MEMORY * weight))
    if best > WORTH_NOTING:
        points.positions[row, point] += share * (found - offset) * eye.heading
        points.heights[row, point] += share * (found_height - height)
        if share > 0.1:
            points.sides[row, point] = -unit(offset) * eye.heading


@device
def _notice(eye: _Eye, points: _Points, row: int, sector: int) -> None:
    """Start a point at the sector's likeliest near pixel, unless one is there or a closer look has settled it."""
    best, chance, spot, height = 0.0, 0.0, 0j, 0.0
    for line in range(ROWS):
        for column in range(sector * COLUMNS // SECTORS, (sector + 1) * COLUMNS // SECTORS):
            depth, own = eye.depth[line, column], eye.chances[line, column]
            is_sound = own > WORTH_NOTING and 0 < depth < FAR and LOWEST < depth * eye.slopes[line] < HIGHEST
            if is_sound and own / (2 + depth) > best:
                best, chance, spot, height = own / (2 + depth), own, depth * eye.rays[column], depth * eye.slopes[line]
    if not best:
        return
    place, weight = eye.position + eye.heading * spot, _weight(norm(spot))
    weakest, least = 0, chance + 0.3 * min(weight, 1.0)
    is_kept = False
    for point in range(POINTS):
        known = points.weights[row, point]
        apart = math.sqrt(squared(points.positions[row, point] - place) + (points.heights[row, point] - height) ** 2)
        if known and apart < (0.6 if known > 2 * MEMORY * weight else 0.15 + eye.blur * norm(spot)):
            return
        # What was refuted from close by is worth keeping too, so that it does not lure again.
        worth = points.chances[row, point] + 0.3 * min(known, 1.0)
        if worth < least:
            weakest, least, is_kept = point, worth, True
    if is_kept:
        points.positions[row, weakest], points.heights[row, weakest] = place, height
        points.sides[row, weakest], points.visits[row, weakest] = -unit(spot) * eye.heading, 0
        points.chances[row, weakest], points.weights[row, weakest] = chance, weight


@device
def _weight(distance: float) -> float:
    return 1 / max(distance, 1.0) ** 2
