"""`tsgm play`."""

from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.options import AgentFile, MapFile


def play(
    scene: Annotated[Path | None, typer.Option(help="A .glb or .gltf scene; by default a generated house.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the start and the goals.")] = 0,
    out: Annotated[Path | None, typer.Option(help="A folder for the memory, and for frames to replay.")] = None,
    memory: MapFile = None,
    agent: AgentFile = None,
) -> None:
    """Drive the simulator from the keyboard, in the terminal, and watch the graph grow."""
    from tsgm.agent import Agent
    from tsgm.robot.folder import require_room_for_a_map

    require_room_for_a_map(out, memory)

    from tsgm.evaluation.play import Game, play_in_terminal
    from tsgm.houses import split_houses
    from tsgm.sim.simulator import Simulator

    sim = Simulator.open(scene or split_houses("validation", 1)[0])
    game = Game(sim, Agent.load(agent, "imagegoal"), seed, memory, out)
    try:
        play_in_terminal(game)
    finally:
        game.save()
    print(game.status)
