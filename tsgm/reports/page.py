"""report.html: one page that holds its own videos and needs no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tsgm.core.categories import CATEGORIES
from tsgm.reports import palette
from tsgm.reports.atlas import AtlasSketch, lay_out
from tsgm.reports.frames import Layout
from tsgm.reports.records import FAILURES, EpisodeResult, Replay
from tsgm.reports.summary import Summary, side_by_side
from tsgm.reports.templates import data_uri, flattened, write_page
from tsgm.reports.video import FRAMES_PER_SECOND, write_video


def write_report(
    path: Path,
    title: str,
    summaries: Mapping[str, Summary],
    results: Sequence[EpisodeResult],
    replays: Sequence[Replay],
    settings: Mapping[str, Any],
    atlas: AtlasSketch | None = None,
    meanings: Mapping[str, str] = FAILURES,
) -> None:
    """`summaries` maps each agent's name to its summary.

    `results` are those of the first agent, and `replays` those of its first episodes.
    """
    agent, own = next(iter(summaries.items()))
    write_page(
        path,
        "report.html",
        title=title,
        summaries=summaries,
        groups=side_by_side(summaries),
        categories=side_by_side({agent: own}, "by_category")[:-1],
        results=results,
        meanings=meanings,
        videos=list(map(_video, replays)),
        frames_per_second=FRAMES_PER_SECOND,
        has_graph=any(replay.has_graph for replay in replays),
        has_attention=any(moment.graph and moment.graph.attention for replay in replays for moment in replay.moments),
        object_colours=zip(CATEGORIES, palette.CATEGORY_COLOURS, strict=True),
        atlas=lay_out(atlas) if atlas else None,
        settings=list(flattened(settings)),
    )


def _video(replay: Replay) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        write_video(replay, path := Path(folder) / "episode.mp4")
        source, layout = data_uri("video/mp4", path.read_bytes()), Layout.of(replay)
    return {"result": replay.result, "source": source, "steps": len(replay.moments), "layout": layout}
