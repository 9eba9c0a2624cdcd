"""RSVG as a `Policy`. Its networks and relations are batched; its planning is for one episode at a time, on the CPU."""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.ablations import RsvgConfig
from tsgm.core.actions import Action
from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES
from tsgm.memory.atlas import Atlas, Relations
from tsgm.memory.floor import CELL, Floor
from tsgm.memory.reckoning import turning
from tsgm.memory.sightings import POINTS, Sightings
from tsgm.perception.encoders import EncoderConfig
from tsgm.perception.panorama import Panorama, length
from tsgm.perception.place_kinds import Glances, PlaceEncoder
from tsgm.policy.interface import PolicyInput, PolicyOutput, Wanted
from tsgm.policy.rsvg import chart, subgoals
from tsgm.policy.rsvg.chart import Chart
from tsgm.policy.rsvg.frontiers import Frontiers
from tsgm.policy.rsvg.search import Plan, Situation, next_move

BUMPS = 16
"""How many failed steps are remembered."""
NEWS = 15
"""Cells that must come into view for a step to have been of use."""
REACH = 1.0
"""Metres from the goal's surface within which to stop."""
CONVINCED = 0.9
"""The trust that a stop needs."""
PLACE_CREDIT, ARRIVAL_CREDIT, ROUND_CREDIT = 0.15, 0.1, 0.2
"""How much less in the goal's likeliest kind of place, once there is no getting nearer, and for each vain search."""
SHOWS = 0.7
"""The probability at which a pixel shows the goal."""
SECOND_LOOK = 1.3
"""The least weight of the looks at a sighting for a stop. No single look weighs more than 1."""


@dataclass
class RsvgState(Batch):
    """Points are in the frame of the episode's start."""

    floor: Floor
    chart: Chart
    sightings: Sightings
    relations: Relations
    node: Tensor
    """(B,) the step at which the graph's current image node was made; -1 at first."""
    kind: Tensor
    """(B,) the kind of place that the node is."""
    is_spent: Tensor
    """(B, POINTS) as in `Situation`."""
    bumps: Tensor
    """(B, BUMPS) complex."""
    subgoal: Tensor
    """(B,) complex."""
    progress: Tensor
    """(B, 3) the rest of its `Plan`."""


class RsvgPolicy(nn.Module):
    def __init__(self, encoders: EncoderConfig, kinds: int) -> None:
        super().__init__()
        self.config, self.panorama = RsvgConfig(), Panorama(encoders.rig)
        self.encoder, self.atlas = PlaceEncoder(encoders, kinds), Atlas(kinds)

    def encode_goal(self, goal: Wanted) -> Tensor:
        return goal.category

    def initial_state(self, goal: Wanted) -> RsvgState:
        count, device = len(goal.category), goal.category.device
        maps = Floor.unknown(count, device), Chart.blank(count, device), Sightings.none(count, device)
        with device:
            node, kind = torch.full((count,), -1), torch.zeros(count, dtype=torch.long)
            bumps, is_spent = torch.full((count, BUMPS), 1e4 + 0j), torch.zeros(count, POINTS, dtype=torch.bool)
            plan = torch.full((count,), 1e4 + 0j), torch.zeros(count, 3)
        return RsvgState(*maps, self.atlas.open(count), node, kind, is_spent, bumps, *plan)

    @torch.no_grad()
    def forward(self, inputs: PolicyInput, goal: Tensor, state: RsvgState) -> tuple[PolicyOutput, RsvgState]:
        """The chart is drawn on in place."""
        state = self._observe(inputs, goal, state)
        evidence = self._second_look(inputs, goal, state)
        stops = evidence > CONVINCED - ROUND_CREDIT * state.progress[:, 2]

        state, view, reckoning = state.map(Tensor.cpu), inputs.view, inputs.reckoning
        # Through an open window there is no wall to be seen, and the search ends where the floor does.
        brink = view.depth[:, self.panorama.rows // 2 :].amax(1) * self.panorama.stretch * self.panorama.directions
        ends = torch.where(view.scan.walls != 0, view.scan.walls, brink) / CELL
        rays = reckoning.pose.heading[:, None] * self.panorama.thumbnail_rays / CELL
        seen = _Step(reckoning, ends, rays, view.thumbnail[:, 3], view.semantics, state.sightings.trust, goal)
        own, shown = (one.map(lambda tensor: tensor.cpu().numpy()) for one in (state, seen))
        turns = turning(inputs.previous_action).tolist()
        moves = [Action.STOP if stop else self._move(own, shown, row, turns[row]) for row, stop in enumerate(stops)]
        output = PolicyOutput(goal.new_tensor(moves), {"evidence": evidence})
        return output, state.map(lambda tensor: tensor.to(goal.device))

    def _observe(self, inputs: PolicyInput, goal: Tensor, state: RsvgState) -> RsvgState:
        view, reckoning, taken, recall = inputs.view, inputs.reckoning, inputs.previous_action, inputs.recall
        floor = state.floor.after(taken, reckoning, view.scan.obstacles, self.panorama)
        sightings = state.sightings.after(view, goal, reckoning.pose, self.panorama)
        is_spent = state.is_spent & (length(sightings.positions - state.sightings.positions) < 0.3)

        node, relations = recall.places.first_seen[:, 0], state.relations
        kind = torch.where(node == state.node, state.kind, self.encoder.kinds(Glances.of(view)))
        if self.config.update:
            objects, is_goal = recall.objects, functional.one_hot(goal, len(CATEGORIES)).bool()
            is_here = (objects.places == 0) & (objects.scores > 0)
            found = (functional.one_hot(objects.categories, len(CATEGORIES)).bool() & is_here[..., None]).any(1)
            missed = is_goal & ~found & (node == recall.step - 1)[:, None]
            left = torch.where(state.node < 0, kind, state.kind)
            relations = relations.revised(self.atlas, left, kind, found & ~is_goal, missed)

        pose, motion, stride = reckoning.pose, reckoning.motion, reckoning.stride
        has_bumped = (taken == Action.FORWARD) & (reckoning.was_refused | (motion.position.real < 0.4 * stride))
        aim = pose.position + pose.heading * (stride - motion.position)
        bumps = torch.where(has_bumped[:, None], torch.cat([aim[:, None], state.bumps[:, :-1]], 1), state.bumps)
        plan = state.subgoal.clone(), state.progress.clone()
        return RsvgState(floor, state.chart, sightings, relations, node, kind, is_spent, bumps, *plan)

    def _second_look(self, inputs: PolicyInput, goal: Tensor, state: RsvgState) -> Tensor:
        """(B,) the trust in what was sighted before and now shows within reach; 0 if nothing does."""
        view, sightings, rows = inputs.view, state.sightings, torch.arange(len(goal), device=goal.device)
        ranges = view.thumbnail[:, 3] * length(self.panorama.thumbnail_rays)
        shows = (view.semantics[rows, :, :, goal] > SHOWS) & (ranges > 0) & (ranges < REACH)
        # A label often spills onto a door frame in front, so a thin thing must first have been walked up to.
        is_broad = (shows & shows.roll(1, 2) & shows.roll(-1, 2)).any((1, 2))
        is_shown = is_broad[:, None] | (shows.any((1, 2))[:, None] & state.is_spent)
        is_near = length(sightings.positions - inputs.reckoning.pose.position[:, None]) < REACH + 0.2
        trust = sightings.trust + ARRIVAL_CREDIT * state.is_spent
        evidence = (trust * (is_shown & is_near & (sightings.weights > SECOND_LOOK))).amax(1)
        holdings = self.atlas.holdings.T[goal]
        typical = holdings[rows, state.kind] / holdings.amax(1).clamp(min=1) if self.config.place_stop else 0.5
        return evidence + PLACE_CREDIT * typical * (evidence > 0)

    def _move(self, state: Any, seen: Any, row: int, turned: int) -> Action:
        """Both records hold arrays in place of tensors, which share their memory."""
        cells, pose, floor = state.chart.cells[row], seen.reckoning.pose, state.floor
        position, heading = complex(pose.position[row]), complex(pose.heading[row])
        state.chart.corner[row] += CELL * chart.follow(cells, (position - state.chart.corner[row]) / CELL)
        corner = complex(state.chart.corner[row])

        def on_chart(points: Any) -> Any:
            return (np.complex128(points) - corner) / CELL

        here, moved = on_chart(position), seen.reckoning.motion.position[row] / seen.reckoning.motion.heading[row]
        chart.draw_floor(cells, on_chart(floor.corner[row]), floor.room[row], floor.seen_from[row])
        chart.draw_trail(cells, on_chart(position - heading * moved), here)
        edge = self.panorama.left_edge
        news = chart.draw_sight(cells, here, heading, seen.ends[row], edge, state.kind[row])
        chart.draw_things(cells, here, seen.rays[row], seen.depth[row], seen.semantics[row])

        gait = float(seen.reckoning.stride[row]) / CELL, float(seen.reckoning.turn[row]), turned
        sightings = on_chart(state.sightings.positions[row]), state.sightings.sides[row], seen.trust[row]
        now = Situation(cells, here, heading, *gait, on_chart(state.bumps[row]), *sightings, state.is_spent[row])
        nearest, stalled, fruitless = state.progress[row]
        plan = Plan(on_chart(state.subgoal[row]), nearest, stalled * (news < NEWS), int(fruitless))
        action = next_move(now, plan, partial(self._worth, state.relations, seen, row))
        state.subgoal[row], state.progress[row] = corner + CELL * plan.subgoal, (plan.nearest, plan.stalled, plan.round)
        return action

    def _worth(self, relations: Any, seen: Any, row: int, frontiers: Frontiers) -> np.ndarray:
        if self.config.subgoals == "random":
            # Less than loyalty, so that it too keeps to a frontier while that lasts. The view seeds it.
            rng = np.random.default_rng(zlib.crc32(seen.depth[row].tobytes()))
            return subgoals.LOYALTY * rng.random(len(frontiers.points))
        worth = subgoals.geometric_worth(frontiers)
        if self.config.subgoals == "geometry":
            return worth
        promise = subgoals.promise_of(frontiers, relations.reach[row], relations.holdings[row], seen.goal[row])
        return worth + subgoals.PROMISE_WEIGHT * np.log(promise)


@dataclass
class _Step(Batch):
    """What planning reads of one step."""

    reckoning: Batch
    ends: Tensor
    rays: Tensor
    depth: Tensor
    semantics: Tensor
    trust: Tensor
    goal: Tensor
