"""`tsgm compare`."""

from pathlib import Path
from typing import Annotated

import typer

Runs = Annotated[
    list[Path], typer.Argument(metavar="RUN RUN...", help="Folders that `evaluate` wrote. The first is the baseline.")
]


def compare(runs: Runs, out: Annotated[Path, typer.Option(help="The page to write, such as compare.html.")]) -> None:
    """Set evaluations side by side on one page, with paired differences where their episodes are the same."""
    from rich.console import Console

    from tsgm.reports import comparison
    from tsgm.reports.tables import differences_table, results_table

    found = comparison.compare(runs, out)
    Console().print(results_table(found.summaries))
    if found.differences:
        Console().print(differences_table(found.differences, next(iter(found.summaries))))
    for warning in found.warnings:
        typer.echo(f"warning: {warning}", err=True)
    print(f"Wrote {out}")
