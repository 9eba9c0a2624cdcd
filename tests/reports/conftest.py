from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from tsgm.core.actions import Action
from tsgm.reports.records import Attention, EpisodeResult, GraphSketch, Moment, Replay


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words += data.split()


@pytest.fixture
def read_page():
    return Page


def rectangle(west, north, east, south, height):
    corners = np.array([[west, height, north], [east, height, north], [east, height, south], [west, height, south]])
    return corners[[[0, 1, 2], [0, 2, 3]]].astype(float)


@pytest.fixture
def make_result():
    plain = EpisodeResult("7", "cottage", "easy", 1.0, 0.8, 0.7, 0.5, 4.0, 5.0, 9, 2)
    return lambda **changes: replace(plain, **changes)


@pytest.fixture
def replay(make_result):
    """A walk east along z = 1, a metre a step. The ground floor is 10 x 6 m and the one above covers z > 3.

    A place appears every fourth step, the first with a bed. Every view is grey, with a red column straight ahead.
    """
    rgb = np.full((64, 252, 3), 120, dtype=np.uint8)
    rgb[:, 115] = 255, 0, 0
    moments = []
    for step in range(9):
        places = np.arange(step // 4 + 1)
        graph = GraphSketch(
            place_steps=4 * places,
            edges=np.column_stack([places[:-1], places[1:]]),
            current=places[-1],
            object_places=np.array([0]),
            object_categories=np.array([2]),
            boxes=np.empty((0, 4)),
            box_categories=np.empty(0, dtype=int),
            recalled_places=places,
            recalled_objects=np.array([0]),
            attention=Attention(0.75, 0.16 * (places == 0), np.array([0.09])),
        )
        action = Action.STOP if step == 8 else Action.FORWARD
        moments.append(Moment(rgb, np.array([1.0 + step, 0, 1]), -np.pi / 2, action, graph))
    return Replay(
        result=make_result(),
        goal_rgb=np.full((64, 252, 3), (200, 60, 30), dtype=np.uint8),
        goal_position=np.array([8.0, 0, 4]),
        success_distance=1.0,
        floor=np.vstack([rectangle(0, 0, 10, 6, 0), rectangle(0, 3, 10, 6, 3)]),
        shortest_path=np.array([[1.0, 0, 1], [8, 0, 4]]),
        moments=moments,
    )
