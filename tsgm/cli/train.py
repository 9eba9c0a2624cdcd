"""`tsgm train`."""

import json
from typing import Annotated, Any, cast

import typer

from tsgm.cli.options import CheckpointEvery, ConfigFile, Frames, Out, Overrides, Scenes, with_options
from tsgm.cli.own_tasks import TASKS, commands_of
from tsgm.core.errors import require


def train(
    task: Annotated[str, typer.Argument(help=f"What to learn: {', '.join(TASKS)}.")],
    out: Out,
    overrides: Overrides = None,
    scenes: Scenes = None,
    frames: Frames = None,
    checkpoint_every: CheckpointEvery = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this agent: shipped, a run's folder or its agent file.")
    ] = None,
    auxiliary: Annotated[
        list[str] | None,
        typer.Option(help="A further loss: sgc, sgc_no_history, sgc_no_positions, cpca or visibility."),
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Processes, one core each.", show_default="up to 4")] = None,
    config: ConfigFile = None,
) -> None:
    """Train an agent by imitation and then PPO, and keep the best in validation. The same command resumes."""
    require(task in TASKS, f"there is no task '{task}' to train: use {', '.join(TASKS)}")
    settings = with_options(overrides, frames=frames, checkpoint_every=checkpoint_every, scenes=scenes, start=start)
    if auxiliary:
        settings.append(f"auxiliary={json.dumps(auxiliary)}")
    if commands := commands_of(task):
        print(f"Wrote {commands.train(out, config, settings, workers)}")
        return
    from tsgm.training.config import load_train_config
    from tsgm.training.train import train

    print(f"Wrote {train(load_train_config(config, settings, cast(Any, task)), out, workers=workers)}")
