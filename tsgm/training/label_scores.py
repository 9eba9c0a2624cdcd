"""Score pseudo-labels in scenes whose true objects are known."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch

from tsgm.core.categories import CATEGORIES
from tsgm.core.devices import find_device
from tsgm.core.errors import TsgmError
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.progress import console
from tsgm.core.rig import Body
from tsgm.perception.boxes import box_iou
from tsgm.perception.external import open_detector
from tsgm.sim.simulator import Simulator
from tsgm.tasks.benchmark import split_scenes
from tsgm.training.instances import match_instances, voxels_seen
from tsgm.training.pretraining import PretrainConfig
from tsgm.training.pseudo_labels import Survey, label_scene, survey
from tsgm.training.snapshots import class_numbers, instance_boxes

FRESH_VIEWS = 100
RATES = {
    "detection_precision": ("detections_right", "detections"),
    "detection_recall": ("detections_found", "detectable"),
    "match_precision": ("matches_right", "matches"),
    "match_recall": ("matches_right", "matchable"),
    "label_precision": ("labels_right", "labels"),
    "label_recall": ("labels_found", "labellable"),
    "pair_precision": ("pairs_right", "pairs"),
    "pair_recall": ("pairs_right", "pairable"),
}
"""Each as two counts. Detections and matches are the survey's; labels and pairs are in views that it did not have."""


def label_and_score(folder: Path, config: PretrainConfig) -> dict[str, float]:
    """Cache the labels of each scene that has no annotations. Returns the RATES over those that have, if any do."""
    if not (labels := config.labelling):
        raise TsgmError("no COCO detector is named: add labels.detector.name=detr, or detectron2")
    counts, device = Counter[str](), find_device(config.device)
    for scene in split_scenes(folder, config.hold_out)[0]:
        sim = config.simulator.open(scene, Body(), config.encoders.rig)
        if sim.categories:
            console.print(f"Scoring in {scene.name}.")
            known = open_detector(labels.detector, device).numbers.cpu().numpy()
            counts += count_agreements(sim, survey(sim, labels, device), known[known >= 0])
        else:
            label_scene(sim, labels, config.simulator, device)
    return rates(counts) if counts else {}


def survey_of_truth(sim: Simulator, spacing: float, among: int = len(CATEGORIES), flaws: float = 0.0) -> Survey:
    """With true boxes of the first `among` categories, to judge the matching apart from any detector.

    At `flaws` of 1, 40% of them are lost, and each edge is off by a twentieth of the box's size.
    """
    classes, rng = class_numbers(sim), np.random.default_rng(0)

    def find(positions: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        boxes, ids = instance_boxes(sim.render(positions, rotations).instances[0], (classes >= 0) & (classes < among))
        kept = (ids > 0) & (rng.random(len(ids)) >= 0.4 * flaws)
        boxes += flaws / 20 * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.normal(size=boxes.shape)
        return boxes[kept] / (sim.rig.shape[::-1] * 2), classes[ids[kept]], np.full(kept.sum(), 0.9)

    return Survey.of(sim, spacing, find)


def count_agreements(sim: Simulator, survey: Survey, known: np.ndarray) -> Counter[str]:
    """The counts of RATES in one scene. `known` holds the categories that the detector can name."""
    objects, ids = match_instances(survey.sightings)
    classes, counts, truths = class_numbers(sim), Counter[str](), []
    views = sim.render(survey.positions, quaternion_from_yaw(survey.yaws))
    scale = sim.rig.width / survey.rig.width
    for sighting, instances in zip(survey.sightings, views.instances, strict=True):
        truth, *tally = _judge(sighting.boxes * scale, sighting.categories, instances, classes, known)
        counts.update(
            dict(zip(("detections", "detections_right", "detectable", "detections_found"), tally, strict=True))
        )
        truths.append(truth)
    counts.update(dict(zip(("matches", "matchable", "matches_right"), _pairs(ids, truths), strict=True)))

    rng, labelled, truths = np.random.default_rng(1), [], []
    positions = sim.navmesh.sample(rng, FRESH_VIEWS, int(sim.navmesh.island_areas.argmax()))
    yaws = rng.uniform(-np.pi, np.pi, FRESH_VIEWS)
    views = sim.render(positions, quaternion_from_yaw(yaws))
    for depth, instances, position, yaw in zip(views.depth, views.instances, positions, yaws, strict=True):
        boxes, ids = instance_boxes(objects.paint(voxels_seen(depth, position, yaw, sim.rig)), objects.categories >= 0)
        truth, *tally = _judge(boxes[ids > 0], objects.categories[ids[ids > 0]], instances, classes, known)
        counts.update(dict(zip(("labels", "labels_right", "labellable", "labels_found"), tally, strict=True)))
        labelled.append(ids[ids > 0])
        truths.append(truth)
    counts.update(
        dict(zip(("pairs", "pairable", "pairs_right"), _pairs(np.concatenate(labelled), truths), strict=True))
    )
    return counts


def rates(counts: Counter[str]) -> dict[str, float]:
    return {name: counts[part] / max(counts[whole], 1) for name, (part, whole) in RATES.items()}


def _judge(
    boxes: np.ndarray, categories: np.ndarray, instances: np.ndarray, classes: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, int, int, int, int]:
    """The true id in each box, at an IoU of 0.5, or 0. Then how many boxes, right ones, objects and found ones."""
    true_boxes, ids = instance_boxes(instances, np.arange(len(classes)) > 0)
    overlaps = box_iou(torch.tensor(boxes)[:, None], torch.tensor(true_boxes), instances.shape[1]).numpy()
    is_right = (overlaps >= 0.5) & (categories[:, None] == classes[ids])
    truth = np.where(overlaps.max(1) >= 0.5, ids[overlaps.argmax(1)], 0)
    right, objects, found = (int(one.sum()) for one in (is_right.any(1), np.isin(classes[ids], known), is_right.any(0)))
    return truth, len(boxes), right, objects, found


def _pairs(ids: np.ndarray, truths: list[np.ndarray]) -> tuple[int, int, int]:
    """Among boxes on true objects: the pairs that are called one object, those that are one, and those both."""
    truth = np.concatenate(truths)
    ids, truth = ids[truth > 0], truth[truth > 0]
    called, same = np.triu((ids[:, None] == ids) & (ids > 0), 1), np.triu(truth[:, None] == truth, 1)
    return called.sum(), same.sum(), (called & same).sum()
