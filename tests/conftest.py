from pathlib import Path

import numpy as np
import pytest

from tsgm import Observation, Simulator
from tsgm.cli import main
from tsgm.core.poses import quaternion_from_yaw
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.policy.shipped import SHIPPED

SHARED = Path(__file__).parents[2] / "shared"
REFERENCE_HOMES = [
    "small_house",
    "studio",
    "three_bedroom_apartment",
    "two_bedroom_apartment",
    "two_bedroom_house_basement",
]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TSGM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the test data in ../shared is not here")
    return SHARED


@pytest.fixture(scope="session", params=REFERENCE_HOMES)
def reference_home(request, shared):
    """The folder of each home that was recorded with Habitat."""
    return shared / "reference" / request.param


@pytest.fixture(scope="session")
def house(private_cache):
    """A simulator of one training house."""
    return Simulator.open(split_houses("train", 1)[0])


@pytest.fixture(scope="session")
def look(house):
    """The batch of observations from positions and yaws in that house."""

    def observe(positions, yaws):
        views = house.render(positions, quaternion_from_yaw(yaws))
        return Observation(views.rgb, views.depth)

    return observe


@pytest.fixture(scope="session")
def spots(house):
    """64 places to stand in that house."""
    return house.navmesh.sample(np.random.default_rng(0), 64, int(house.navmesh.island_areas.argmax()))


@pytest.fixture(scope="session")
def encoders():
    return Encoders.load(SHIPPED["imagegoal"])


@pytest.fixture
def tsgm(monkeypatch, capsys):
    """Run the command. Gives what it printed, or raises SystemExit with the message for a user's mistake."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tsgm", *map(str, arguments)])
        try:
            main()
        except SystemExit as ending:
            if ending.code:
                raise
        return capsys.readouterr()

    return run
