"""`tsgm detect`."""

from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.options import Out, Overrides


def detect(
    images: Annotated[Path, typer.Option(help="A picture, or a folder of them.")],
    out: Out,
    overrides: Overrides = None,
    panoramas: Annotated[bool, typer.Option("--panoramas", help="Each picture's two ends meet.")] = False,
) -> None:
    """Draw what a COCO detector finds in your own pictures."""
    from tsgm.core.config import load_config
    from tsgm.photos.pictures import PictureConfig, draw_detections

    config = load_config(PictureConfig(), None, overrides or [])
    for path, names in draw_detections(images, out, config, panoramas):
        print(f"{path}: {', '.join(names) or 'nothing'}")
