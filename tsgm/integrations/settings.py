"""The settings of a benchmark that another framework's environment cannot honour."""

from tsgm.core.errors import require
from tsgm.tasks.benchmark import Benchmark

_FOR_OUR_AGENTS = ("true_detections", "blank_graph", "kept", "rsvg", "robot")


def refuse_unsupported(benchmark: Benchmark, environment: str, *others: str) -> None:
    """Those that only `tsgm evaluate` hands to our agents must be at their defaults, and so must `others`."""
    for name in (*_FOR_OUR_AGENTS, *others):
        require(
            getattr(benchmark, name) == getattr(Benchmark(), name),
            f"{environment} has no {name} setting: leave it at its default, or run `tsgm evaluate`",
        )
