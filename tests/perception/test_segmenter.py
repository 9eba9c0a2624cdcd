import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot

from tsgm import Observation
from tsgm.core.poses import quaternion_from_yaw
from tsgm.perception.blobs import find_blobs
from tsgm.perception.encoders import Encoders
from tsgm.perception.segmenter import BACKGROUND, SEAM, cues_of, reduced
from tsgm.policy.shipped import SHIPPED
from tsgm.training.segmentation import overlaps, segmentation_losses
from tsgm.training.snapshots import class_numbers


@pytest.fixture(scope="module")
def seeing():
    return Encoders.load(SHIPPED["objectgoal"])


def test_patches_become_boxes_across_the_seam_and_part_at_a_jump_in_depth():
    classes, depth = torch.full((1, 16, 128), BACKGROUND), torch.full((1, 16, 128), 2.0)
    classes[0, 4:8, :4] = classes[0, 4:8, -6:] = 2
    classes[0, 10:14, 40:50], depth[0, :, 46:] = 0, 5.0
    depth[0, :, -6:], classes[0, 0, 70] = 2.0, 5
    found = find_blobs(one_hot(classes).float(), depth, 4, 0.3, (64, 256))
    assert found.categories[0, :3].tolist() == [2, 0, 0]
    assert found.scores[0].tolist() == pytest.approx([40 / 45, 24 / 29, 16 / 21, 0])
    assert found.boxes[0, :3].tolist() == [[244, 16, 264, 32], [80, 40, 92, 56], [92, 40, 100, 56]]


def test_cues_tell_floor_from_wall_and_go_round_the_seam(seeing):
    slopes = seeing.panorama.slopes[:, None].expand(1, 64, 252)
    depth = torch.where(slopes < -0.88 / 3, -0.88 / slopes, 3.0)
    cues = cues_of(seeing.panorama, torch.randint(255, (1, 64, 252, 3), dtype=torch.uint8), depth)[0]
    assert (cues[-5:, :, 4] + 2).abs().max() < 1e-3 and cues[-5:, :, 5].min() > 1.9 and cues[:30, :, 5].abs().max() == 0
    assert (cues[:, : 2 * SEAM] == cues[:, -2 * SEAM :]).all()


def test_the_shipped_segmenter_labels_a_house_and_does_worse_without_depth(seeing, house, spots):
    views = house.render(spots[:24], quaternion_from_yaw(np.arange(24.0)))
    truth = reduced(torch.from_numpy(class_numbers(house)[views.instances])) % (BACKGROUND + 1)
    errors = []
    for depth in (views.depth, None):
        percept = seeing.perceive(Observation(views.rgb, depth))
        errors.append((percept.semantics.argmax(3) != truth)[truth != BACKGROUND].float().mean())
    assert errors[0] < 0.12 and errors[0] < errors[1] < 0.45
    told = seeing.told_the_truth(percept, torch.from_numpy(class_numbers(house)[views.instances]))
    assert (told.semantics.argmax(3) == truth).all() and told.detections.scores.max() > 0.9


def test_losses_vanish_for_the_truth_and_overlap_is_counted_by_hand():
    classes = torch.randint(BACKGROUND + 1, (2, 16, 128), generator=torch.Generator().manual_seed(0))
    assert sum(segmentation_losses(30.0 * one_hot(classes), classes).values()) < 1e-4
    assert segmentation_losses(30.0 * one_hot(classes.roll(1, 2)), classes)["dice"] > 0.8
    confusion = torch.zeros(BACKGROUND + 1, BACKGROUND + 1)
    confusion[0, 0], confusion[0, 1], confusion[1, 1], confusion[BACKGROUND, 0] = 6, 2, 2, 4
    assert overlaps(confusion) == {"iou": 0.5, "iou/chair": 0.5, "iou/couch": 0.5}
