"""A 360° camera and a laser in the embedded simulator. They share no code with the lens that they test."""

import cv2
import numpy as np

from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Rig

BEAMS = Rig(yaws=tuple(range(-180, 180, 2)), hfov=2, width=1, height=1, elevation=0.2)


def sphere(sim, position, yaw, columns=384):
    """Equirectangular colours, and metres along each pixel's ray. It is cut from four tall pinhole views."""
    width, rows = 2 * (columns // 7), columns // 2
    views = sim.render([position], quaternion_from_yaw([yaw]), Rig((180, 90, 0, -90), 90, width, 2 * width))
    longitude = np.pi - 2 * np.pi * (np.arange(columns) + 0.5) / columns
    latitude = (np.pi / 2 - np.pi * (np.arange(rows) + 0.5) / rows)[:, None]
    quarter = np.round(longitude / (np.pi / 2))
    aside = longitude - quarter * np.pi / 2
    x = (2 - quarter) % 4 * width + np.clip(width / 2 * (1 - np.tan(aside)) - 0.5, 0, width - 1) + 0 * latitude
    y = width - width / 2 * np.tan(latitude) / np.cos(aside) - 0.5
    maps = x.astype(np.float32), y.clip(0, 2 * width - 1).astype(np.float32)
    depth = cv2.remap(views.depth[0], *maps, cv2.INTER_NEAREST) / np.cos(aside) / np.cos(latitude)
    ranges = np.where(abs(y - maps[1]) < 0.01, depth, np.nan)
    return cv2.remap(views.rgb[0], *maps, cv2.INTER_LINEAR), np.where(ranges > 0, ranges, np.nan).astype(np.float32)


def laser(sim, position, yaw):
    """180 ranges, leftward from straight behind, and infinite where nothing is hit."""
    ranges = sim.render([position], quaternion_from_yaw([yaw]), BEAMS).depth[0, 0]
    return np.where(ranges > 0, ranges, np.inf)
