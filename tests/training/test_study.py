import json
import shutil
from pathlib import Path

import pytest

from tsgm import TsgmError
from tsgm.evaluation.suites import suite_file
from tsgm.reports.study import RunRecord, write_comparison
from tsgm.training.arms import finished_runs
from tsgm.training.study import Study

STUDY = """
training: [frames=8, ppo.share=0, validation.episodes=0, houses=1, environments=2, imitation.rollout=2]
arms:
  no memory: {settings: [agent.memory=false]}
  VGM: {settings: [agent.reader=vgm], seeds: 2}
tests:
  one goal:
  blanked: {settings: [blank_graph=true], arms: [no memory]}
"""
RESULTS = Path(__file__).parents[2] / "eval" / "results"
UNFINISHED = {"sgc"}


def test_a_study_goes_on_arm_by_arm_and_needs_no_weights_for_its_table(tsgm, house, tmp_path):
    (study := tmp_path / "study.yaml").write_text(STUDY)
    episodes, scenes, out = tmp_path / "episodes.json", house.path.parent, tmp_path / "out"
    tsgm("episodes", "generate", "--scenes", scenes, "--count", 3, "--out", episodes)
    command = "suite", study, "--out", out, "--episodes", episodes, "--scenes", scenes, "--videos", 0, "max_steps=3"
    assert "VGM" not in tsgm(*command, "--arm", "no memory").out
    first = (out / "no-memory.json").read_bytes()
    shutil.rmtree(out / "no-memory")

    table = tsgm(*command).out
    assert (out / "no-memory.json").read_bytes() == first and not (out / "no-memory").exists()
    assert "| VGM, seed 1 | 3 |" in table and "Points above no memory" in table and "## Blanked" in table
    assert {"loss/revisit", "loss/nearness"} <= json.loads((out / "vgm.1.json").read_text())["curves"].keys()
    for change, message in (
        ("train.seed=5", "for training"),
        ("--limit=2", "for one goal"),
        ("data.goals=2", "one goal"),
    ):
        with pytest.raises(SystemExit, match=message):
            tsgm(*command, change)
    assert (out / "no-memory.json").read_bytes() == first and (out / "table.md").read_text() in table


def test_seeds_count_on_from_the_first():
    runs = Study.read(suite_file("sgc")).changed(["train.seed=1"]).runs_of("SGC")
    assert [settings[-1] for settings in runs.values()][1:] == ["seed=2", "seed=3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tests: {a: }", "arms must hold"),
        ("arms: {a: {setings: []}}\ntests: {a: }", "did you mean 'arms.a.settings'"),
        ("arms: {a b: , A-B: }\ntests: {a: }", "must differ"),
        ("arms: {'..': }\ntests: {a: }", "must differ"),
        ("arms: {a: }\ntests: {a: {arms: [b]}}", "there is no arm 'b'"),
    ],
)
def test_a_faulty_study_is_explained(tmp_path, text, message):
    (path := tmp_path / "study.yaml").write_text(text)
    with pytest.raises(TsgmError, match=f"study.yaml.*{message}"):
        Study.read(path)


def test_a_wrong_setting_of_the_last_arm_is_found_before_any_training(tsgm, tmp_path):
    (study := tmp_path / "study.yaml").write_text(STUDY.replace("agent.reader", "agent.reeder"))
    with pytest.raises(SystemExit, match=r"did you mean 'agent\.reader'"):
        tsgm("suite", study, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_gains_are_paired_by_episode_and_names_stay_text(tmp_path):
    def run(*success, episodes="these"):
        rates = {"episodes": 4, "success": 0.5, "spl": 0.5, "intervals": {"success": [0, 1], "spl": [0, 1]}}
        scores = {"success": success, "spl": success, "is_hard": [1, 1, 0, 0], "sha256": episodes}
        test = {"summary": rates | {"by_difficulty": {"hard": rates}}, "episodes": scores}
        return [RunRecord([], None, {"train/spl": [[1000, 0.5]]}, {"test": test})]

    write_comparison({"a": run(0, 0, 1, 0), "$x^<b>$": run(1, 1, 1, 0)}, ["test"], tmp_path)
    assert "| +50.0 (-41.9 to +141.9) | +100.0 (+100.0 to +100.0) |" in (tmp_path / "table.md").read_text()
    assert "$x^&lt;b&gt;$" in (tmp_path / "curves.svg").read_text()
    with pytest.raises(TsgmError, match="different episodes"):
        write_comparison({"a": run(0, 0, 1, 0), "b": run(1, 1, 1, 0, episodes="those")}, ["test"], tmp_path)


@pytest.mark.parametrize("name", sorted({path.name for path in RESULTS.glob("*")} - UNFINISHED))
def test_the_published_table_follows_from_the_published_runs(tsgm, tmp_path, name):
    out = shutil.copytree(RESULTS / name, tmp_path / name, ignore=shutil.ignore_patterns("*.md"))
    study = Study.read(suite_file(name))
    assert {path.stem for path in out.glob("*.json")} == {run for arm in study.arms for run in study.runs_of(arm)}
    tsgm("suite", name, "--out", out)
    assert (out / "table.md").read_text() == (RESULTS / name / "table.md").read_text()


@pytest.mark.parametrize("name", sorted(UNFINISHED))
def test_an_unfinished_studys_table_follows_from_the_runs_so_far(tmp_path, name):
    study = Study.read(suite_file(name))
    write_comparison(finished := finished_runs(study, RESULTS / name), list(study.tests), tmp_path)
    assert sum(map(len, finished.values())) == len(list((RESULTS / name).glob("*.json")))
    assert (tmp_path / "table.md").read_text() == (RESULTS / name / "table.md").read_text()
