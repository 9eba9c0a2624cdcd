"""The colours of the video, which the page's legend repeats. All are RGB from 0 to 255."""

from colorsys import hls_to_rgb

import numpy as np

from tsgm.core.categories import CATEGORIES

Colour = tuple[int, int, int]

BACKGROUND = (16, 20, 28)
PANEL = (24, 30, 41)
OTHER_STOREY = (32, 39, 52)
FLOOR = (55, 65, 83)
TEXT = (234, 238, 245)
MUTED = (143, 155, 175)
GOAL = (74, 222, 148)
FAILURE = (250, 120, 120)
TRAIL = (255, 184, 77)
PLACE = (112, 178, 255)
ATTENTION = (255, 140, 220)


def _category_colour(index: int) -> list[int]:
    # Golden-ratio steps keep hues apart for eight categories, after which the lightness changes.
    return [round(255 * part) for part in hls_to_rgb(index * 0.618034 % 1, (0.55, 0.68, 0.82)[index // 8 % 3], 0.85)]


CATEGORY_COLOURS = np.array([_category_colour(index) for index in range(len(CATEGORIES))], dtype=np.uint8)
