"""Score the place encoder alone on a walk whose revisits are known. Unlike the agent, it takes any camera."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from tsgm.core.errors import require
from tsgm.perception.encoders import Encoders
from tsgm.robot.pictures import read_colour, read_white
from tsgm.robot.recordings import pictures_in

RECENT = 10
"""Frames. Those just before a frame look like it without closing a loop, so they are not candidates."""


@dataclass(frozen=True)
class LoopScores:
    """Each frame proposes the earlier one that is most like it. Rates are from 0 to 1."""

    revisits: int
    """Frames that close a loop."""
    top_one: float
    """The share of those that propose a right frame."""
    recall_without_errors: float
    """The share found at the lowest threshold that accepts no wrong proposal."""
    average_precision: float
    """Over all thresholds."""


def score_walk(frames: Path, truth: Path, encoders: Encoders) -> dict[str, LoopScores]:
    """`truth` is a picture with a row and a column for each frame, white where two show the same place."""
    require(frames.is_dir(), f"{frames} is not a folder: give a folder of frames")
    paths, same = pictures_in(frames), read_white(truth)
    require(
        same.shape == (len(paths), len(paths)),
        f"{truth} is {same.shape[1]}x{same.shape[0]}: it needs a row and a column for each of {len(paths)} frames",
    )
    size = encoders.config.rig.shape[::-1]
    views = [cv2.resize(read_colour(path), size, interpolation=cv2.INTER_AREA) for path in paths]

    @torch.inference_mode()
    def place(view: np.ndarray) -> np.ndarray:
        return encoders(torch.from_numpy(view)[None])[0][0].numpy()

    describers: dict[str, Callable[[np.ndarray], np.ndarray]] = {"place encoder": place, "grey thumbnail": _thumbnail}
    return {
        name: score_loops(np.array([*map(describe, views)]), same | same.T) for name, describe in describers.items()
    }


def score_loops(embeddings: np.ndarray, same: np.ndarray) -> LoopScores:
    """(N, size) embeddings of length 1, and (N, N) bool."""
    is_candidate = np.tri(len(same), k=-RECENT - 1, dtype=bool)
    revisits = int((same & is_candidate).any(1).sum())
    require(revisits, f"the truth has no loop longer than {RECENT} frames: mark the frames of one place in white")
    cosines = np.where(is_candidate, embeddings @ embeddings.T, -np.inf)
    is_right = (same & is_candidate)[np.arange(len(same)), cosines.argmax(1)][np.argsort(-cosines.max(1))]
    precisions = is_right.cumsum() / np.arange(1, len(same) + 1)
    shares = (is_right.sum(), (precisions == 1).sum(), precisions[is_right].sum())
    return LoopScores(revisits, *(float(share / revisits) for share in shares))


def _thumbnail(view: np.ndarray) -> np.ndarray:
    """The baseline that needs no learning."""
    grey = cv2.resize(view, (32, 24), interpolation=cv2.INTER_AREA).mean(2).ravel()
    return (grey - grey.mean()) / (np.linalg.norm(grey - grey.mean()) + 1e-6)
