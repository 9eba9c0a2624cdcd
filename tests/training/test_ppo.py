from dataclasses import dataclass, replace

import pytest
import torch
from torch import Tensor, nn

from tsgm.core.actions import Action
from tsgm.core.batch import Batch
from tsgm.core.checkpoint import read_tensors, section
from tsgm.policy.interface import Digest, PolicyOutput
from tsgm.training.ppo import clipped_policy_loss, clipped_value_loss
from tsgm.training.returns import advantages_of
from tsgm.training.train import lone_stage, train

PPO_ALONE = ["demonstrations.share=0", "imitation.share=0"]


def estimated(stopped, timed_out):
    values, rewards = torch.tensor([[1.0], [2], [4], [8], [16]]), torch.tensor([[1.0], [0], [2], [1], [5]])
    flags = [torch.tensor(flags).bool()[:, None] for flags in (stopped, timed_out)]
    advantages, is_known = advantages_of(values, rewards, *flags, discount=0.5, trace_decay=0.5)
    return advantages[:, 0].tolist(), is_known[:, 0].tolist()


def test_advantages_within_an_episode():
    # The TD errors are 1, 0, 2 and 1, and each step takes a quarter of the next one's advantage.
    assert estimated([0] * 5, [0] * 5) == ([1 + 2.25 / 16, 2.25 / 4, 2.25, 1, 0], [True] * 4 + [False])


def test_nothing_follows_a_stop():
    assert estimated([0, 1, 0, 0, 1], [0] * 5) == ([1 - 2 / 4, -2, 2.25, 1, 0], [True] * 4 + [False])


def test_a_time_out_is_bootstrapped_from_its_own_episode():
    # Step 1 takes the value 4 of the step that timed out, and nothing of the next episode's 8.
    assert estimated([0] * 5, [0, 0, 1, 0, 0]) == ([1, 0, 0, 1, 0], [True, True, False, True, False])


def test_clipping_takes_away_only_the_gain():
    ratios, advantages = torch.tensor([1.5, 0.5, 1.5, 0.5, 1.1]), torch.tensor([2.0, 2, -2, -2, 2])
    assert clipped_policy_loss(ratios, advantages, 0.2).tolist() == pytest.approx([-2.4, -1, 3, 1.6, -2.2])
    losses = clipped_value_loss(torch.tensor([0.1, 1, -1]), torch.zeros(3), torch.ones(3), 0.2)
    assert losses.tolist() == pytest.approx([0.405, 0.32, 2])


@pytest.mark.parametrize("preset", ["compact", "paper"])
def test_the_first_epoch_replays_the_rollout_exactly(configured, preset):
    stage = lone_stage(configured(f"preset={preset}", "protocol.max_steps=3"), "ppo")
    stage.update(0.5)
    rollout = stage.collect(6)
    assert rollout.episodes.max() >= 3 and rollout.hidden.any()
    for column in (0, 1):
        with torch.no_grad():
            predictions = rollout.replay(stage.policy, torch.tensor([column]))
        old = rollout.experience.map(lambda tensor, column=column: tensor[:, column])
        now = predictions["choice"].log_softmax(1).gather(1, old.choices[:, None])[:, 0]
        torch.testing.assert_close((now - old.log_probabilities).exp(), torch.ones(6), atol=1e-4, rtol=0)
        torch.testing.assert_close(predictions["value"], old.values, atol=1e-4, rtol=0)
    digest_bytes = rollout.memory - replace(rollout, digests=rollout.digests.select([])).memory
    assert digest_bytes / rollout.episodes.numel() < 100_000


@pytest.mark.parametrize("preset", ["compact", "paper"])
def test_a_closed_loop_earns_no_reward(configured, preset):
    settings = f"preset={preset}", "environments=4", "ppo.env.vary=false", "protocol.motion.noise=0"
    config = configured(*settings, "protocol.motion.turn_angle=12")
    env = lone_stage(config, "ppo").fleet.env
    before = env.observe()[1].distance
    actions = [Action.FORWARD, *[Action.LEFT] * 15] * 2
    rewards = torch.stack([env.step(torch.full((4,), action)).rewards for action in actions])
    is_back = (env.observe()[1].distance - before).abs() < 1e-3
    assert rewards[:, is_back].max() > 0.02
    assert rewards.sum(0)[is_back].tolist() == pytest.approx([-32 * config.ppo.env.slack] * is_back.sum(), abs=3e-4)


@dataclass
class Nothing(Batch):
    hidden: Tensor


class Habit(nn.Module):
    """It sees nothing, and learns only how often to take each action."""

    def __init__(self):
        super().__init__()
        self.logits, self.critic = nn.Parameter(torch.zeros(4)), nn.Parameter(torch.zeros(()))
        self.dropout = nn.Dropout()

    def encode_goal(self, goal):
        return goal.place

    def initial_state(self, goal):
        return Nothing(goal.place)

    def forward(self, inputs, goal_code, state):
        digest = Digest(inputs.previous_action == Action.STOP, inputs.previous_action)
        predictions, _ = self.decide(digest, goal_code, state.hidden)
        return PolicyOutput(predictions["choice"].argmax(1), predictions, digest), state

    def decide(self, digest, goal_code, hidden):
        count = len(goal_code)
        return {"choice": self.dropout(self.logits.expand(count, 4)), "value": self.critic.expand(count)}, hidden

    def carry_out(self, choice, digest):
        return choice


@pytest.fixture
def costly(configured):
    """Each step costs so much that it is best to stop at once."""
    settings = "environments=4", "ppo.rollout=8", "ppo.env.slack=1", "ppo.optimiser.learning_rate=0.1", "frames=192"
    return lambda *more: configured(*PPO_ALONE, *settings, "ppo.minibatches=1", "validation.episodes=0", *more)


def test_ppo_learns_what_pays_once_the_critic_is_warm(costly, tmp_path, log_of):
    policy = Habit()
    train(costly("ppo.anchor_weight=0", "ppo.critic_warm_up=0.3"), tmp_path, policy)
    assert policy.logits[Action.STOP] > 0.2 > 0 > policy.logits[1:].mean() and policy.critic < -1
    assert ["loss/policy" in line for line in log_of(tmp_path)] == [False] * 2 + [True] * 5
    assert log_of(tmp_path)[2]["ppo/entropy"] == pytest.approx(1.38629)
    assert all(line["ppo/divergence"] == 0 for line in log_of(tmp_path))


def test_a_stage_shorter_than_a_rollout_still_trains_the_policy(costly, tmp_path, log_of):
    train(costly("frames=32"), tmp_path, Habit())
    assert [(line["frames"], "loss/policy" in line) for line in log_of(tmp_path)] == [(8, False), (32, True)]


def test_the_anchor_stays_the_first_policy_on_resuming(costly, tmp_path, log_of):
    train(costly("frames=32", "ppo.critic_warm_up=0"), tmp_path, Habit())
    train(costly("frames=64", "ppo.critic_warm_up=0"), tmp_path, Habit())
    tensors = read_tensors(tmp_path / "checkpoint.safetensors", "run")[0]
    assert not section(tensors, "kept")["logits"].any() and tensors["network.policy.logits"].all()
    assert [line["loss/anchor"] > 0 for line in log_of(tmp_path)] == [False, True]


def test_a_policy_that_cannot_replay_only_imitates(configured, tmp_path, log_of, capsys):
    class Forgetful(Habit):
        carry_out = None

    train(configured("frames=8"), tmp_path, Forgetful())
    assert "Forgetful is not Replayable" in capsys.readouterr().err
    assert not any("ppo/entropy" in line for line in log_of(tmp_path))
    with pytest.raises(ValueError, match=r"raise imitation\.share"):
        train(configured(*PPO_ALONE), tmp_path / "other", Forgetful())
