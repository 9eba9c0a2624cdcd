import copy
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tsgm import Observation, Simulator, TsgmError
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


class Fuzzer:
    """Seeded damage to a sound file. TSGM_FUZZ=50 makes fifty times as many copies."""

    WORDS = (0, 1, 2, 255, 0x7FFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000, 0x7F7FFFFF, 0x49742400)
    """As floats, the last four are NaN, infinity, the largest and a million."""
    VALUES = (
        None,
        True,
        -4096,
        -1,
        0,
        1,
        2,
        3,
        5,
        0.5,
        10**6,
        10**12,
        10**400,
        1e30,
        1e308,
        np.nan,
        "",
        "VEC4",
        [],
        {},
    )

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def bytes(self, data, head=256):
        """Cut short, or with bits flipped or words replaced. Half of that falls in its `head`, among the counts."""
        data, kind = bytearray(data), self.rng.integers(8)
        for _ in range(self.rng.integers(1, 4)):
            at = int(self.rng.integers(self.choose([min(head, len(data)), len(data)])))
            if kind == 0:
                return bytes(data[:at])
            if kind < 4:
                data[at] ^= 1 << self.rng.integers(8)
            else:
                data[at - at % 4 : at - at % 4 + 4] = self.choose(self.WORDS).to_bytes(4, "little")
        return bytes(data)

    def document(self, document):
        """A copy of some JSON in which one value is missing, odd, or taken from elsewhere in it."""

        def slots(value):
            for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
                yield value, key
                yield from slots(value[key])

        document = copy.deepcopy(document)
        every = list(slots(document))
        (parent, key), (other, other_key), kind = self.choose(every), self.choose(every), self.rng.integers(8)
        if kind == 0:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(other[other_key] if kind == 1 else self.choose(self.VALUES))
        return document

    def run(self, path, copies, spoil, read, use):
        """Each file that `spoil()` gives must be refused by name, or be good to `use`. Both must come about."""
        outcomes = Counter()
        for _ in range(copies * int(os.environ.get("TSGM_FUZZ", 1))):
            path.unlink(missing_ok=True)  # The last may still be mapped.
            path.write_bytes(spoil())
            try:
                opened = read(path)
            except TsgmError as error:
                assert path.name in str(error)
                outcomes["refused"] += 1
            else:
                use(opened)
                outcomes["opened"] += 1
        print(path.name, dict(outcomes))
        assert len(outcomes) == 2


@pytest.fixture
def fuzz():
    return Fuzzer()
