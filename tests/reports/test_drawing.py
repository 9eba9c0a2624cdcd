import numpy as np
import pytest

from tsgm.reports import drawing


@pytest.mark.parametrize("centre", [5 + 5j, 0.3 + 9.6j, -1.5 + 4j, 11 + 11j, 40 - 40j])
def test_a_dot_covers_what_it_should_and_nothing_past_the_edge(centre):
    sheet = np.zeros((30, 30, 3), np.uint8)
    drawing.dots(sheet[10:20, 10:20], centre, (200, 0, 0), 2.2)
    y, x = np.mgrid[:10, :10]
    cover = (2.7 - abs(x + 1j * y - centre)).clip(0, 1)
    assert np.array_equal(sheet[..., 0], np.pad((200 * cover + 0.5).astype(int), 10))


def test_text_is_cut_at_the_edge():
    whole, cut = np.zeros((2, 40, 200, 3), np.uint8)
    drawing.text(whole, "refrigerator", 5, 5, (9, 99, 199))
    drawing.text(cut[:12, :30], "refrigerator", 5, 5, (9, 99, 199))
    assert np.array_equal(cut[:12, :30], whole[:12, :30]) and cut.sum() == cut[:12, :30].sum() > 0
