"""The report on a robot's recording. There is no truth to score against, so it shows what the agent made of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.reports import palette
from tsgm.reports.frames import COLUMNS
from tsgm.reports.graph_map import draw_map
from tsgm.reports.map_sketch import MapSketch
from tsgm.reports.templates import jpeg_uri, write_page

MAP_ROWS = 480


def write_recording_report(
    path: Path,
    title: str,
    goal: str | None,
    goal_view: np.ndarray | None,
    records: Sequence[Mapping[str, Any]],
    firsts: Mapping[int | None, tuple[int, np.ndarray]],
    sketch: MapSketch,
) -> None:
    """`records` are the lines of actions.jsonl. `firsts` has, for each place, the first frame there and its view."""
    alike = groupby(records, lambda record: [record.get(key) for key in ("action", "place", "error")])
    write_page(
        path,
        "recording.html",
        title=title,
        goal=goal,
        goal_view=None if goal_view is None else jpeg_uri(goal_view),
        records=records,
        runs=[list(run) for _, run in alike],
        stops=[record["frame"] for record in records if record["action"] == 0],
        sketch=sketch,
        drawing=jpeg_uri(draw_map(sketch, MAP_ROWS, COLUMNS)),
        kinds=[
            (CATEGORIES[kind], palette.CATEGORY_COLOURS[kind], count)
            for kind, count in Counter(sketch.categories.tolist()).most_common()
        ],
        places=[(place, frame, jpeg_uri(view)) for place, (frame, view) in firsts.items() if place is not None],
    )
