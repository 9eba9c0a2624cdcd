"""Smooth marks drawn in place on (rows, columns, 3) uint8 images. A point is the complex number `x + 1j * y`."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from tsgm.core.kernels import device, kernel
from tsgm.reports.palette import Colour

_FRACTION_BITS = 4  # OpenCV takes positions between pixels as fixed-point numbers.


def lines(image: np.ndarray, points: ArrayLike, colour: Colour, width: int = 1) -> None:
    """(L, P) points: L lines through P points each."""
    cv2.polylines(image, list(_fixed_point(points)), False, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def polygons(image: np.ndarray, points: ArrayLike, colour: Colour, smooth: bool = True) -> None:
    """(L, P) points: L filled polygons. Smooth edges leave seams between polygons that touch."""
    # One at a time, because OpenCV leaves a hole where two polygons of one call overlap.
    for corners in _fixed_point(points):
        cv2.fillPoly(image, [corners], colour, cv2.LINE_AA if smooth else cv2.LINE_8, _FRACTION_BITS)


def circles(image: np.ndarray, centres: ArrayLike, radii: ArrayLike, colour: Colour, filled: bool = True) -> None:
    """(N,) points, with one radius or (N,). For large ones, where `dots` is slow."""
    points = _fixed_point(np.atleast_1d(centres))
    for point, radius in zip(points.tolist(), np.broadcast_to(radii, len(points)), strict=True):
        fixed = round(radius * (1 << _FRACTION_BITS))
        cv2.circle(image, point, fixed, colour, cv2.FILLED if filled else 1, cv2.LINE_AA, _FRACTION_BITS)


def bounds(points: np.ndarray) -> tuple[complex, complex]:
    """The middle and the size of the box around (N,) points."""
    low, high = (complex(limit(points.real), limit(points.imag)) for limit in (np.min, np.max))
    return (low + high) / 2, high - low


def dots(image: np.ndarray, points: ArrayLike, colours: ArrayLike, radius: float) -> None:
    """(N,) points in one colour or in (N, 3) colours. All at once, as a graph has hundreds in every frame."""
    centres = np.array(points, complex, ndmin=1)
    _dot(image, centres, np.full((len(centres), 3), colours, float), float(radius))


def text(image: np.ndarray, words: str, x: int, y: int, colour: Colour, size: int = 13, right: bool = False) -> None:
    """Write from the top left corner (x, y), or with `right` up to the top right corner."""
    cover = _lettering(words, size)
    left = max(0, x - cover.shape[1] if right else x)
    _stamp(image[y : y + cover.shape[0], left : left + cover.shape[1]], np.array(colour, float), cover)


def centred_text(image: np.ndarray, words: str, point: complex, colour: Colour, size: int) -> None:
    text(
        image, words, round(point.real + 1 - text_width(words, size) / 2), round(point.imag - 0.6 * size), colour, size
    )


def text_width(words: str, size: int) -> int:
    return _lettering(words, size).shape[1]


@kernel
def _dot(image: np.ndarray, centres: np.ndarray, colours: np.ndarray, radius: float) -> None:
    rows, columns, _ = image.shape
    for number, centre in enumerate(centres):
        for y in range(max(int(centre.imag - radius), 0), min(int(centre.imag + radius) + 2, rows)):
            for x in range(max(int(centre.real - radius), 0), min(int(centre.real + radius) + 2, columns)):
                _blend(image[y, x], colours[number], radius + 0.5 - math.hypot(x - centre.real, y - centre.imag))


@kernel
def _stamp(patch: np.ndarray, colour: np.ndarray, cover: np.ndarray) -> None:
    for y in range(patch.shape[0]):
        for x in range(patch.shape[1]):
            _blend(patch[y, x], colour, cover[y, x])


@device
def _blend(pixel: np.ndarray, colour: np.ndarray, cover: float) -> None:
    for channel in range(3 if cover > 0 else 0):
        pixel[channel] = pixel[channel] + min(cover, 1.0) * (colour[channel] - pixel[channel]) + 0.5


def _fixed_point(points: ArrayLike) -> np.ndarray:
    scaled = np.array(points, complex, order="C")[..., None] * (1 << _FRACTION_BITS)
    return scaled.view(float).round().astype(np.int32)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=2048)
def _lettering(words: str, size: int) -> np.ndarray:
    """How much of each pixel the words cover, from 0 to 1."""
    # Drawn large and shrunk, because hinting spaces small letters unevenly.
    font = _font(3 * size)
    sheet = Image.new("L", (int(font.getlength(words)) + 3, 4 * size))
    ImageDraw.Draw(sheet).text((0, 0), words, fill=255, font=font)
    return np.asarray(sheet.reduce(3), dtype=np.float32) / 255
