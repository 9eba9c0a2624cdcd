"""`tsgm loops`."""

from pathlib import Path
from typing import Annotated

import typer


def loops(
    frames: Annotated[Path, typer.Option(help="A folder with the frames of one walk, from any camera.")],
    truth: Annotated[Path, typer.Option(help="A picture, a pixel for each pair of frames, white for the same place.")],
    encoders: Annotated[Path | None, typer.Option(help="An encoder or agent file; by default the shipped one.")] = None,
) -> None:
    """Score the place encoder alone against a walk's known loops."""
    from tsgm.perception.encoders import Encoders
    from tsgm.policy.shipped import SHIPPED
    from tsgm.robot.loops import score_walk

    for name, scores in score_walk(frames, truth, Encoders.load(encoders or SHIPPED["imagegoal"])).items():
        print(
            f"{name}: of {scores.revisits} revisits, {scores.top_one:.1%} are matched to a right frame and "
            f"{scores.recall_without_errors:.1%} with no false loop; average precision {scores.average_precision:.1%}"
        )
