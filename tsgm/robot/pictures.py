"""Picture files as cameras save them, and whether one shows the whole way round."""

import re
import warnings
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps

from tsgm.core.errors import TsgmError, require
from tsgm.robot.config import Camera

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".avif", ".bmp", ".ppm", ".pgm")
UNSTITCHED = (".dng", ".insp", ".insv", ".360", ".gpr")
ENOUGH = (1000, 250)
"""Columns and rows. A JPEG that is several times larger is decoded at a fraction of its size, which is quicker."""
STITCH = "stitch it to an equirectangular picture in the camera's own software"

register_heif_opener()


class DamagedError(TsgmError):
    """One picture cannot be read, though the next may be."""


def read_colour(source: Path | bytes, name: object = None) -> np.ndarray:
    """(rows, columns, 3) uint8, upright."""
    return _rgb(_opened(source, name or source))


def read_white(path: Path) -> np.ndarray:
    """(rows, columns) bool, of a picture in black and white."""
    return read_colour(path).max(2) > 127


def read_depth(source: Path | bytes, name: object = None) -> np.ndarray:
    """(rows, columns): whole numbers are millimetres, and floats are metres."""
    if isinstance(source, Path) and source.suffix.lower() == ".npy":
        try:
            with source.open("rb") as file:
                depth = np.lib.format.read_array(file).squeeze()
        except (ValueError, EOFError) as error:
            raise DamagedError(f"cannot read {source} as an array ({error}): save it again") from error
    else:
        depth = np.asarray(_opened(source, name or source))
    require(
        depth.ndim == 2 and depth.dtype.kind in "uif" and depth.itemsize > 1,
        f"{name or source} is not depth: give one channel of 16-bit millimetres or of float metres",
    )
    return depth


def read_photo(source: Path | bytes, camera: Camera, name: str) -> tuple[np.ndarray, Camera]:
    """Its colours, and `camera` with the crop and tilt that the photo's own Photo Sphere tags give."""
    is_raw = isinstance(source, Path) and source.suffix.lower() in UNSTITCHED
    require(not is_raw, f"{name} is a camera's raw file: {STITCH}")
    image = _opened(source, name)
    # XMP allows a tag to be either an attribute or an element.
    found = re.findall(rb"GPano:(\w+)\s*(?:=\s*[\"']|>)\s*(-?\d+\.?\d*)", image.info.get("xmp") or b"")
    tags = {name.decode(): float(number) for name, number in found}
    if tags.get("FullPanoWidthPixels") and tags.get("FullPanoHeightPixels"):
        across = (
            360 * tags.get("CroppedAreaImageWidthPixels", tags["FullPanoWidthPixels"]) / tags["FullPanoWidthPixels"]
        )
        require(across > 355, f"{name} spans {across:.0f}° by its own tags, and the agent needs 360°: take it again")
        full = tags["FullPanoHeightPixels"]
        rows, top = tags.get("CroppedAreaImageHeightPixels", full), tags.get("CroppedAreaTopPixels", 0)
        if 0 < rows <= full:
            require(top < full / 2 < top + rows, f"{name} leaves out the horizon, by its own tags: take it again")
            camera = replace(camera, yaws=(), hfov=None, vfov=180 * rows / full, horizon=(full / 2 - top) / rows)
    tilt = {axis: tags[tag] for axis in ("pitch", "roll") if (tag := f"Pose{axis.title()}Degrees") in tags}
    return _rgb(image), replace(camera, **tilt)  # type: ignore[arg-type]


def is_two_fisheyes(rgb: np.ndarray) -> bool:
    """An unstitched pair has the shape of a sphere, but is black round its circles."""
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    radius, brightness = np.tile(np.hypot(x, y), 2), _small(rgb).max(2)
    return bool(np.percentile(brightness[radius > 1.1], 95) < 16 and np.median(brightness[radius < 0.9]) > 40)


def has_open_ends(rgb: np.ndarray) -> bool:
    """On a sphere the first and last columns are neighbours, and the top and bottom rows are each one point."""
    before, seam, after = np.median(np.abs(np.diff(_small(rgb[:, [-2, -1, 0, 1]], 4), axis=1)).mean(2), 0)
    spreads = _small(rgb).std(1).mean(1)
    return bool(seam > 4 + 2 * (before + after) and spreads[[0, -1]].max() > 4 + 0.4 * np.median(spreads))


def _small(rgb: np.ndarray, columns: int = 256) -> np.ndarray:
    return cv2.resize(rgb, (columns, 128), interpolation=cv2.INTER_AREA).astype(np.float32)


def _opened(source: Path | bytes, name: object) -> Image.Image:
    try:
        # The largest 360° cameras pass the size at which Pillow warns.
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(BytesIO(source) if isinstance(source, bytes) else source) as image,
        ):
            image.draft(None, ENOUGH)
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, Image.UnidentifiedImageError) else error
        raise DamagedError(
            f"cannot read {name} as a picture ({cause}): give a whole JPEG, PNG, TIFF or HEIC"
        ) from error


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
