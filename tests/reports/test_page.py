from base64 import b64decode

import imageio_ffmpeg
import pytest

from tsgm.reports.page import write_report
from tsgm.reports.records import FAILURES
from tsgm.reports.summary import summarise


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out" / "report.html"


def test_the_page_shows_results_episodes_and_settings(make_result, path, read_page):
    results = [make_result()] * 8 + [make_result(success=0.0, spl=0.0, difficulty="hard")] * 2
    summaries = {"compact": summarise(results), "random": summarise(results[-1:])}
    write_report(path, "Houses", summaries, results, [], {"rig": {"yaws": (30, 0)}, "seed": 3})
    text = read_page(path).text.replace("\N{EN DASH}", "-")
    assert "all compact 10 80.0 49.0-94.3 64.0" in text
    assert "random 1 0.0 0.0-79.3" in text
    assert text.count("cottage 7 easy success 80.0 70.0 4.00 5.00 0.50 9 2") == 8
    assert "rig.yaws [30, 0] seed 3" in text
    assert "Videos" not in text


def test_the_page_holds_its_video_and_refers_to_nothing_else(replay, path, tmp_path, read_page):
    write_report(path, "Houses", {"compact": summarise([replay.result])}, [replay.result], [replay], {})
    page = read_page(path)
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("data:", "#video-1")) for link in links)
    assert "url(" not in page.text
    assert "cottage , episode 7 (easy): success" in page.text
    assert "washing machine" in page.text
    assert list(path.parent.iterdir()) == [path]

    (source,) = [attributes["src"] for tag, attributes in page.tags if tag == "video"]
    (tmp_path / "copy.mp4").write_bytes(b64decode(source.removeprefix("data:video/mp4;base64,")))
    _, *decoded = imageio_ffmpeg.read_frames(str(tmp_path / "copy.mp4"))
    assert len(decoded) == len(replay.moments)


def test_names_stay_text(make_result, path, read_page):
    name = '<em>"Büro" & 家</em>'
    results = [make_result(scene=name, episode_id=name, difficulty=name, category=name)]
    write_report(path, name, {name: summarise(results)}, results, [], {name: name})
    page = read_page(path)
    assert "em" not in dict(page.tags)
    assert page.text.count(name) == 15


def test_the_page_counts_and_explains_every_cause_of_failure(make_result, path, read_page):
    results = [make_result(success=0.0, failure=cause) for cause in FAILURES]
    results.append(make_result(success=0.0, difficulty="hard", failure="stuck"))
    write_report(path, "Houses", {"compact": summarise(results)}, results, [], {})
    text = read_page(path).text
    assert "Why compact failed Cause The agent easy hard all stuck spent its last steps on one spot 1 1 2" in text
    assert "cottage 7 easy walked past" in text
