"""Count the graph's duplicate object nodes under each rule of selection, against the houses' true instances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.batch import Batch, take
from tsgm.core.observations import Observation
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.progress import progress_bar
from tsgm.houses import split_houses
from tsgm.memory.graph import Graph
from tsgm.memory.reckoning import Reckoning
from tsgm.perception.boxes import box_iou
from tsgm.perception.detector import Detections
from tsgm.perception.encoders import LENIENT, Percept
from tsgm.perception.selection import SelectionConfig
from tsgm.photos.contest import CONTESTANTS, interval, resampled, tune
from tsgm.policy.navigator import Navigator
from tsgm.sim.simulator import Simulator
from tsgm.tasks.benchmark import SEED
from tsgm.tasks.episodes import Episode
from tsgm.tasks.expert import expert_action
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import generate_episodes
from tsgm.tasks.walk import Walk
from tsgm.training.snapshots import class_numbers, instance_boxes

LEAST_OVERLAP = 0.3
"""A node is of the true box that its own overlaps most, whatever the category, unless their IoU is under this."""
COUNTS = ("visible", "found", "duplicates", "strays")
"""Objects that came into view; those that have a node; their further nodes; and nodes of no object."""


@dataclass
class Sight(Batch):
    """All of one step that does not depend on the rule."""

    view: Percept
    reckoning: Reckoning
    candidates: Detections
    embeddings: Tensor
    true_boxes: Tensor
    instances: Tensor


@torch.inference_mode()
def compare_duplicates(navigator: Navigator, houses: int, walks: int) -> dict[str, dict]:
    """Tune each rule on the expert's walks in half of the validation houses, and count in the other half."""
    paths = split_houses("validation", houses)
    episodes, scenes = generate_episodes(paths, walks, SEED), {path.name: path for path in paths}
    halves = [[one for one in episodes if one.scene in list(scenes)[half::2]] for half in (0, 1)]
    trial, scored = (_record(navigator, half, scenes) for half in halves)
    settings = {"lenient nms": LENIENT}
    with progress_bar("Tuning", len(CONTESTANTS)) as advance:
        for name, (changes, grid) in CONTESTANTS.items():
            start, across = (
                replace(SelectionConfig(), **changes),
                {"overlap_across": (0.2, 0.3, 0.4, 0.5, 0.7, 1.0)},
            )
            settings[name] = tune(start, {**across, **grid}, lambda one: f1(count_nodes(navigator, trial, one).sum(0)))
            advance()
    draws = resampled([episode.scene for episode in halves[1]], 1000)
    counts = {name: count_nodes(navigator, scored, setting) for name, setting in settings.items()}
    return {
        name: {"selection": settings[name], "f1": f1(own.sum(0))}
        | dict(zip(COUNTS, own.mean(0), strict=True))
        | {"over_nms_interval": interval(f1((draws @ own).T) - f1((draws @ counts["nms"]).T))}
        for name, own in counts.items()
    }


def f1(counts: np.ndarray) -> Any:
    """Of nodes against visible objects. It is 1 if each object has one node, and a rule cannot win by keeping none."""
    visible, found, duplicates, strays = counts
    return 2 * found / np.maximum(visible + found + duplicates + strays, 1)


def count_nodes(navigator: Navigator, steps: Sequence[tuple[Tensor, Sight]], rule: SelectionConfig) -> np.ndarray:
    """(walks, COUNTS). Each step has the numbers of the walks that are still going, and what they see."""
    encoders, config, going = navigator.encoders, navigator.encoders.config, steps[0][0]
    graph, counts = Graph.empty(len(going), encoders), np.zeros((len(going), len(COUNTS)))
    owners, visible = [dict[int, int]() for _ in going], [set[int]() for _ in going]
    encoders.config = replace(config, selection=rule)
    for step, (rows, sight) in enumerate(steps):
        if len(rows) < len(going):
            graph, going = graph.select(torch.isin(going, rows)), rows
        found, objects = encoders.choose(sight.candidates, sight.embeddings)
        view = replace(sight.view, detections=found, objects=objects)
        graph.update(view, sight.reckoning, encoders, navigator.config.graph)

        overlaps, nearest = box_iou(found.boxes[:, :, None], sight.true_boxes[:, None], config.rig.shape[1]).max(2)
        instances = take(sight.instances, nearest) * (overlaps >= LEAST_OVERLAP)
        nodes = graph.objects
        row, node = ((nodes.last_seen == step) & (nodes.scores > 0)).nonzero().T
        slot = (found.scores[row] - nodes.scores[row, node, None]).abs().argmin(1)  # A node takes its view's score.
        for walk, number, instance in torch.stack([rows[row], node, instances[row, slot]], 1).tolist():
            owners[walk][number] = instance
        for walk, seen in zip(rows.tolist(), sight.instances.tolist(), strict=True):
            visible[walk].update(seen)
    encoders.config = config
    for walk, (owned, seen) in enumerate(zip(owners, visible, strict=True)):
        real = [instance for instance in owned.values() if instance]
        counts[walk] = len(seen - {0}), len(set(real)), len(real) - len(set(real)), len(owned) - len(real)
    return counts


def _record(navigator: Navigator, episodes: list[Episode], scenes: Mapping[str, Path]) -> list[tuple[Tensor, Sight]]:
    encoders, steps = navigator.encoders, []
    sims = {name: Simulator.open(scenes[name], rig=encoders.config.rig) for name in {one.scene for one in episodes}}
    wanted, protocol = {sim: class_numbers(sim) >= 0 for sim in sims.values()}, Protocol(rig=encoders.config.rig)
    walks = [Walk(sims[one.scene], one, protocol, np.random.default_rng(one.seed)) for one in episodes]
    rows, actions = torch.arange(len(walks)), torch.full((len(walks),), Action.STOP)
    reckoning = Reckoning.start(len(walks), encoders.panorama)
    while walks:
        views = [walk.sim.render([walk.position], quaternion_from_yaw([walk.yaw])) for walk in walks]
        truths = [instance_boxes(one.instances[0], wanted[walk.sim]) for one, walk in zip(views, walks, strict=True)]
        rgb, depth = np.concatenate([one.rgb for one in views]), np.concatenate([one.depth for one in views])
        view = encoders.perceive(Observation(rgb, depth))
        reckoning = reckoning.after(actions, view, encoders.panorama)
        candidates = encoders.propose(view.features, encoders.config.slots)
        view = replace(view, rgb=actions, depth=actions, features=actions)  # The graph reads none of the large parts.
        labels = (torch.from_numpy(np.stack(part)) for part in zip(*truths, strict=True))
        steps.append((rows, Sight(view, reckoning, *candidates, *labels)))

        actions = torch.tensor([expert_action(walk) for walk in walks])
        for walk, action in zip(walks, actions.tolist(), strict=True):
            walk.step(action)
        going = [row for row, walk in enumerate(walks) if not walk.done]
        walks, rows, actions, reckoning = (
            [walks[row] for row in going],
            rows[going],
            actions[going],
            reckoning.select(going),
        )
    return steps
