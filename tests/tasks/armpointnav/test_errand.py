import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tsgm.core.errors import TsgmError
from tsgm.tasks.armpointnav.arm import RIG, ArmAction, hand_of
from tsgm.tasks.armpointnav.errand import Errand, Rules
from tsgm.tasks.armpointnav.items import KINDS
from tsgm.tasks.armpointnav.layout import FAR, lay_out
from tsgm.tasks.armpointnav.nearby import triangles_in
from tsgm.tasks.armpointnav.onlooker import Onlooker
from tsgm.tasks.armpointnav.physics import TUBES
from tsgm.tasks.armpointnav.senses import sense
from tsgm.tasks.scene_graph import RELATIONS, SceneGraph
from tsgm.tasks.surroundings import KINDS as NODE_KINDS

ACTIONS = dict(zip("DFLRP^voilrud", ArmAction, strict=True))
TO_THE_TIN = "oooooov"
"""Brings the hand to 0.4 m ahead and 0.85 m up."""


def do(errand, letters):
    """Whether each action worked."""
    worked = []
    for letter in letters:
        errand.step(ACTIONS[letter])
        worked.append(not errand.failed)
    return worked


def pixels_of(errand, kind):
    """The rows and columns that show its colour, under any of the shades."""
    rgb, colour = sense([errand]).rgb[0].numpy().astype(float), np.array(KINDS[kind][1])
    return np.nonzero(rgb @ colour > 0.999 * np.linalg.norm(colour) * np.linalg.norm(rgb, axis=2).clip(1))


@pytest.mark.parametrize(
    ("letter", "shift"),
    [
        ("^", (0, 0.05, 0)),
        ("v", (0, -0.05, 0)),
        ("o", (0, 0, -0.05)),
        ("i", (0, 0, 0.05)),
        ("l", (-0.05, 0, 0)),
        ("r", (0.05, 0, 0)),
        ("u", (0, 0.05, 0)),
        ("d", (0, -0.05, 0)),
        ("F", (0, 0, -0.2)),
        ("L", (-0.2 / math.sqrt(2), 0, 0.2 - 0.2 / math.sqrt(2))),
        ("R", (0.2 / math.sqrt(2), 0, 0.2 - 0.2 / math.sqrt(2))),
    ],
)
def test_each_action_moves_the_hand_as_named_and_mujoco_agrees(errand_with, letter, shift):
    errand = errand_with(start=(1, 0, 2), tin=(0, -0.4))
    do(errand, "oo")
    before = hand_of(errand.posture)
    assert do(errand, letter) == [True]
    assert hand_of(errand.posture) - before == pytest.approx(shift, abs=1e-4)
    assert errand.world.solids(errand.posture).middles[TUBES] == pytest.approx(hand_of(errand.posture))


def test_the_joints_have_limits(errand_with):
    errand = errand_with(start=(1, 0, 2), tin=(0, -0.4))
    assert do(errand, "i") == [False]
    assert do(errand, "o" * 12) == [True] * 11 + [False]
    assert do(errand, "lu") == [False, False]
    assert do(errand, "^" * 10) == [True] * 9 + [False]


def test_furniture_stops_the_arm_and_nothing_changes(errand_with):
    errand = errand_with(tin=(0.4, -0.4))
    assert all(do(errand, "oooooovvv"))
    before = errand.posture
    assert do(errand, "v") == [False]
    assert errand.contacts.furniture == {1}
    assert (errand.posture == before).all()


def test_a_turn_cannot_sweep_the_arm_through_a_thin_post(errand_with):
    """It stands at a bearing of 110 degrees, between two headings."""
    errand = errand_with(tin=(0.4, -0.4))
    assert all(do(errand, "o" * 11 + "LL"))
    assert do(errand, "L") == [False]
    assert errand.contacts.furniture == {2}
    assert all(do(errand, "i" * 6 + "L"))


def test_an_item_is_picked_up_only_from_near_and_then_follows_the_hand(errand_with):
    errand = errand_with(tin=(0, -0.4))
    assert do(errand, "P") == [False]
    assert do(errand, TO_THE_TIN + "PP")[-2:] == [True, False]
    assert do(errand, "v") == [False]  # The tin is on the table.
    assert all(do(errand, "^^RR"))
    assert errand.item_position == pytest.approx(errand.posture[:3] * (1, 0, 1) + (0.4, 0.846, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("letters", "failure"),
    [
        (TO_THE_TIN + "P^" + "r" * 5 + "D", None),
        (TO_THE_TIN + "P^" + "r" * 3 + "D", "ended too soon"),
        (TO_THE_TIN + "P^^^" + "r" * 6 + "D", "ended too soon"),
        (TO_THE_TIN + "P^" + "r" * 6 + "P" * 5, "never delivered it"),
        ("L" * 20, "never picked it up"),
    ],
)
def test_success_needs_done_with_the_item_held_near_the_goal(errand_with, letters, failure):
    errand = errand_with(rules=Rules(max_steps=20), tin=(0, -0.4), book=(-0.3, -0.4))
    do(errand, letters)
    result = errand.result()
    assert errand.done
    assert (result.success, result.failure, result.disturbed) == (float(not failure), failure, False)


def test_an_item_that_lies_at_its_goal_unheld_is_no_success(errand_with):
    errand = errand_with(tin=(0.3, -0.4))
    do(errand, "D")
    assert not errand.result().success


def test_a_pushed_item_slides_falls_and_counts_as_disturbed_while_the_rest_stay(errand_with):
    errand = errand_with(tin=(0.4, -0.4), sponge=(0, -0.4), book=(-0.3, -0.4))
    tin, sponge, book = errand.items
    assert all(do(errand, "vvvoooo"))
    assert not errand.disturbed
    assert all(do(errand, "oo"))
    assert errand.disturbed
    assert errand.world.poses[sponge, 2] < -0.43
    assert all(do(errand, "oooo"))
    assert -0.08 < errand.world.poses[sponge, 1] < -0.06
    assert errand.world.poses[[tin, book]] == pytest.approx(errand.laid_out[[tin, book]], abs=1e-3)


def test_a_held_item_pushes_too_and_the_same_actions_give_the_same_world(errand_with):
    first, second = (errand_with(tin=(0, -0.4), book=(0.15, -0.4)) for _ in range(2))
    for errand in (first, second):
        assert all(do(errand, TO_THE_TIN + "Prrrr"))
    assert first.disturbed
    assert first.item_position[0] == pytest.approx(first.posture[0] + 0.2)
    assert (first.world.poses == second.world.poses).all()


def test_nothing_is_picked_up_through_furniture(errand_with):
    errand = errand_with(tin=(0, -0.4))
    errand.posture[4:6] = 0.65, 0.4
    assert do(errand, "P") == [False]


@pytest.mark.parametrize("letters", ["oooooovv", "oooooovP^^^rrr"])
def test_an_item_that_is_pressed_onto_the_table_stops_the_arm(errand_with, letters):
    """With the hand, and with what that holds."""
    errand = errand_with(sponge=(0, -0.4), book=(0.15, -0.4))
    do(errand, letters)
    assert do(errand, "vvv")[-1] is False
    assert not errand.disturbed
    assert errand.item_position[::2] == pytest.approx([0.05 * letters.count("r"), -0.4], abs=0.005)


def test_an_item_on_the_hand_comes_down_with_it(errand_with):
    errand = errand_with(tin=(0.4, -0.4), sponge=(-0.4, -0.4))
    sponge = errand.items[1]
    do(errand, "oooooo")
    errand.world.poses[sponge, :3] = 0, 0.955, -0.39
    do(errand, "^vv")
    assert errand.world.poses[sponge, 1] == pytest.approx(0.902, abs=0.005)


def test_the_view_shows_an_item_where_it_is_and_not_through_furniture(errand_with):
    errand = errand_with(tin=(0, -0.4))
    rows, columns = pixels_of(errand, "tin")
    assert abs(RIG.column_bearings()[columns].mean()) < 0.03
    assert RIG.row_slopes()[rows].mean() == pytest.approx((0.746 - 1.5) / 0.4, abs=0.1)
    assert sense([errand]).depth[0, rows, columns].numpy() == pytest.approx(0.4, abs=0.035)
    do(errand, TO_THE_TIN + "P^^" + "r" * 6)
    assert RIG.column_bearings()[pixels_of(errand, "tin")[1]].mean() == pytest.approx(-math.atan2(0.3, 0.4), abs=0.08)

    hidden = errand_with(tin=(0, -0.4))
    hidden.world.poses[hidden.item, 1:3] = -0.05, -0.65
    assert not len(pixels_of(hidden, "tin")[0])


def test_rows_of_a_batch_do_not_see_each_other(errand_with):
    errands = [errand_with(tin=(0, -0.4)), errand_with(start=(1, 0, 1), book=(0.2, -0.4))]
    do(errands[1], "oooo^^^^")
    together = sense(errands)
    for row, errand in enumerate(errands):
        assert torch.allclose(together.depth[row], sense([errand]).depth[0], atol=1e-4)


def test_readings_are_in_the_robots_frame_and_its_own_arm_is_no_obstacle(errand_with):
    errand = errand_with(tin=(0, -0.4))
    do(errand, "R")
    senses, half = sense([errand]), math.sqrt(0.5)
    assert senses.to_item[0, :2].tolist() == pytest.approx([0.4 * half - 0.1, 0.4 * half], abs=1e-3)
    assert senses.to_goal[0].tolist() == pytest.approx([0.3 * half, -0.3 * half, 0], abs=1e-3)

    far = errand_with(start=(2, 0, 2), tin=(0, -0.4))
    do(far, "RR" + "o" * 8 + "^^^^")
    ranges, heights = lay_out(sense([far]))
    assert (ranges[0, 8:20] == FAR).all()
    assert heights.max() < 0.1


def test_holds_and_touches_come_alive_in_the_scene_graph(errand_with):
    errand, onlooker = errand_with(tin=(0, -0.4), book=(0.15, -0.4)), Onlooker(1)
    onlooker.begin(0, errand)

    def linked(relation):
        """The kind of each node that the agent has that edge to, and how far left it is."""
        graph = SceneGraph.of(onlooker.look([errand], sense([errand]).depth))
        nodes = graph.edges[0, 0, :, RELATIONS.index(relation)].nonzero()[:, 0]
        return [(NODE_KINDS[graph.kinds[0, node]], round(float(graph.positions[0, node, 1]), 1)) for node in nodes]

    assert linked("holds") == linked("touches") == []
    do(errand, TO_THE_TIN + "P")
    assert linked("holds") == linked("touches") == [("object", 0)]
    do(errand, "v")
    assert linked("touches") == [("object", 0), ("table", 0)]
    do(errand, "rr")
    assert linked("holds") == [("object", -0.1)]
    assert linked("touches") == [("object", -0.1), ("object", -0.2)]


def test_the_tree_gives_just_the_triangles_that_a_full_search_does(house):
    scene, rng = house.scene, np.random.default_rng(0)
    triangles = scene.triangles()
    for middles in triangles[rng.integers(len(triangles), size=(20, 2)), 0].astype(float):
        boxes = np.stack([middles - 0.3, middles + 0.3], 1)
        meets = (triangles.min(1)[:, None] <= boxes[:, 1]) & (triangles.max(1)[:, None] >= boxes[:, 0])
        slots, corners = triangles_in(scene.nodes, scene.leaves, boxes)
        assert (corners[slots.argsort()] == triangles[meets.all(2).any(1)]).all()


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"task": None}, "is for imagegoal"),
        ({"version": 2}, "upgrade tsgm"),
        ({"items": []}, "items must be a list"),
        ({"items": [{"kind": "anvil", "position": [0, 0.8, 0]}]}, "not 'anvil'"),
        ({"items": [{"kind": "tin", "position": [0, 0.8]}]}, "tin's position"),
        ({"items": [{"kind": "tin", "position": [0, 0.8, 0], "yaw": "left"}]}, "radians"),
        ({"items": [{"kind": "tin", "position": [0, 0.8, 0]}] * 2}, "more than one tin"),
        ({"items": [{"kind": "tin", "position": [0, 0.7, -0.4]}]}, "inside something"),
    ],
)
def test_a_faulty_episode_is_refused_with_its_cause(errand_with, room, details, message):
    episode = errand_with(tin=(0, -0.4)).episode
    with pytest.raises(TsgmError, match=message):
        Errand(room, replace(episode, details=episode.details | details), Rules())
