"""`tsgm episodes`: make episode files and look into them."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.own_tasks import TASKS, commands_of
from tsgm.core.errors import require

app = typer.Typer(help="Make and inspect Habitat episode files.", no_args_is_help=True)


@app.command()
def generate(
    scenes: Annotated[Path, typer.Option(help="A folder of .glb or .gltf scenes, flat or nested.")],
    count: Annotated[
        int, typer.Option(min=1, help="Episodes in all, spread over scenes, and difficulties or categories.")
    ],
    out: Annotated[Path, typer.Option(help="The .json.gz or .json file to write.")],
    task: Annotated[
        str, typer.Option(help=f"{', '.join(TASKS)}. Object goals need a NAME.objects.json beside each scene.")
    ] = "imagegoal",
    seed: Annotated[int, typer.Option(min=0, help="The same seed and scenes give the same file.")] = 0,
    settings: Annotated[list[str] | None, typer.Argument(help="Such as body.radius=0.1.")] = None,
) -> None:
    """Draw episodes in a folder of scenes."""
    from tsgm.core.config import load_config
    from tsgm.tasks.benchmark import packaged_benchmark
    from tsgm.tasks.episode_files import check_file_name, write_episodes
    from tsgm.tasks.scenes import list_scenes

    require(task in TASKS, f"there is no task '{task}': use {', '.join(TASKS)}")
    check_file_name(out)
    if commands := commands_of(task):
        episodes = commands.draw(list_scenes(scenes), count, seed, scenes, settings or [])
    else:
        benchmark = load_config(packaged_benchmark(f"{task}.yaml"), None, settings or [])
        episodes = benchmark.draw(list_scenes(scenes), count, seed, scenes)
    write_episodes(episodes, out)
    kinds = Counter(one.categories[0] if one.categories else one.difficulty for one in episodes)
    typer.echo(f"Wrote {len(episodes)} episodes to {out}: {_listed(kinds)}")


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="An episode file, a split's index file or its folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Count the episodes of a set. It needs no scenes."""
    from tsgm.tasks.episode_files import read_episodes
    from tsgm.tasks.episodes import summarise

    summary = summarise(read_episodes(path))
    if as_json:
        typer.echo(json.dumps(summary))
        return
    for name, value in summary.items():
        if value:
            typer.echo(f"{name.replace('_', ' ')}: {_listed(value) if isinstance(value, dict) else value}")


def _listed(values: dict[str, int]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
