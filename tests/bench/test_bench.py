import inspect
import json
import subprocess
import sys
import time
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from tsgm.bench import throughput
from tsgm.bench.cases import Case, Figure, Result, Row, load_cases
from tsgm.bench.inputs import ROOMS, SEEDS, Inputs
from tsgm.bench.run import run_bench
from tsgm.bench.scan import _subdivided, scan_of
from tsgm.bench.table import write_results
from tsgm.bench.timing import Stopwatch, mean_seconds
from tsgm.houses import generate_house
from tsgm.houses.files import SPLIT_SEEDS


@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_each_case_is_given_what_it_takes(case):
    assert all(hasattr(Inputs, name) for name in case.needs)
    if case.call:
        module, function = case.call.split(".")
        signature = inspect.signature(getattr(import_module(f"tsgm.bench.{module}"), function))
        signature.bind(**dict.fromkeys(case.needs), **case.given)
    else:
        case.command.format(**dict.fromkeys(case.needs), out=None)
        assert {row.unit for row in case.rows.values()} == {"s"}


def test_a_name_picks_a_case_or_its_family():
    assert [case.name for case in load_cases(["command.help", "agent"])] == [
        "agent.compact",
        "agent.objectgoal",
        "agent.maps",
        "agent.rsvg",
        "agent.paper",
        "command.help",
    ]


def test_a_run_measures_skips_and_outlives_a_failure(house, tmp_path):
    render, helping = load_cases(["render"])[0], load_cases(["command.help"])[0]
    broken, absent = (
        replace(helping, name="broken", command="nonsense"),
        replace(render, name="absent", package="no_such"),
    )
    (scenes := tmp_path / "mine").mkdir()
    for suffix in (".glb", ".navmesh"):
        (scenes / f"home{suffix}").symlink_to(house.path.with_suffix(suffix))
    run_bench([broken, absent, render, helping], tmp_path, scenes)

    cases = json.loads((tmp_path / "bench.json").read_text())["cases"]
    assert "No such command" in cases["broken"]["error"] and cases["absent"]["skipped"] == "no no_such"
    panorama = cases["render"]["rows"]["panorama"]
    # A panorama is thousands of pixels, and far less work than a ResNet.
    assert 0.002 < panorama["value"] < 1 and "1 scenes in `mine`" in panorama["note"]
    assert cases["render"]["peak_bytes"] > 50e6 and cases["command.help"]["rows"]["once"]["value"] > 0


def test_the_table_says_which_targets_are_met(tmp_path):
    rows = {"a": Row("A", at_most=0.1, peer="them, 1.2"), "b": Row("B", "times", at_least=1.8), "c": Row("C", "kB")}
    figures = {"a": Figure(0.05, "small"), "b": Figure(1.7), "c": Figure(1234.5)}
    results = [Result(Case("one", rows), figures, 0.02, 3e8), Result(Case("two", {"c": rows["c"]}), skipped="no GPU")]
    write_results(results, {"cpu": "Z80", "cores": 1, "gpu": None, "load": 0, "versions": {}}, tmp_path)
    page = (tmp_path / "bench.md").read_text()
    assert "One yardstick was 20.0 ms" in page
    assert page.splitlines()[-4:] == [
        "| `one` | A (small) | 0.0500 yardsticks | at most 0.1: met | them, 1.2 | 300 |",
        "|  | B | 1.70 times | at least 1.8: **missed** |  |  |",
        "|  | C | 1,234 kB |  |  |  |",
        "| `two` | C | not run: no GPU |  |  |  |",
    ]


def test_the_clocks_leave_out_the_first_call_and_other_methods(monkeypatch):
    class Machine:
        now = 0

        def work(self, seconds):
            self.now += seconds

    machine, other = Machine(), Machine()
    assert mean_seconds(machine.work, [10, 2], lambda: machine.now) == 6 and machine.now == 22
    monkeypatch.setattr(time, "process_time", lambda: machine.now + other.now)
    stopwatch = Stopwatch((machine, "work"))
    machine.work(3), other.work(5), machine.work(1)
    assert stopwatch.seconds == 4


def test_the_inputs_are_as_large_as_the_rows_say_and_new_to_the_agent():
    assert not any(seed in split for seed in SEEDS for split in SPLIT_SEEDS.values())
    mansion = generate_house(SEEDS[0], ROOMS)
    assert len(mansion.rooms) == 20
    assert len(scan_of(mansion.triangles, 50_000, np.random.default_rng(0)).faces) == 50_000


def test_subdividing_keeps_the_surface_and_its_facing():
    triangles = _subdivided(np.array([[(0, 0, 0), (4, 0, 0), (0, 4, 0)]], np.float32), 64)
    assert np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)) == pytest.approx(
        np.tile([0, 0, 0.25], (64, 1))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rendr"], "choose from render"),
        (["--scenes", "nowhere"], "not a folder"),
        (["agent", "--device", "cuda"], "leave"),
    ],
)
def test_a_mistake_gets_a_message(tsgm, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        tsgm("bench", "--out", tmp_path, *arguments)


@pytest.mark.parametrize(
    "command",
    ["--help", "evaluate --out out motion.noize=0", "suite gibson_vgm --out out", "episodes inspect none.json"],
)
def test_help_and_refusals_wait_for_no_large_library(command, tmp_path):
    words = [str(tmp_path) if word == "out" else word for word in command.split()]
    printed = subprocess.run([sys.executable, "-X", "importtime", "-m", "tsgm", *words], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in printed.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numba", "scipy"}


def test_the_gpu_cases_also_run_on_a_cpu(house, tmp_path):
    for suffix in (".glb", ".navmesh"):
        (tmp_path / f"home{suffix}").symlink_to(house.path.with_suffix(suffix))
    rendered, trained = (
        throughput.render(tmp_path, "cpu", 2)["panoramas"],
        throughput.train(tmp_path, "cpu", 2)["frames"],
    )
    assert rendered.value > trained.value > 0 and rendered.note == "2 a call, in 1 houses"
