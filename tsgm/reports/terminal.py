"""Pictures and keys in a terminal, which every machine has, with a screen or over ssh."""

import os
import re
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import groupby

import numpy as np
from rich.color import Color
from rich.segment import Segment, Segments
from rich.style import Style

NAMED = {"A": "up", "C": "right", "D": "left"}
"""By the last letter of a key's escape sequence."""
_KEY = re.compile(r"\x1b[\[O][\d;]*([A-Z~])|(.)")


def half_blocks(rgb: np.ndarray) -> Segments:
    """(rows, columns, 3) uint8 with an even number of rows -> a character for each two pixels, one above the other."""
    segments = []
    for line in np.concatenate([rgb[::2], rgb[1::2]], 2) & 0xF8:  # Fewer colours make longer runs.
        for colours, run in groupby(map(tuple, line.tolist())):
            segments.append(Segment("▀" * len(list(run)), _style(colours)))
        segments.append(Segment.line())
    return Segments(segments)


@contextmanager
def keys() -> Iterator[Iterator[list[str]]]:
    """Yields the keys pressed, a batch at a time: lower-case characters, and the arrows' names."""
    number = sys.stdin.fileno()
    with ExitStack() as stack:
        if sys.stdin.isatty():
            stack.callback(termios.tcsetattr, number, termios.TCSAFLUSH, termios.tcgetattr(number))
            tty.setcbreak(number, termios.TCSANOW)
        typed = (_KEY.findall(text.decode(errors="ignore")) for text in iter(lambda: os.read(number, 4096), b""))
        yield ([plain.lower().replace("\x04", "q") or NAMED.get(code, "") for code, plain in batch] for batch in typed)


@lru_cache(1 << 14)
def _style(colours: tuple[int, ...]) -> Style:
    return Style.from_color(Color.from_rgb(*colours[:3]), Color.from_rgb(*colours[3:]))
