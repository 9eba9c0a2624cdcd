"""Imitation's losses: one for each name that a policy's heads may predict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsgm.core.kernels import kernel, launch
from tsgm.core.plane import dot, norm
from tsgm.perception.panorama import Panorama
from tsgm.policy.interface import PolicyInput
from tsgm.policy.steering import steer
from tsgm.tasks.labels import Labels, ObjectLabels

STOP_WITHIN = 0.85
"""The share of the success distance at which the teacher stops, which leaves the student some room for error."""
PATIENCE = 80
"""Steps by which the shortest path's share has faded to nothing. To a student that cannot see the goal, it says to head
for the middle of the house, which is a fair first guess and later makes it pace up and down."""
FAINT = -2.0
"""The logit of the weakest sighting that is worth a closer look."""
NEAR = 2.0
"""Metres from the goal at which VGM's nearness has fallen to 0."""
SAME_FLOOR = 0.6
"""Metres of height."""


@dataclass(frozen=True)
class Step:
    """One step of a batch, with the truth about it."""

    inputs: PolicyInput
    predictions: dict[str, Tensor]
    labels: Labels
    advice: Tensor
    """(B, SECTORS) the way that the teacher would go."""
    teacher_action: Tensor
    success_distance: float
    panorama: Panorama


def teach(
    inputs: PolicyInput,
    predictions: dict[str, Tensor],
    labels: Labels,
    shortest_share: float,
    success_distance: float,
    panorama: Panorama,
) -> Step:
    """Mix the two teachers. The shortest path counts in full once the student has worked out where the goal is."""
    share = shortest_share * (2 - 2 * (labels.steps + 1) / PATIENCE).clamp(0, 1)
    share = share.masked_fill(labels.was_met, 1)
    if "believed" in predictions:
        believed = predictions["believed"]
        share = share.masked_fill((believed[:, 0] > 0) & _is_goal_pose(believed[:, None, 1:], labels)[:, 0], 1)
    if isinstance(labels, ObjectLabels) and "sighted" in predictions:
        labels = _toward_the_sighted(predictions["sighted"], labels)
        share = share.masked_fill(labels.goal_visible, 1)
    way = torch.lerp(labels.exploring_way, labels.shortest_way, share[:, None])
    advice = way @ _spread_over_sectors(_round_the_circle(way), panorama)
    stops = labels.distance < STOP_WITHIN * success_distance
    action = steer(advice, panorama.sector_directions, stops, inputs.previous_action, inputs.reckoning.turn)
    return Step(inputs, predictions, labels, advice, action, success_distance, panorama)


def direction(logits: Tensor, step: Step) -> Tensor:
    return functional.cross_entropy(logits, step.advice)


def action(logits: Tensor, step: Step) -> Tensor:
    return functional.cross_entropy(logits, step.teacher_action)


def stop(logit: Tensor, step: Step) -> Tensor:
    """Sure inside the teacher's radius and sure outside the success distance, with a slope between."""
    wanted = ((1 - step.labels.distance / step.success_distance) / (1.5 * (1 - STOP_WITHIN))).clamp(0, 1)
    return 2 * functional.binary_cross_entropy_with_logits(logit, wanted)


def visible(logit: Tensor, step: Step) -> Tensor:
    return 0.3 * functional.binary_cross_entropy_with_logits(logit, step.labels.goal_visible.float())


def log_distance(prediction: Tensor, step: Step) -> Tensor:
    return 0.5 * functional.smooth_l1_loss(prediction, (step.labels.distance + 0.2).log(), beta=0.2)


def bearing(logits: Tensor, step: Step) -> Tensor:
    wanted = _spread_over_sectors(step.labels.goal_position.sgn(), step.panorama)
    return 0.2 * (functional.cross_entropy(logits, wanted, reduction="none") * step.labels.goal_visible).mean()


def rotation(logits: Tensor, step: Step) -> Tensor:
    wanted = (60 * (step.labels.goal_heading[:, None] * _round_the_circle(logits).conj()).real).softmax(1)
    return 0.2 * (functional.cross_entropy(logits, wanted, reduction="none") * step.labels.goal_visible).mean()


def match(logits: Tensor, step: Step) -> Tensor:
    """A sector of the view and one of the goal match when they show the same side of the same patch of wall."""
    labels, columns = step.labels, step.panorama.sector_columns
    view, goal = step.panorama.scan(labels.depth), step.panorama.scan(labels.goal_depth)
    wanted = goal.walls[:, columns] * (labels.goal_height.abs() < SAME_FLOOR)[:, None]
    same, walls = torch.empty_like(logits), (view.walls[:, columns], view.normals[:, columns], wanted)
    launch(_pair_sectors, wanted.numel(), labels.goal_position, labels.goal_heading, *walls, same)
    odds = (logits - logits.detach().amax((1, 2), keepdim=True)).exp()
    return (_pick_one(odds, same, 1) + _pick_one(odds, same, 2)) / 2


def located(tested: Tensor, step: Step) -> Tensor:
    """`tested` is (B, poses, 5): the logit that a pose is the goal's, then that pose."""
    is_right = _is_goal_pose(tested[..., 1:], step.labels)
    return functional.binary_cross_entropy_with_logits(tested[..., 0], is_right.float())


def progress(prediction: Tensor, step: Step) -> Tensor:
    return functional.mse_loss(prediction, (1 - step.labels.distance / step.labels.start_distance).clamp(0, 1))


def at_goal(prediction: Tensor, step: Step) -> Tensor:
    return functional.mse_loss(prediction, (step.labels.distance < step.success_distance).float())


def revisit(logit: Tensor, step: Step) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logit, step.labels.is_revisit.float())


def nearness(prediction: Tensor, step: Step) -> Tensor:
    return functional.mse_loss(prediction, (1 - step.labels.distance / NEAR).clamp(min=0))


_OF_COMPACT = direction, stop, visible, log_distance, bearing, rotation, match, located
LOSSES: dict[str, Callable[[Tensor, Step], Tensor]] = {
    loss.__name__: loss for loss in (*_OF_COMPACT, action, progress, at_goal, revisit, nearness)
}


def head_losses(step: Step) -> dict[str, Tensor]:
    return {name: LOSSES[name](value, step) for name, value in step.predictions.items() if name in LOSSES}


def _round_the_circle(bins: Tensor) -> Tensor:
    """The direction of each of (B, K) bins, when bin k lies k / K of a turn to the left."""
    return torch.exp(torch.arange(bins.shape[1], device=bins.device) * (1j * math.tau / bins.shape[1]))


def _spread_over_sectors(directions: Tensor, panorama: Panorama) -> Tensor:
    """(N,) complex of length 1 -> (N, SECTORS) shares, about two thirds of a sector wide."""
    return (60 * (directions[:, None] * panorama.sector_directions.conj()).real).softmax(1)


def _is_goal_pose(poses: Tensor, labels: Labels) -> Tensor:
    """(B, G, 4) position and heading, each as two numbers -> (B, G)."""
    position, heading = torch.view_as_complex(poses.detach().unflatten(2, (2, 2)).clone()).unbind(2)
    is_near = (position - labels.goal_position[:, None]).abs() < 0.35 + 0.15 * labels.goal_position[:, None].abs()
    is_aligned = (heading - labels.goal_heading[:, None]).abs() < 0.25
    return is_near & is_aligned & (labels.goal_height.abs() < SAME_FLOOR)[:, None]


def _toward_the_sighted(sighted: Tensor, labels: ObjectLabels) -> ObjectLabels:
    """Where the student has sighted a right object, even faintly, that one is the goal and not the nearest.

    `sighted` is (B, 3): a logit and a point.
    """
    point = torch.complex(sighted[:, 1], sighted[:, 2])
    outside = torch.view_as_real((point * labels.heading)[:, None] - labels.centres).abs()
    outside = (outside - torch.view_as_real(labels.halves)).amax(2) - 0.2 - 0.08 * point.abs()[:, None]
    is_there = (outside < 0) & (labels.distances < 3 * point.abs()[:, None] + 3) & (sighted[:, :1] > FAINT)
    distance, chosen = labels.distances.masked_fill(~is_there, math.inf).min(1, keepdim=True)
    bins, is_right = labels.shortest_way.shape[1], distance[:, 0].isfinite()
    way = functional.one_hot((labels.bearings.gather(1, chosen)[:, 0] * (bins / math.tau)).round().long() % bins, bins)
    way = torch.where(is_right[:, None], way.float(), labels.shortest_way)
    return replace(labels, shortest_way=way, goal_visible=is_right, goal_position=point)


def _pick_one(odds: Tensor, right: Tensor, dim: int) -> Tensor:
    """The surprise at picking any right entry along `dim`, where there is one."""
    is_asked = right.sum(dim) > 0
    surprise = (odds.sum(dim) + 1e-30).log() - ((odds * right).sum(dim) + 1e-30).log()
    return (surprise * is_asked).sum() / is_asked.sum().clamp(min=1)


@kernel
def _pair_sectors(
    worker: int,
    workers: int,
    goal_position: np.ndarray,
    goal_heading: np.ndarray,
    walls: np.ndarray,
    normals: np.ndarray,
    goal_walls: np.ndarray,
    same: np.ndarray,
) -> None:
    for item in range(worker, walls.size, workers):
        row, sector = divmod(item, walls.shape[1])
        seen = walls[row, sector]
        faces_goal = seen != 0 and dot(goal_position[row] - seen, normals[row, sector]) >= 0
        for other in range(walls.shape[1]):
            wanted = goal_walls[row, other]
            gap = norm(seen - goal_position[row] - goal_heading[row] * wanted)
            sector_width = 0.2 * max(norm(seen), norm(wanted))
            same[row, sector, other] = faces_goal and wanted != 0 and gap < 0.03 + 0.55 * sector_width
