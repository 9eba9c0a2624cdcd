import os

import pytest

from tsgm import TsgmError
from tsgm.robot.folder import require_room_for_a_map
from tsgm.robot.recordings import pictures_in


def test_only_a_replays_map_or_the_one_begun_from_is_written_over(tmp_path):
    (saved := tmp_path / "memory.safetensors").touch()
    require_room_for_a_map(tmp_path, saved)
    with pytest.raises(TsgmError, match="earlier run"):
        require_room_for_a_map(tmp_path, None, replaces_replays=True)
    (tmp_path / "report.html").touch()
    require_room_for_a_map(tmp_path, None, replaces_replays=True)
    os.utime(tmp_path / "report.html", (0, 0))  # A robot has since added to the map.
    with pytest.raises(TsgmError, match="earlier run"):
        require_room_for_a_map(tmp_path, None, replaces_replays=True)


def test_frames_that_are_named_by_their_time_are_in_its_order(tmp_path):
    names = ["1.25.png", "1.5.png", "2.png", "10.png"]
    for name in names:
        (tmp_path / name).touch()
    assert [path.name for path in pictures_in(tmp_path)] == names
