import imageio_ffmpeg
import numpy as np

from tsgm.reports.frames import FramePainter, Layout
from tsgm.reports.video import write_video


def test_the_video_is_h264_and_decodes_to_the_frames_drawn(replay, tmp_path):
    path = tmp_path / "new folder" / "episode 7.mp4"
    write_video(replay, path)
    header, *decoded = imageio_ffmpeg.read_frames(str(path))
    assert header["codec"] == "h264"
    assert header["pix_fmt"].startswith("yuv420p")
    assert len(decoded) == len(replay.moments)
    assert list(path.parent.iterdir()) == [path]
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    assert len(content) < 60_000

    drawn = np.array([FramePainter(replay).draw(step) for step in range(9)], dtype=np.int16)
    for step in (0, 4, 8):
        seen = np.frombuffer(decoded[step], dtype=np.uint8).reshape(drawn[0].shape)
        assert np.abs(drawn - seen).mean(axis=(1, 2, 3)).argmin() == step
        assert np.abs(seen[Layout.of(replay).goal].mean(axis=(0, 1)) - replay.goal_rgb[0, 0]).max() < 4
