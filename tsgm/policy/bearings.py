"""The plain facts that the `compact` policy is told at each step, scaled to be about 1."""

import math

import numpy as np
from torch import Tensor

from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import dot, norm, unit
from tsgm.perception.panorama import FAR, SECTORS, Panorama
from tsgm.policy.interface import PolicyInput
from tsgm.policy.lead import Lead

SECTOR_FACTS, SITUATION_FACTS = 16, 17


def take_bearings(
    panorama: Panorama, inputs: PolicyInput, lead: Lead, wear: Tensor, knows_start: bool
) -> tuple[Tensor, Tensor]:
    """Facts about each sector (B, SECTORS, SECTOR_FACTS), and those that have no direction (B, SITUATION_FACTS)."""
    reckoning, belief = inputs.reckoning, lead.belief
    scan, start, trust = reckoning.view.scan, reckoning.pose.inverse().position * knows_start, belief.logit.sigmoid()
    facts = wear.new_empty(*wear.shape, SECTOR_FACTS)
    goal_facts = belief.pose.position, trust
    room = panorama.clearance(scan.obstacles), scan.obstacles, scan.walls, wear
    launch(_sector_facts, wear.numel(), panorama.sector_directions, *room, start, *goal_facts, lead.way.sectors, facts)

    situation = wear.new_empty(len(wear), SITUATION_FACTS)
    of_goal = *goal_facts, lead.way.lengths, belief.logit, lead.evidence.amax(1), lead.likeness
    of_agent = reckoning.motion.position, start, inputs.previous_action, inputs.recall.step
    launch(_situation_facts, len(wear), *of_goal, *of_agent, inputs.view.estimated, lead.is_estimated, situation)
    return facts, situation


@kernel
def _sector_facts(
    worker: int,
    workers: int,
    directions: np.ndarray,
    clearance: np.ndarray,
    obstacles: np.ndarray,
    walls: np.ndarray,
    wear: np.ndarray,
    start: np.ndarray,
    goal: np.ndarray,
    trust: np.ndarray,
    way: np.ndarray,
    facts: np.ndarray,
) -> None:
    """The room to walk, and where the sector points relative to the agent, the goal and the start."""
    columns = walls.shape[1]
    for item in range(worker, wear.size, workers):
        row, sector = divmod(item, SECTORS)
        nearest, furthest, wall = FAR, 0.0, 0.0
        for column in range(sector * columns // SECTORS, -(-(sector + 1) * columns // SECTORS)):
            nearest, furthest = min(nearest, obstacles[row, column]), max(furthest, obstacles[row, column])
            wall = max(wall, norm(walls[row, column]))
        facing, free, sure = directions[sector] + 0j, clearance[row, sector] + 0.0, trust[row] + 0.0
        to_goal = unit(goal[row]) * facing.conjugate()
        along_route = dot(directions[way[row, 0]], facing)
        described = (
            math.log(free + 0.05),
            max(1.5 - 2 * free, 0.0),
            math.log(furthest + 0.05),
            math.log(nearest + 0.05),
            math.log(wall + 0.1),
            facing.real,
            facing.imag,
            math.exp(20 * (facing.real - 1)),
            2 * sure * to_goal.real,
            2 * sure * to_goal.imag,
            3 * sure * math.exp(30 * (to_goal.real - 1)),
            sure * math.tanh(free - norm(goal[row])),
            dot(start[row], facing) / 5,
            math.log(1.0 + wear[row, sector]),
            2 * sure * along_route,
            3 * sure * math.exp(20 * (along_route - 1)),
        )
        for index, fact in enumerate(described):
            facts[row, sector, index] = fact


@kernel
def _situation_facts(
    worker: int,
    workers: int,
    goal: np.ndarray,
    trust: np.ndarray,
    route: np.ndarray,
    logit: np.ndarray,
    located: np.ndarray,
    likeness: np.ndarray,
    shift: np.ndarray,
    start: np.ndarray,
    action: np.ndarray,
    step: np.ndarray,
    view_estimated: np.ndarray,
    goal_estimated: np.ndarray,
    facts: np.ndarray,
) -> None:
    for row in range(worker, len(facts), workers):
        distance = norm(goal[row])
        described = (
            min(logit[row], 9.0) / 3,
            min(max(located[row], -9.0), 9.0) / 3,
            2.0 * trust[row],
            trust[row] * math.log(distance + 0.2),
            trust[row] * max(3.0 - 2.0 * distance, 0.0),
            3.0 * likeness[row] - 1,
            6.0 * shift[row].real,
            1.0 * (action[row] == 0),
            1.0 * (action[row] == 1),
            1.0 * (action[row] == 2),
            1.0 * (action[row] == 3),
            1.0 * view_estimated[row],
            1.0 * goal_estimated[row],
            norm(start[row]) / 5.0,
            math.log(1 + step[row] / 30),
            trust[row] * math.log(route[row, 0] + 0.2),
            trust[row] * max(3.0 - 1.5 * route[row, 0], 0.0),
        )
        for index, fact in enumerate(described):
            facts[row, index] = fact
