"""report.html: one page that holds its own videos and needs no network."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from tsgm.core.categories import CATEGORIES
from tsgm.core.files import atomic
from tsgm.reports import palette
from tsgm.reports.atlas import AtlasSketch, lay_out
from tsgm.reports.frames import COLUMNS, ROWS, FramePainter
from tsgm.reports.records import FAILURES, EpisodeResult, Replay
from tsgm.reports.summary import Summary, side_by_side
from tsgm.reports.video import write_video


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
    """`summaries` maps each agent's name to its summary. `results` and `replays` are those of the first agent."""
    write_page(
        path,
        "report.html",
        title=title,
        summaries=summaries,
        groups=side_by_side(summaries),
        results=results,
        meanings=meanings,
        videos=[{"result": replay.result, "source": _video(replay), "poster": _poster(replay)} for replay in replays],
        has_graph=any(moment.graph is not None for replay in replays for moment in replay.moments),
        categories=zip(CATEGORIES, palette.CATEGORY_COLOURS, strict=True),
        atlas=lay_out(atlas) if atlas else None,
        settings=list(_flattened(settings)),
    )


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["css"] = lambda colour: f"#{bytes(list(colour)).hex()}"
    environment.filters["percent"] = lambda rate: f"{100 * rate:.1f}"
    page = environment.get_template(template).render(palette=palette, video_size=(COLUMNS, ROWS), **values)
    with atomic(path) as partial:
        # A file name that is not valid Unicode should not cost a finished evaluation its report.
        partial.write_text(page, encoding="utf-8", errors="replace")


def jpeg_uri(rgb: np.ndarray) -> str:
    jpeg = BytesIO()
    Image.fromarray(rgb).save(jpeg, "JPEG", quality=85, subsampling=0)
    return _data_uri("image/jpeg", jpeg.getvalue())


def _video(replay: Replay) -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "episode.mp4"
        write_video(replay, path)
        return _data_uri("video/mp4", path.read_bytes())


def _poster(replay: Replay) -> str:
    """The last frame, which shows the whole trail and graph."""
    return jpeg_uri(FramePainter(replay).draw(len(replay.moments) - 1))


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings under the dotted keys that override them on the command line."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", list(value) if isinstance(value, tuple) else value
