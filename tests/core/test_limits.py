import gzip
import os
from dataclasses import replace

import pytest

from tsgm import Memory, Simulator, TsgmError
from tsgm.core import limits
from tsgm.core.foreign_weights import read_foreign_weights
from tsgm.houses.procthor_files import read_layouts
from tsgm.sim.navmesh import read_navmesh
from tsgm.sim.objects import read_objects
from tsgm.tasks.episode_files import read_episodes, write_episodes
from tsgm.tasks.episodes import Episode

READERS = [
    ("house.glb", Simulator.open, limits.SCENE_BYTES),
    ("house.navmesh", read_navmesh, limits.NAVMESH_BYTES),
    ("house.objects.json", read_objects, limits.JSON_BYTES),
    ("val.json.gz", read_episodes, limits.JSON_BYTES),
    ("train.jsonl.gz", lambda path: list(read_layouts(path, {})), limits.JSON_BYTES),
    ("home.safetensors", Memory.load, limits.TENSOR_BYTES),
    ("model.pth", read_foreign_weights, limits.TENSOR_BYTES),
]


@pytest.mark.parametrize(("name", "read", "limit"), READERS)
def test_a_pointer_or_too_large_a_file_is_refused_unread(tmp_path, name, read, limit):
    (path := tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(TsgmError, match=f"{name} is a Git LFS pointer"):
        read(path)
    os.truncate(path, limit.most + 1)  # Sparse, so it takes no room.
    with pytest.raises(TsgmError, match=f"{name} has over {limit.most:,} bytes"):
        read(path)
    path.unlink()


def test_unpacking_stops_at_the_limit_and_no_such_file_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("tsgm.tasks.episode_files.JSON_BYTES", replace(limits.JSON_BYTES, most=10_000))
    (path := tmp_path / "val.json.gz").write_bytes(gzip.compress(b" " * 3_000_000) + b"damage that is never reached")
    with pytest.raises(TsgmError, match=r"val\.json\.gz has over 10,000 bytes of JSON"):
        read_episodes(path)
    with pytest.raises(TsgmError, match="split it"):
        write_episodes([Episode("0", "a.glb", (0, 0, 0), 0, (2, 0, 0))] * 100, path)


def test_the_manual_lists_every_limit(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "limits.md").read_text()
    rows = [f"| `{name}` | {one.most:,} " for name, one in vars(limits).items() if isinstance(one, limits.Limit)]
    assert [row for row in (*rows, f"| `FURTHEST` | {limits.FURTHEST:,} ") if row not in manual] == []
