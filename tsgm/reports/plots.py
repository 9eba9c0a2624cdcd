"""Line plots, as SVG files that the same figures always give alike."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from tsgm.core.files import atomic

IN_A_ROW, MOST_LEVEL = 3, 5
"""Panels, and names along an axis before they are turned upright."""


class Line(NamedTuple):
    name: str
    """Lines of one name share a colour."""
    x: ArrayLike
    y: ArrayLike


@rc_context({"svg.fonttype": "none", "svg.hashsalt": "tsgm", "text.parse_math": False, "font.size": 9})
def write_plots(path: Path, panels: Mapping[str, Sequence[Line]], x_label: str = "", y_label: str = "") -> None:
    """The panels in rows, each under its title."""
    names = list(dict.fromkeys(line.name for lines in panels.values() for line in lines))
    columns, rows = min(len(panels), IN_A_ROW), math.ceil(len(panels) / IN_A_ROW)
    figure, handles = Figure((4 * columns + 1.5, 3.4 * rows), layout="constrained"), {}
    for number, (title, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=title, xlabel=x_label, ylabel=y_label)
        for name, x, y in lines:
            are_names = np.asarray(x).dtype.kind == "U"
            style = {"linestyle": "", "markersize": 9} if are_names else {"linewidth": 1.2, "markersize": 3}
            (handles[name],) = axes.plot(x, y, marker=".", color=f"C{names.index(name)}", **style)
            axes.tick_params("x", labelrotation=90 * (are_names and np.size(x) > MOST_LEVEL))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, format="svg", metadata={"Date": None, "Creator": None})
