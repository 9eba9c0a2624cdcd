import gzip
import hashlib
import json
import multiprocessing
import resource
import shutil
import threading
import time
from pathlib import Path

import pytest

from tsgm.core.checkpoint import read_tensors
from tsgm.core.config import load_config
from tsgm.core.files import packaged
from tsgm.core.poses import yaw_from_quaternion
from tsgm.evaluation import groups
from tsgm.evaluation.suites import Suite, is_study, suite_files
from tsgm.houses import split_houses
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.benchmark import Benchmark, split_scenes
from tsgm.tasks.sampling import generate_episodes
from tsgm.tasks.scenes import list_scenes

SUITES = [name for name in suite_files() if not is_study(name)]


def metrics_in(out):
    return json.loads((out / "metrics.json").read_text())


def test_each_benchmark_file_has_its_suite():
    assert {Suite.named(name).benchmark for name in SUITES} == set(packaged("habitat_configs").glob("*.yaml"))


def test_the_houses_benchmark_is_fixed():
    data = Benchmark().load()
    assert len(data.scenes) == 20
    assert [sum(one.difficulty == name for one in data.episodes) for name in ("easy", "medium", "hard")] == [300] * 3
    assert data.sha256 == "77f51bdb0762d8cac3ff4938e719938e82ebe151f5b74c7fc8571a0c5640febe"


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def lay_out(suite, home, name):
    """Put a reference home and two episodes of each difficulty where, and as, that suite's data set has them."""
    data = load_config(Benchmark(), Suite.named(suite).benchmark).data
    scene = Path(data.scenes, *[name] * suite.startswith("mp3d"), f"{name}.glb")
    scene.parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".glb", ".navmesh"):
        shutil.copyfile(home / f"{home.name}{suffix}", scene.with_suffix(suffix))
    records = json.loads(gzip.decompress((home / "episodes.json.gz").read_bytes()))["episodes"]
    chosen = {
        level: [one for one in records if one["info"]["difficulty"] == level][:2]
        for level in ("easy", "medium", "hard")
    }
    if suite == "gibson_meta":
        everything = [
            one | {"scene_id": f"data/scene_datasets/gibson/{name}.glb"} for some in chosen.values() for one in some
        ]
        write_json(
            Path(data.episodes, f"{name}.json.gz"), [one | {"episode_id": k} for k, one in enumerate(everything)]
        )
        return
    for level, some in chosen.items():
        if suite == "gibson_vgm":
            starts = [[one["start_position"], float(yaw_from_quaternion(one["start_rotation"]))] for one in some]
            listed = [
                {"goal_position": one["goals"][0]["position"], "start_poses": {"0": start}}
                for one, start in zip(some, starts, strict=True)
            ]
            write_json(Path(data.episodes, f"{name}_{level}.json"), listed)
        else:
            listed = [
                {key: one[key] for key in ("episode_id", "start_position", "start_rotation")}
                | {
                    "scene_id": f"/authors/disk/{scene.parent.name}/{name}.glb",
                    "length_shortest": one["info"]["geodesic_distance"],
                }
                | {"goals": [one["goals"][0] | {"rotation": [0.0, 0.0, 0.0, 1.0]}]}
                for one in some
            ]
            write_json(Path(data.episodes, f"test_{level}.json.gz"), {"episodes": listed})


@pytest.mark.parametrize("suite", [name for name in SUITES if name.startswith(("gibson", "mp3d"))])
def test_a_suite_runs_on_data_laid_out_as_its_set_is(tsgm, shared, tmp_path, monkeypatch, suite):
    monkeypatch.chdir(tmp_path)
    lay_out(
        suite, shared / "reference" / "two_bedroom_apartment", "2azQ1b91cZZ" if suite.startswith("mp3d") else "Cantwell"
    )
    printed = tsgm("suite", suite, "--out", "out", "--agent", "expert", "--videos", 0).out
    metrics = metrics_in(tmp_path / "out")
    assert (metrics["episodes"], metrics["success"]) == (6, 1)
    assert [figures["episodes"] for figures in metrics["by_difficulty"].values()] == [2, 2, 2]
    assert metrics["intervals"]["success"] == pytest.approx([0.61, 1], abs=0.005)
    settings = metrics["settings"]
    assert (settings["goal_heading"], settings["motion"]["sliding"], settings["motion"]["noise"]) == ("random", True, 1)
    assert len(bytes.fromhex(settings["episodes_sha256"])) == hashlib.sha256().digest_size
    assert ("TSGM *" in printed) == ("vgm" in suite or "nrns" in suite)


@pytest.fixture(scope="module")
def bare_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for scene in split_houses("train", 2):
        shutil.copyfile(scene, folder / scene.name)
    return folder


def test_a_bare_folder_is_trained_on_and_tested_on_different_scenes(tsgm, bare_folder, tmp_path):
    tsgm(
        "suite",
        "scene_folder",
        "--scenes",
        bare_folder,
        "--out",
        tmp_path,
        "--frames",
        128,
        "--limit",
        3,
        "max_steps=5",
    )
    settings = read_tensors(tmp_path / "training" / "agent.safetensors", "agent")[1]["provenance"]["settings"]
    assert split_scenes(Path(settings["scenes"]), settings["hold_out"])[0] == [bare_folder / "house_1.glb"]
    assert {json.loads(line)["scene"] for line in (tmp_path / "episodes.jsonl").read_text().splitlines()} == {
        "house_0.glb"
    }


def test_neither_workers_nor_an_interruption_change_the_results(tsgm, bare_folder, tmp_path, monkeypatch):
    def run(name, *options):
        tsgm(
            "evaluate",
            "--scenes",
            bare_folder,
            "--out",
            tmp_path / name,
            "--limit",
            9,
            "--videos",
            0,
            "max_steps=30",
            *options,
        )
        return (tmp_path / name / "episodes.jsonl").read_text(), metrics_in(tmp_path / name)

    def interrupted_at_the_third_group(driver, group, *rest):
        begun.append(min(group))
        if len(begun) == 3:
            raise KeyboardInterrupt
        return run_group(driver, group, *rest)

    monkeypatch.setattr(groups, "GROUP_METRES", 20)
    whole, begun, run_group = run("whole", "--workers", 1), [], groups.run_group
    assert whole[1]["settings"]["seen_in_training"] == ["house_0", "house_1"]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert run("parallel", "--workers", 2) == whole
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    monkeypatch.setattr(groups, "run_group", interrupted_at_the_third_group)
    with pytest.raises(SystemExit):
        run("resumed", "--workers", 1)
    assert run("resumed", "--workers", 1) == whole
    assert len(begun) == 4 and begun[2] == begun[3]
    assert sorted(path.name for path in (tmp_path / "resumed").iterdir()) == [
        "episodes.jsonl",
        "metrics.json",
        "report.html",
    ]


def test_the_robustness_suite_resumes_and_writes_one_table(tsgm, bare_folder, tmp_path, monkeypatch):
    def interrupted_once(driver, group, scenes, *rest):
        begun.append(scenes.benchmark)
        if len(begun) == 3:
            raise KeyboardInterrupt
        return run_group(driver, group, scenes, *rest)

    begun, run_group = [], groups.run_group
    monkeypatch.setattr(groups, "run_group", interrupted_once)
    command = "suite", "robustness", "--scenes", bare_folder, "--out", tmp_path, "--agent", "expert", "--limit", 3
    with pytest.raises(SystemExit):
        tsgm(*command, "--videos", 0)
    printed = tsgm(*command, "--videos", 0).out
    assert [(one.motion.sliding, one.motion.noise, one.motion.turn_angle, one.depth) for one in begun] == [
        (True, 1, 10, "all"),
        (False, 1, 10, "all"),
        *[(True, 5, 10, "all")] * 2,
        (True, 1, 11, "all"),
        (True, 1, 9, "all"),
        (True, 1, 10, "views"),
        (True, 1, 10, "none"),
    ]
    table = (tmp_path / "table.md").read_text()
    assert table in printed and len(table.splitlines()) == 9
    assert "| sliding off | 3 | 100.0 (43.9-100.0) |" in table
    assert metrics_in(tmp_path / "no-depth-at-all")["settings"]["depth"] == "none"
    assert not list(tmp_path.glob("*/unfinished-*"))


def test_episodes_drawn_in_a_folder_are_the_same_for_either_backend(bare_folder):
    drawn = [
        generate_episodes(list_scenes(bare_folder), 3, 0, simulator=SimulatorConfig(backend))
        for backend in ("embedded", "habitat")
    ]
    assert drawn[0] == drawn[1]


def test_a_killed_worker_ends_the_evaluation_with_a_message(tsgm, bare_folder, tmp_path):
    def kill_the_first_worker():
        while not (workers := multiprocessing.active_children()):
            time.sleep(0.05)
        time.sleep(1)
        workers[0].kill()

    threading.Thread(target=kill_the_first_worker, daemon=True).start()
    with pytest.raises(SystemExit, match="fewer --workers"):
        tsgm("evaluate", "--scenes", bare_folder, "--out", tmp_path, "--limit", 200, "--workers", 2)
    assert not multiprocessing.active_children()


def test_missing_data_is_reported_before_any_work(tsgm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="data/datasets/imagenav/vgm"):
        tsgm("suite", "gibson_vgm", "--out", "out")
    with pytest.raises(SystemExit, match="choose one of gibson_meta"):
        tsgm("suite", "gibson", "--out", "out")
    assert not any(tmp_path.iterdir())
