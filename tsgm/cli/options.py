"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings, applied before KEY=VALUE.")]
Frames = Annotated[int | None, typer.Option(help="How long to train.")]
CheckpointEvery = Annotated[int | None, typer.Option(help="Frames between checkpoints.")]
Episodes = Annotated[Path | None, typer.Option(help="A Habitat episode file or folder.")]
Scenes = Annotated[Path | None, typer.Option(help="The folder that holds the scenes.")]
AgentFile = Annotated[Path | None, typer.Option(help="A run's folder or its agent file; by default the shipped agent.")]
MapFile = Annotated[Path | None, typer.Option("--map", "--memory", help="A saved memory to begin with.")]
AgentName = Annotated[str | None, typer.Option(help="A run's folder, its agent file, rsvg, expert or random.")]
Agents = Annotated[list[str], typer.Option(help="A run's folder, or a shipped agent's name. It may be given again.")]
Limit = Annotated[int | None, typer.Option(help="Run only this many of the first episodes.")]
Videos = Annotated[int, typer.Option(help="How many episodes the report shows.")]
Workers = Annotated[int | None, typer.Option(help="Processes; by default one a core. The results are the same.")]


def with_options(overrides: list[str] | None, **options: int | str | Path | None) -> list[str]:
    """The overrides, followed by each option that was given."""
    return [*(overrides or []), *(f"{key}={_as_yaml(value)}" for key, value in options.items() if value is not None)]


def with_data(overrides: list[str] | None, **paths: Path | None) -> list[str]:
    """The overrides, followed by each path that was given, as a setting of a benchmark's data."""
    return with_options(overrides, **{f"data.{key}": path for key, path in paths.items()})


def _as_yaml(value: int | str | Path) -> str:
    return str(value) if isinstance(value, int) else "'{}'".format(str(value).replace("'", "''"))
