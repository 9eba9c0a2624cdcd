"""An episode as an H.264 video that browsers play."""

from contextlib import closing
from pathlib import Path

import cv2
import imageio_ffmpeg

from tsgm.core.files import atomic
from tsgm.reports.frames import COLUMNS, FramePainter
from tsgm.reports.records import Replay

FRAMES_PER_SECOND = 10

_ENCODER_OPTIONS = [
    *("-preset", "superfast", "-crf", "28"),
    *("-g", "50"),  # A step back decodes from the key frame before it.
    # OpenCV converts with BT.601's matrix, and a player that is not told may guess another.
    *("-bsf:v", "h264_metadata=matrix_coefficients=6:colour_primaries=1:transfer_characteristics=13"),
    *("-movflags", "+faststart", "-f", "mp4"),
]


def write_video(replay: Replay, path: Path) -> None:
    """Write an mp4 with one frame for each step."""
    painter = FramePainter(replay)
    with atomic(path) as partial:
        writer = imageio_ffmpeg.write_frames(
            str(partial.absolute()),
            (COLUMNS, painter.layout.rows),
            pix_fmt_in="yuv420p",  # Half the bytes of RGB, and what the encoder wants anyway.
            fps=FRAMES_PER_SECOND,
            codec="libx264",
            quality=None,
            output_params=_ENCODER_OPTIONS,
        )
        with closing(writer):
            writer.send(None)
            for step in range(len(replay.moments)):
                writer.send(cv2.cvtColor(painter.draw(step), cv2.COLOR_RGB2YUV_I420))
