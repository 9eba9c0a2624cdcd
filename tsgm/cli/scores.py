"""What the commands that make a file of weights print at their end."""

from collections.abc import Mapping
from pathlib import Path


def print_scores(scores: Mapping[str, float], written: Path) -> None:
    for name, score in scores.items():
        print(f"{name:24}{score:.3f}")
    print(f"Wrote {written}")
