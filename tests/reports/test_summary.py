import json
from io import StringIO

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from tsgm.core.errors import TsgmError
from tsgm.reports.summary import summarise
from tsgm.reports.tables import failures_line, results_table


def printed(table):
    console = Console(file=StringIO(), width=80)
    console.print(table)
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


@pytest.mark.parametrize(("successes", "episodes"), [(0, 1), (1, 1), (0, 20), (8, 10), (300, 300), (731, 900)])
def test_success_has_wilsons_interval(make_result, successes, episodes):
    summary = summarise([make_result(success=float(index < successes)) for index in range(episodes)])
    assert summary["episodes"] == episodes
    assert summary["success"] == successes / episodes
    expected = stats.binomtest(successes, episodes).proportion_ci(method="wilson")
    assert summary["intervals"]["success"] == pytest.approx(list(expected))


def test_other_measures_have_students_interval_within_their_range(make_result):
    rows = [(0.4, 0.0, 1.0), (0.5, 0.5, 2.0), (0.6, 1.0, 3.0)]
    summary = summarise([make_result(spl=spl, soft_spl=soft, distance_to_goal=left) for spl, soft, left in rows])
    reach = 4.302653 / np.sqrt(3)
    assert [summary["spl"], summary["soft_spl"], summary["distance_to_goal"]] == pytest.approx([0.5, 0.5, 2])
    assert summary["intervals"]["spl"] == pytest.approx([0.5 - 0.1 * reach, 0.5 + 0.1 * reach])
    assert summary["intervals"]["soft_spl"] == [0, 1]
    assert summary["intervals"]["distance_to_goal"] == pytest.approx([0, 2 + reach])


def test_failing_every_episode_does_not_prove_an_spl_of_zero(make_result):
    summary = summarise([make_result(success=0.0, spl=0.0)] * 10)
    assert summary["intervals"]["spl"] == pytest.approx([0, 0.2775], abs=1e-4)


def test_one_episode_of_numpy_numbers_is_valid_json(make_result):
    summary = summarise([make_result(success=np.True_, spl=np.float32(0.5))])
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert summary["intervals"]["distance_to_goal"] is None


def test_difficulties_come_in_order_with_their_own_episodes(make_result):
    rows = [("curved", 0.1), ("hard", 0.2), ("easy", 0.9), ("medium", 0.5), ("hard", 0.4)]
    groups = summarise([make_result(difficulty=name, spl=spl) for name, spl in rows])["by_difficulty"]
    assert list(groups) == ["easy", "medium", "hard", "curved"]
    assert [group["episodes"] for group in groups.values()] == [1, 1, 2, 1]
    assert [group["spl"] for group in groups.values()] == pytest.approx([0.9, 0.5, 0.3, 0.1])


def test_the_order_of_episodes_changes_nothing(make_result):
    results = [make_result(spl=spl) for spl in np.random.default_rng(0).random(101)]
    assert summarise(results) == summarise(results[::-1])


def test_no_episodes_is_an_error():
    with pytest.raises(TsgmError, match="no episodes"):
        summarise([])


def test_the_table_sets_agents_side_by_side_and_keeps_names_as_text(make_result):
    agent = summarise([make_result(), make_result(difficulty="[red]far", success=0.0, spl=0.0)])
    published = {"TSGM": {"easy": [91.1, 83.5], "all": [81.1, 67.2]}}
    lines = printed(results_table({"[/bold]": agent, "random": summarise([make_result(spl=0.25)])}, published))
    assert "easy [red]far all" in lines and "(1) (1) (2, 1)" in lines
    assert "[/bold] 100.0 / 80.0 0.0 / 0.0 50.0 / 40.0" in lines
    assert "random 100.0 / 25.0 - 100.0 / 25.0" in lines
    assert "TSGM * 91.1 / 83.5 - 81.1 / 67.2" in lines and "* as published, not measured here" in lines


def test_a_long_name_folds_and_leaves_the_figures_whole(make_result):
    summary = summarise([make_result()])
    lines = printed(results_table({"runs/" + "long/" * 30: summary, "expert": summary, "random": summary}))
    assert sum(line.endswith(" 100.0 / 80.0" * 2) for line in lines) == 3
    assert "…" not in "".join(lines)


def test_failures_are_counted_by_cause_with_the_commonest_first(make_result):
    causes = [("easy", "stuck"), ("hard", "walked past"), ("hard", None), ("hard", "walked past")]
    summary = summarise([make_result(difficulty=name, failure=cause) for name, cause in causes])
    assert failures_line(summary) == "2 walked past, 1 stuck"
    assert summary["by_difficulty"]["easy"]["failures"] == {"stuck": 1}
    assert failures_line(summarise([make_result()])) == "none"
