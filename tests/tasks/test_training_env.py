from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from tsgm import Action
from tsgm.core.errors import TsgmError
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Body, Rig
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.env import EnvConfig, TrainingEnv
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.teacher import BINS
from tsgm.tasks.variation import Lens, Lenses, repainting

CPU = torch.device("cpu")
EXACT = Protocol(motion=Motion(noise=0))
PLAIN = EnvConfig(vary=False, without_depth=0, without_goal_depth=0)


def env_in(path, size, config=PLAIN, protocol=EXACT):
    scenes = ScenePool([path], SimulatorConfig(), Body(), protocol.rig)
    return TrainingEnv(scenes, protocol, size, np.random.default_rng(0), config, CPU)


def test_a_closed_loop_earns_nothing(hall):
    env = env_in(hall.path, 8)
    loop = ([Action.FORWARD] * 2 + [Action.LEFT] * 18) * 2
    rewards = torch.stack([env.step(torch.full((8,), action)).rewards for action in loop])
    is_closed = env.walks.records["collisions"] == 0
    assert is_closed.any() and rewards[0].abs().max() > 0.02
    np.testing.assert_allclose(rewards.sum(0)[is_closed], -0.001 * len(loop), atol=1e-3)


def test_the_teacher_finds_the_goal_and_is_paid_for_it(house):
    env, paid = env_in(house.path, 4, replace(PLAIN, per_metre=0, slack=0, for_success=1, for_spl=10)), []
    while len(paid) < 6:
        labels = env.observe()[1]
        turn = (labels.exploring_way.argmax(1) + BINS // 2) % BINS - BINS // 2
        outcome = env.step(torch.where(turn.abs() <= 2, 1, torch.where(turn > 0, 2, 3)) * (labels.distance > 0.9))
        paid += [(outcome.rewards[row].item(), measures) for row, measures in outcome.ended.items()]
    for reward, measures in paid:
        assert measures.success == 1 and reward == pytest.approx(1 + 10 * measures.spl)


def test_an_episode_that_ends_is_replaced_and_its_labels_stay_apart(house):
    env = env_in(house.path, 2, protocol=Protocol(max_steps=2))
    observation, labels = env.observe()
    kept = labels.map(torch.clone)
    first = env.step(torch.tensor([Action.LEFT, Action.STOP]))
    assert list(first.ended) == [1] and first.ended[1].success == 0
    assert env.walks.records["steps"].tolist() == [1, 0]
    second = env.step(torch.tensor([Action.LEFT, Action.LEFT]))
    assert (first.stopped.tolist(), first.timed_out.tolist()) == ([False, True], [False, False])
    assert (second.stopped.tolist(), second.timed_out.tolist()) == ([False, False], [True, False])
    env.observe()
    labels.map(torch.testing.assert_close, kept)
    assert [name for name, value in vars(observation).items() if value is not None] == ["rgb", "depth"]
    assert (labels.goal_position.abs() <= labels.distance + 1e-4).all()
    assert labels.exploring_way.sum(1).tolist() == pytest.approx([1, 1])


def test_without_variation_the_agent_sees_what_the_simulator_renders(house):
    env = env_in(house.path, 3)
    env.step(torch.tensor([Action.FORWARD, Action.STOP, Action.LEFT]))
    (view, labels), walks = env.observe(), env.walks.records
    for prefix, shown, true in (("", view, labels.depth), ("goal_", env.goals(torch.arange(3)), labels.goal_depth)):
        expected = house.render(walks[f"{prefix}position"].numpy(), quaternion_from_yaw(walks[f"{prefix}yaw"].numpy()))
        assert np.array_equal(shown.rgb, expected.rgb)
        assert np.array_equal(shown.depth, expected.depth) and np.array_equal(true, expected.depth)


def test_episodes_are_drawn_in_the_shares_asked_for(hall):
    config = EnvConfig(difficulties=("easy", "hard", "hard", "hard"), without_depth=0.2, without_goal_depth=0.3)
    rig = Rig(yaws=(0, 90, 180, 270), hfov=90, width=32, height=32)
    env = env_in(hall.path, 400, config, replace(EXACT, rig=rig))
    (view, labels), goals = env.observe(), env.goals(torch.arange(400))
    blind, blind_goal = (one.depth.amax((1, 2)) == 0 for one in (view, goals))
    shares = [one.float().mean().item() for one in (labels.distance <= 3, labels.distance >= 5, blind, blind_goal)]
    assert shares == pytest.approx([0.25, 0.75, 0.2, 0.5], abs=0.06)
    assert blind_goal[blind].all() and labels.depth.amax((1, 2)).all() and labels.goal_depth.amax((1, 2)).all()
    assert 0.09 < (env.walks.records["forward_step"] / 0.25 - 1).abs().max() <= 0.1


def test_a_scene_too_small_for_any_episode_is_named(write_floors, tmp_path, capsys):
    with pytest.raises(TsgmError, match="every scene was found unusable"):
        env_in(write_floors(tmp_path / "cupboard.glb", (0, 0, 1.5, 1.5, 0)), 1, EnvConfig())
    assert "cupboard.glb" in capsys.readouterr().err


def test_a_small_scene_gives_its_hardest_episodes(write_floors, tmp_path):
    env = env_in(write_floors(tmp_path / "room.glb", (0, 0, 3.5, 3.5, 0)), 4, EnvConfig(difficulties=("hard",)))
    assert all(3 <= distance <= 5 for distance in env.walks.records["shortest_distance"])


def test_each_lens_repaints_and_damages_only_its_own_view():
    rng, rows = np.random.default_rng(0), torch.tensor([2, 0, 1])
    colours, lenses = repainting(rng), Lenses(3, CPU)
    lenses.put(rows, [Lens(colours), Lens(depth_noise=0.01), Lens(holes=1)])
    rgb, depth = (
        torch.from_numpy(rng.integers(256, size=(3, 64, 252, 3), dtype=np.uint8)),
        torch.full((3, 64, 252), 2.0),
    )
    shown, again = (lenses.apply(rows, rgb, depth, rng) for _ in range(2))
    np.testing.assert_allclose(shown.rgb[0], cv2.transform(rgb[0].numpy(), colours).astype(int), atol=1)
    assert torch.equal(shown.rgb[1:], rgb[1:]) and torch.equal(shown.depth[0], depth[0])
    assert (shown.depth[1].mean().item(), shown.depth[1].std().item()) == pytest.approx((2, 0.02), rel=0.02)
    hole = shown.depth[2] == 0
    assert 0 < hole.sum() == hole.any(0).sum() * hole.any(1).sum() < 400
    assert not torch.equal(shown.depth[1], again.depth[1]) and not torch.equal(shown.depth[2], again.depth[2])
