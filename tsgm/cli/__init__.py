"""The `tsgm` command. Each module imports its machinery only when it runs, which keeps `--help` instant."""

import sys

import typer

from tsgm.cli import (
    adapt,
    atlas,
    bench,
    check_cuda,
    compare,
    demo,
    deploy,
    detect,
    detector,
    doctor,
    episodes,
    evaluate,
    houses,
    label,
    loops,
    play,
    pretrain,
    probe,
    segmenter,
    suite,
    train,
)
from tsgm.core.errors import TsgmError

app = typer.Typer(
    help="Navigate to a goal photo or a named object with topological semantic graph memory.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(houses.houses)
app.add_typer(episodes.app, name="episodes")
app.command()(detect.detect)
app.command()(label.label)
app.command()(pretrain.pretrain)
app.command()(segmenter.segmenter)
app.command()(train.train)
app.command()(atlas.atlas)
app.add_typer(detector.app, name="detector")
app.command()(evaluate.evaluate)
app.command()(suite.suite)
app.command()(compare.compare)
app.command()(probe.probe)
app.command()(adapt.adapt)
app.command(context_settings={"ignore_unknown_options": True})(deploy.deploy)  # Those after --ros-args are ROS's.
app.command()(play.play)
app.command()(loops.loops)
app.command()(bench.bench)
app.command()(check_cuda.check_cuda)
app.command()(doctor.doctor)


def main() -> None:
    try:
        app()
    except (TsgmError, OSError) as error:
        sys.exit(f"error: {error}")
