"""`tsgm houses`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from tsgm.core.errors import require


def houses(
    out: Annotated[Path, typer.Option(file_okay=False, help="Folder for the .glb, .navmesh and .objects.json files.")],
    count: Annotated[int | None, typer.Option(min=1, help="How many houses: by default 10, or all imported.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the first house; the rest count up from it.")] = 0,
    procthor: Annotated[Path | None, typer.Option(help="Take the layouts from this ProcTHOR file or folder.")] = None,
    assets: Annotated[Path | None, typer.Option(help="ProcTHOR's asset-database.json, if not beside them.")] = None,
) -> None:
    """Generate furnished houses that habitat-sim also opens."""
    from tsgm.houses.files import write_house, write_houses
    from tsgm.houses.procthor import import_houses

    require(procthor or not assets, "--assets is only for imported houses: give --procthor too")
    if procthor:
        wanted, count = count, 0
        for house in islice(import_houses(procthor, assets, seed), wanted):
            typer.echo(write_house(house, out))
            count += 1
    else:
        count = count or 10
        write_houses(list(range(seed, seed + count)), out)
    typer.echo(f"Wrote {count} {'house' if count == 1 else 'houses'} to {out}")
