"""Run an agent through the errands of one scene."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from tsgm.core.poses import seen_from
from tsgm.evaluation.drivers import RANDOM_STOP_CHANCE
from tsgm.reports.records import Moment, Replay
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.armpointnav.arm import BASE, BODY, RIG, YAW, ArmAction, at_rest
from tsgm.tasks.armpointnav.errand import TOLERANCE, Errand, ErrandResult, Rules
from tsgm.tasks.armpointnav.expert import Expert
from tsgm.tasks.armpointnav.items import KINDS
from tsgm.tasks.armpointnav.physics import World
from tsgm.tasks.armpointnav.policy import ArmPolicy, choose
from tsgm.tasks.armpointnav.senses import photograph, sense
from tsgm.tasks.episodes import Episode

BATCH = 32
Agent = ArmPolicy | str
"""Or "expert" or "random"."""
Driver = Callable[[list[int]], list[int]]
"""From the rows that are still at work to their actions."""


class Outcome(NamedTuple):
    result: ErrandResult
    by_chance: ErrandResult
    """The random agent's."""
    replay: Replay | None


def run_scene(
    agent: Agent, rules: Rules, simulator: SimulatorConfig, videos: int, path: Path, episodes: Mapping[int, Episode]
) -> dict[int, Outcome]:
    """By the episodes' numbers, of which those under `videos` are filmed."""
    sim, outcomes = simulator.open(path, BODY, RIG), {}
    for batch in batched(episodes, BATCH):
        errands, chance = ([Errand(sim, episodes[number], rules) for number in batch] for _ in range(2))
        films = run_errands(agent, errands, [row for row, number in enumerate(batch) if number < videos])
        run_errands("random", chance)
        for row, number in enumerate(batch):
            replay = _replay(errands[row], films[row]) if row in films else None
            outcomes[number] = Outcome(errands[row].result(), chance[row].result(), replay)
    return outcomes


@torch.inference_mode()
def run_errands(agent: Agent, errands: Sequence[Errand], filmed: Sequence[int] = ()) -> dict[int, list[Moment]]:
    """To their ends. Returns the moments of the rows that are `filmed`."""
    drive, films = _driver(agent, errands), {row: list[Moment]() for row in filmed}
    while rows := [row for row, errand in enumerate(errands) if not errand.done]:
        for row, action in zip(rows, drive(rows), strict=True):
            errand, posture = errands[row], errands[row].posture
            if row in films:
                films[row].append(Moment(sense([errand]).rgb[0].numpy(), posture[BASE], posture[YAW], action, None))
            errand.step(action)
    return films


def _driver(agent: Agent, errands: Sequence[Errand]) -> Driver:
    if agent == "expert":
        experts = list(map(Expert, errands))
        return lambda rows: [experts[row].advise() for row in rows]
    dice = [np.random.default_rng(errand.episode.seed) for errand in errands]
    if isinstance(agent, str):
        return lambda rows: [
            ArmAction.DONE if dice[row].random() < RANDOM_STOP_CHANCE else int(dice[row].integers(1, len(ArmAction)))
            for row in rows
        ]
    beliefs = torch.zeros(len(errands), agent.belief_size)

    def drive(rows: list[int]) -> list[int]:
        senses = sense([errands[row] for row in rows])
        logits, _, beliefs[rows] = agent(senses, beliefs[rows])
        return choose(logits, senses, [dice[row] for row in rows])

    return drive


def _replay(errand: Errand, moments: list[Moment]) -> Replay:
    navmesh, start = errand.sim.navmesh, moments[0].position
    fetch, deliver = (navmesh.snap([place[0], start[1], place[2]]) for place in (errand.item_start, errand.goal))
    wished = World(errand.world.scene, errand.laid_out.copy())
    wished.poses[errand.item, :3] = errand.goal
    viewer = at_rest(deliver, float(np.angle(seen_from(deliver, 0, errand.goal))))
    return Replay(
        result=errand.result(),
        goal_rgb=photograph([wished], viewer[None])[0][0],
        goal_position=np.array([errand.goal[0], start[1], errand.goal[2]]),
        success_distance=TOLERANCE,
        floor=navmesh.triangles[navmesh.triangle_islands == navmesh.island_of(start)],
        shortest_path=np.vstack([navmesh.shortest_path(start, fetch), navmesh.shortest_path(fetch, deliver)]),
        moments=moments,
        ahead=(RIG.yaws.index(0) + 0.5) / len(RIG.yaws),
        actions=ArmAction,
        wish=f"the {list(KINDS)[errand.item]}, here. The agent is not shown this view",
    )
