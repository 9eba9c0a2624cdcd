"""`tsgm detector`."""

from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.options import CheckpointEvery, ConfigFile, Frames, Out, Overrides, with_options

app = typer.Typer(help="Train IDNet on annotated photos, and compare ways of selecting boxes.", no_args_is_help=True)
Annotations = Annotated[Path, typer.Option(help="COCO's .json or CrowdHuman's .odgt.")]


@app.command()
def rooms(
    out: Out,
    train: Annotated[int, typer.Option(min=1, help="Rooms, with 40 photos of each.")] = 500,
    validation: Annotated[int, typer.Option(min=1, help="Rooms, with 10 photos of each.")] = 100,
    test: Annotated[int, typer.Option(min=1, help="Rooms, with 10 photos of each.")] = 200,
) -> None:
    """Photograph generated rooms that are crowded with chairs, as three COCO files."""
    from tsgm.photos.rooms import write_rooms

    for split, count, views in (("train", train, 40), ("validation", validation, 10), ("test", test, 10)):
        print(f"Wrote {write_rooms(split, count, views, out)}")


@app.command()
def train(
    annotations: Annotations,
    out: Out,
    overrides: Overrides = None,
    frames: Frames = None,
    checkpoint_every: CheckpointEvery = None,
    config: ConfigFile = None,
) -> None:
    """Train a detector, then with the sparse-score loss, then its identifier. The same command resumes."""
    from tsgm.core.config import load_config
    from tsgm.training.idnet import IDNetTraining, train_idnet

    settings = with_options(overrides, frames=frames, checkpoint_every=checkpoint_every)
    print(f"Wrote {train_idnet(annotations, load_config(IDNetTraining(), config, settings), out)}")


@app.command()
def evaluate(
    model: Annotated[Path, typer.Option(help="The folder that `tsgm detector train` wrote.")],
    annotations: Annotations,
    out: Out,
    overrides: Overrides = None,
    validation: Annotated[Path | None, typer.Option(help="Other photos' annotations, to tune each rule on.")] = None,
    config: ConfigFile = None,
) -> None:
    """Score NMS, Soft-NMS and the DPP on one detector's candidates, by COCO's AP on all and on crowded photos."""
    from tsgm.core.config import load_config
    from tsgm.photos.comparison import ComparisonConfig, compare
    from tsgm.photos.tables import precision_tables

    print(
        precision_tables(
            compare(model, annotations, validation, load_config(ComparisonConfig(), config, overrides or []), out)
        )
    )
    print(f"Wrote {out / 'metrics.json'}")


@app.command()
def duplicates(
    agent: Annotated[Path | None, typer.Option(help="A run's folder or its agent file.")] = None,
    houses: Annotated[int, typer.Option(min=2, help="Validation houses: half to tune on, half to count in.")] = 20,
    walks: Annotated[int, typer.Option(min=3, help="In each house; at least one of each difficulty.")] = 6,
) -> None:
    """Count the duplicate object nodes that each rule leaves in the agent's graph."""
    from tsgm.photos.tables import duplicates_table
    from tsgm.policy.navigator import Navigator
    from tsgm.policy.shipped import SHIPPED
    from tsgm.training.duplicates import compare_duplicates

    print(duplicates_table(compare_duplicates(Navigator.load(agent or SHIPPED["imagegoal"]), houses, houses * walks)))
