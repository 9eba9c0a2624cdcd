"""Line plots, as SVG files that the same figures always give alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from tsgm.core.files import atomic


class Line(NamedTuple):
    name: str
    """Lines of one name share a colour."""
    x: ArrayLike
    y: ArrayLike


@rc_context({"svg.fonttype": "none", "svg.hashsalt": "tsgm", "text.parse_math": False, "font.size": 9})
def write_plots(path: Path, panels: Mapping[str, Sequence[Line]], x_label: str) -> None:
    """The panels side by side, each under its title."""
    names = list(dict.fromkeys(line.name for lines in panels.values() for line in lines))
    figure, handles = Figure((4 * len(panels) + 1.5, 3.4), layout="constrained"), {}
    for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name, x, y in lines:
            (handles[name],) = axes.plot(x, y, ".-", color=f"C{names.index(name)}", linewidth=1.2, markersize=3)
        axes.set(title=title, xlabel=x_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, format="svg", metadata={"Date": None, "Creator": None})
