import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tsgm.reports.comparison import compare
from tsgm.reports.intervals import paired_success_interval
from tsgm.reports.results import read_results, write_results
from tsgm.reports.summary import summarise


@pytest.fixture
def run(tmp_path, make_result):
    """Writes an evaluation with these SPLs, of which 0 is a failure."""

    def write(name, spls, sha256="same", changes=None, **settings):
        results = [
            make_result(episode_id=str(number), spl=spl, success=float(spl > 0), failure=None if spl else "stuck")
            for number, spl in enumerate(spls)
        ]
        results = [replace(result, **changes or {}) for result in results]
        summaries = dict.fromkeys(("tsgm", "random"), summarise(results))
        write_results(tmp_path / name, name, summaries, results, [], {"episodes_sha256": sha256} | settings)
        return tmp_path / name

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "compare.html"


def test_the_same_episodes_are_paired_in_whatever_order(tsgm, run, out, read_page):
    before, after = [0.5, 0.0, 0.7, 0.0, 0.4], [0.6, 0.3, 0.0, 0.2, 0.9]
    runs = run("old/test", before, seed=1, motion={"noise": 1}), run("new/test", after, seed=1, motion={"noise": 5})
    file = runs[1] / "episodes.jsonl"
    file.write_text("\n".join(file.read_text().splitlines()[::-1]))
    found = compare(runs, out)
    own = found.differences["new/test"]
    assert (own["success"], own["spl"], own["won"], own["lost"]) == pytest.approx((0.2, 0.08, 2, 1))
    assert own["intervals"]["spl"] == pytest.approx(list(stats.ttest_rel(after, before).confidence_interval()))
    assert own["by_difficulty"]["easy"]["spl"] == own["spl"] and not found.warnings
    text = read_page(out).text
    assert "motion.noise 1 5" in text and "seed" not in text and "cottage 2 easy success 70.0 stuck -70.0" in text
    assert "stuck spent its last steps on one spot 2 1" in text
    assert "+8.0 (-49.2 to +65.2)" in tsgm("compare", *runs, "--out", out).out


def test_other_episodes_with_the_same_ids_are_not_paired(tsgm, run, out, read_page):
    printed = tsgm("compare", run("a", [0.5, 0.6]), run("b", [0.9, 0.8], "other"), "--out", out)
    for text in (printed.err, read_page(out).text):
        assert "b ran other episodes than a" in text
    assert "above" not in printed.out + read_page(out).text


def test_a_shorter_run_is_paired_on_the_episodes_that_it_has(run, out):
    ids = {"episode_id": "0"}
    found = compare(
        [run("a", [0.5, 0.6, 1], changes=ids), run("b", [0.9, 0.8], changes=ids, seen_in_training=["x"])], out
    )
    assert (found.differences["b"]["episodes"], found.differences["b"]["spl"]) == pytest.approx((2, 0.3))
    assert "only the 2 that they share" in found.warnings[0] and "b was trained on 1 of" in found.warnings[1]


def test_runs_that_never_differ_are_not_proved_equal(run, out):
    intervals = compare([run("a", [0.5] * 8), run("b", [0.5] * 8)], out).differences["b"]["intervals"]
    assert intervals["success"] == intervals["spl"] == pytest.approx([-0.196, 0.196], abs=1e-3)


@pytest.mark.parametrize(("episodes", "won", "lost"), [(30, 0.1, 0.02), (300, 0.01, 0.001), (900, 0.2, 0.1)])
def test_the_interval_of_a_difference_in_success_holds_the_truth(episodes, won, lost):
    draws = np.random.default_rng(0).choice([1, -1, 0], (2000, episodes), p=[won, lost, 1 - won - lost])
    assert 0.935 < np.mean([low <= won - lost <= high for low, high in map(paired_success_interval, draws)]) < 0.995


def test_names_stay_text(run, out, read_page):
    name = '<em>&"x'
    changes = dict.fromkeys(("scene", "episode_id", "difficulty", "category", "failure"), name) | {"success": 0}
    compare([run(name, [0], changes=changes, **{name: name}), run(f"{name}2", [0], changes=changes)], out)
    page = read_page(out)
    assert "em" not in dict(page.tags) and f"{name}2 against {name}" in page.text


def test_files_that_an_editor_saved_read_the_same(run):
    folder = run("a", [0.5, 0])
    clean = read_results(folder)
    for file in folder.glob("*.json*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_results(folder) == clean and [result.spl for result in clean[0]] == [0.5, 0]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("episodes.jsonl", '"spl": 0.5', '"spl": 50', "line 1 of .*episodes.jsonl has no valid spl"),
        ("episodes.jsonl", '"spl": 0.5', '"spl": NaN', "no valid spl"),
        ("episodes.jsonl", '"scene"', '"house"', "no valid scene"),
        ("episodes.jsonl", '"legs": []', '"legs": [{}]', "no valid legs"),
        ("episodes.jsonl", "}", "", "line 1 of .* is not valid JSON"),
        ("metrics.json", '"episodes": 2', '"episodes": 3', "has 2 episodes, but .* counts 3"),
        ("metrics.json", '"version": 1', '"version": 2', "is of version 2"),
        ("metrics.json", "episodes_sha256", "hash", "its episodes are unknown"),
    ],
)
def test_a_damaged_run_gets_a_message(tsgm, run, out, name, old, new, message):
    runs = run("a", [0.5, 0]), run("b", [0.5, 0])
    (runs[1] / name).write_text((runs[1] / name).read_text().replace(old, new))
    with pytest.raises(SystemExit, match=message):
        tsgm("compare", *runs, "--out", out)


def test_wrong_paths_get_a_message_and_lose_nothing(tsgm, run, out):
    a, b = run("a", [0.5]), run("b", [0.5])
    for runs, page, message in [
        ([a], out, "two evaluation folders or more"),
        ([a, b / ".." / "a"], out, "given twice"),
        ([a, b / "report.html"], out, "give the --out folder"),
        ([a, b], a / "metrics.json", "must be an .html file"),
        ([a, b], b / "report.html", "that run's own report"),
    ]:
        with pytest.raises(SystemExit, match=message):
            tsgm("compare", *runs, "--out", page)
    assert json.loads((a / "metrics.json").read_text())["spl"] == 0.5 and not out.exists()
