import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest

from tsgm import Action, TsgmError
from tsgm.core.categories import CATEGORIES
from tsgm.evaluation.drivers import RuleDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.houses import split_houses
from tsgm.tasks.benchmark import load_benchmark
from tsgm.tasks.cameras import goal_of, present_view
from tsgm.tasks.episode_files import write_episodes
from tsgm.tasks.expert import expert_action
from tsgm.tasks.rewards import Rewards

gymnasium = pytest.importorskip("gymnasium", reason="needs the extra `gymnasium`")
from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402

IMAGE, OBJECT = (f"tsgm.integrations.gymnasium:tsgm/{name}-v0" for name in ("ImageGoal", "ObjectGoal"))
SMALL = {"houses": 1, "count": 6}


def make(name=IMAGE, *overrides, **arguments):
    return gymnasium.make(name, overrides=overrides, **SMALL | arguments).unwrapped


def link(house, stem):
    for suffix in (".glb", ".navmesh"):
        stem.with_suffix(suffix).symlink_to(house.path.with_suffix(suffix))


def follow_expert(env, number):
    env.reset(options={"episode": number})
    steps = []
    while not env.walk.done:
        steps.append(env.step(expert_action(env.walk)))
    return steps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [IMAGE, OBJECT])
def test_the_checker_finds_nothing(name):
    check_env(make(name, render_mode="rgb_array"))


@pytest.mark.parametrize(
    ("name", "depth", "keys"),
    [
        (IMAGE, "all", "rgb depth goal_rgb goal_depth"),
        (IMAGE, "views", "rgb depth goal_rgb"),
        (IMAGE, "none", "rgb goal_rgb"),
        (OBJECT, "all", "rgb depth front_rgb front_depth front_tilt gps compass goal_category"),
        (OBJECT, "none", "rgb front_rgb front_tilt gps compass goal_category"),
    ],
)
def test_only_sensors_and_the_goal_are_shown(name, depth, keys):
    env = make(name, f"depth={depth}")
    env.reset(seed=0)
    seen, *_, info = env.step(Action.FORWARD)
    assert set(seen) == set(keys.split()) and seen in env.observation_space and info == {}


def test_the_object_sensors_follow_the_actions():
    env = make(OBJECT, "motion.noise=0")
    env.reset(seed=0)
    for action in (Action.LOOK_DOWN, Action.LEFT, Action.LEFT):
        seen = env.step(action)[0]
    assert (*seen["front_tilt"], *seen["compass"], *seen["gps"]) == pytest.approx((-30, np.radians(20), 0, 0))
    assert CATEGORIES[seen["goal_category"]] == env.walk.episode.categories[0]
    assert np.array_equal(seen["front_rgb"], present_view(env.walk, all_sensors=True).front.rgb)


def test_the_picture_has_the_view_above_the_goal_whatever_the_caller_did_to_its_own():
    env = make(render_mode="rgb_array")
    for array in env.reset(seed=0)[0].values():
        array[:] = 0
    assert np.array_equal(env.render(), np.vstack([present_view(env.walk).rgb, goal_of(env.walk).rgb]))


@pytest.mark.parametrize(("name", "goals"), [(IMAGE, 1), (OBJECT, 1), (IMAGE, 3)])
def test_a_chosen_episode_scores_as_in_an_evaluation(name, goals):
    env = make(name, f"data.goals={goals}", count=2)
    *earlier, (seen, _, terminated, truncated, info) = follow_expert(env, 1)
    (result,), _ = run_episodes(RuleDriver(expert_action), env.episodes[1:], lambda _: env.walk.sim, env.benchmark)
    assert info["success"] == 1 and info.items() <= asdict(result).items()
    assert (terminated, truncated) == (True, False) and not any(step[2] or step[3] for step in earlier)
    if goals > 1:
        assert np.array_equal(seen["goal_rgb"], goal_of(env.walk).rgb) and len(env.walk.legs) == goals


def test_rewards_add_up_to_the_approach_and_the_prize_less_the_slack():
    steps = follow_expert(make(rewards=Rewards(slack=0.01, per_metre=2, for_success=3, for_spl=5)), 0)
    end = steps[-1][-1]
    approach = end["shortest_distance"] - end["distance_to_goal"]
    assert sum(step[1] for step in steps) == pytest.approx(2 * approach + 3 + 5 * end["spl"] - 0.01 * len(steps))


@pytest.mark.parametrize(
    ("limit", "last", "ending"),
    [
        ("max_steps=2", Action.LEFT, (False, True)),
        ("max_steps=2", Action.STOP, (True, False)),
        ("stall_limit=1", Action.LEFT, (False, True)),
    ],
)
def test_a_stop_terminates_and_a_limit_truncates(limit, last, ending):
    env = make(IMAGE, limit, "motion.noise=0")
    env.reset(seed=0)
    assert env.step(Action.LEFT)[2:] == (False, False, {})
    *_, terminated, truncated, info = env.step(last)
    assert (terminated, truncated) == ending and (info["success"], info["steps"]) == (0, 2)


def test_the_seed_decides_the_episodes_and_the_noise():
    def run(env, seed):
        starts = [env.reset(seed=seed)[1]["episode_number"]] + [env.reset()[1]["episode_number"] for _ in range(5)]
        env.step(Action.LEFT)
        return starts, env.walk.yaw

    env, single = make(), make(count=1)
    assert run(env, 1) == run(make(), 1) == run(env, 1) and run(env, 1)[0] != run(env, 2)[0]
    assert run(single, 1)[1] != run(single, 2)[1]


def test_workers_give_what_one_process_does_through_an_autoreset():
    def run(mode):
        envs = gymnasium.make_vec(IMAGE, 2, mode, **SMALL)
        steps = [envs.reset(seed=0), *(envs.step(np.array(pair)) for pair in [(1, 0), (2, 1), (0, 1)])]
        envs.close()
        return steps

    steps = run("sync")
    assert data_equivalence(steps, run("async"), exact=True)
    assert [step[2].tolist() for step in steps[1:]] == [[False, True], [False, False], [True, False]]


def test_training_leaves_the_held_out_scenes_alone(house, tmp_path):
    for name in "ab":
        link(house, tmp_path / name)
    own = f"data.scenes={tmp_path}", "data.hold_out=2"
    assert {one.scene for one in make(IMAGE, *own).episodes} == {"b.glb"}
    held = make(IMAGE, *own, split="test").episodes
    assert held == load_benchmark(None, own).load().episodes[:6] and {one.scene for one in held} == {"a.glb"}
    assert {one.scene for one in make().episodes} == {split_houses("train", 1)[0].name}


def test_copies_share_their_episodes_until_the_scenes_change(house, tmp_path):
    link(house, tmp_path / "a")
    first, second = (make(IMAGE, f"data.scenes={tmp_path}") for _ in range(2))
    assert first.episodes[0] is second.episodes[0]
    link(house, tmp_path / "b")
    assert {one.scene for one in make(IMAGE, f"data.scenes={tmp_path}").episodes} == {"a.glb", "b.glb"}


def test_a_file_of_episodes_is_used_as_it_is(house, tmp_path):
    episodes, path = make(OBJECT).episodes[:2], tmp_path / "mine.json.gz"
    own = f"data.episodes={path}", f"data.scenes={house.path.parent}"
    write_episodes(episodes, path)
    env = make(OBJECT, *own)
    assert [one.seed for one in env.episodes] == [one.seed for one in episodes]
    assert follow_expert(env, 0)[-1][-1]["success"] == 1
    with pytest.raises(TsgmError, match="are for objectgoal, not imagegoal"):
        make(IMAGE, *own)
    write_episodes([replace(episodes[0], categories=("towel",))], path)
    with pytest.raises(TsgmError, match=r"asks for towel.*data\.categories"):
        make(OBJECT, *own)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": ["max_step=3"]}, "did you mean 'max_steps'"),
        ({"overrides": "max_steps=3"}, "must be a list"),
        ({"overrides": ["robot.laser=180"]}, "has no robot setting"),
        ({"overrides": ["true_detections=true"]}, "has no true_detections setting"),
        ({"overrides": ["data.split=validation"]}, "the argument `split`"),
        ({"split": "val"}, "split must be one of"),
        ({"houses": 0}, "houses must be more than 0"),
        ({"count": 0}, "count must be more than 0"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(TsgmError, match=message):
        gymnasium.make(IMAGE, **SMALL | arguments)


def test_wrong_options_and_actions_are_named():
    env = make()
    for options in ({"episode": 6}, {"episode": -1}, {"epsiode": 0}):
        with pytest.raises(TsgmError, match="a number from 0 to 5"):
            env.reset(options=options)
    env.reset(seed=0)
    with pytest.raises(TsgmError, match="is not an action"):
        env.step(Action.LOOK_UP)


def test_only_the_adapter_registers_and_it_loads_no_torch():
    script = """
import sys, gymnasium, tsgm, tsgm.integrations
assert "tsgm/ImageGoal-v0" not in gymnasium.registry
import tsgm.integrations.gymnasium
assert "tsgm/ImageGoal-v0" in gymnasium.registry and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
