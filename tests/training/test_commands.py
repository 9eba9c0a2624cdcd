import json
from statistics import fmean

import pytest

from tsgm import Agent
from tsgm.core.checkpoint import weights_hash
from tsgm.perception.encoders import Encoders
from tsgm.training.config import load_train_config
from tsgm.training.pretraining import PretrainConfig, load_pretrain_config
from tsgm.training.train import train

TINY = [
    "houses=1",
    "environments=2",
    "imitation.rollout=2",
    "demonstrations.share=0",
    "imitation.share=1",
    "ppo.share=0",
]
TINY_PRETRAINING = [
    *("imagenet=false", "houses=1", "houses_per_batch=1", "pairs_per_house=4", "clusters=[2]", "cluster_every=1"),
    *("validation_houses=1", "validation_pairs=4"),
]


def log_of(out):
    return [json.loads(line) for line in (out / "progress.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("preset", "place_size", "head"), [("compact", 128, "direction"), ("paper", 512, "action")])
def test_pretrain_then_train_then_evaluate(tsgm, tmp_path, house, preset, place_size, head):
    printed = tsgm("pretrain", "--out", tmp_path / "first", "--frames", 12, f"preset={preset}", *TINY_PRETRAINING)
    path = tmp_path / "first" / "encoders.safetensors"
    encoders, scores = Encoders.load(path), json.loads((tmp_path / "first" / "metrics.json").read_text())
    assert {"loss/place", "loss/prototype", "loss/object", "loss/category", "loss/box"} < set(log_of(path.parent)[-1])
    assert all(name in printed.out for name in ("place_recall_at_1", "object_retrieval_at_1", "detector_ap50"))
    assert (encoders.config.place_size, encoders.config.place_threshold) == (place_size, scores["place_threshold"])

    out = tmp_path / "second"
    printed = tsgm(
        "train", "imagegoal", "--out", out, "--frames", 8, f"preset={preset}", f"encoders={path.parent}", *TINY
    )
    assert f"Using the encoders in {path}" in printed.err
    assert [(line["frames"], f"loss/{head}" in line) for line in log_of(out)] == [(4, True), (8, True)]
    assert weights_hash(Agent.load(out).navigator.encoders) == weights_hash(encoders)
    assert any((out / "tensorboard").iterdir())

    episodes, scenes = tmp_path / "episodes.json", house.path.parent
    tsgm("episodes", "generate", "--task", "imagegoal", "--scenes", scenes, "--count", 2, "--out", episodes)
    tsgm("evaluate", "--episodes", episodes, "--scenes", scenes, "--agent", out, "--out", tmp_path, "max_steps=3")
    assert json.loads((tmp_path / "metrics.json").read_text())["episodes"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["imagegoal", "enviroments=2"], "did you mean 'environments'"),
        (["imagegoal", "--frames", 0], "frames must be more than 0"),
        (["imagegoal", "encoders=missing.safetensors"], "missing.safetensors is not a file"),
        (["imagegoal", "protocol.rig.height=128"], "encoders were trained for"),
        (["imagegoal", "houses=1"], "holds other files"),
        (["imagegoal", "imitation.share=0", "ppo.share=0"], "every stage has a share of 0"),
        (["imagegoal", "ppo.rollout=1"], "ppo: rollout must be 2 or more"),
        (["imagegoal", "--workers", 0], "--workers must be 1 or more"),
        (["imagegoal", "--from", "missing"], "missing is not a file"),
        (["imagegoal", "--from", "shipped", "encoders=other"], "leave out encoders"),
        (["imagegoal", "--from", "shipped", "agent.memory=false"], "leave out the agent settings"),
        (["pointgoal"], "use imagegoal"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tsgm, tmp_path, arguments, message):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        tsgm("train", "--workers", 1, *arguments, "--out", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_run_that_failed_at_its_start_takes_the_cure(tsgm, tmp_path):
    with pytest.raises(SystemExit, match=r"simulator\.scale"):
        tsgm("train", "imagegoal", "--out", tmp_path, "--frames", 4, "simulator.scale=1000", *TINY)
    tsgm("train", "imagegoal", "--out", tmp_path, "--frames", 4, *TINY)
    tsgm("train", "imagegoal", "--out", tmp_path, "--frames", 8, "simulator.memory_budget=1", *TINY)
    assert [line["frames"] for line in log_of(tmp_path)] == [4, 8]
    with pytest.raises(SystemExit, match=r"give the agent\.safetensors beside it"):
        tsgm("evaluate", "--out", tmp_path, "--agent", tmp_path / "checkpoint.safetensors")


@pytest.mark.parametrize("setting", ["encoders.trunk=resnet1", "encoders.channels=-1"])
def test_a_bad_encoder_setting_is_named(tsgm, tmp_path, setting):
    with pytest.raises(SystemExit, match=setting.split("=")[0].replace(".", ": ")):
        tsgm("pretrain", "--out", tmp_path, setting)


def test_training_learns_and_takes_a_researchers_own_loss(tmp_path):
    def caution(step):
        return {"caution": 0.01 * step.predictions["stop"].sigmoid().mean()}

    settings = [*TINY, "environments=8", "frames=1600", "validation.episodes=0"]
    train(load_train_config(None, settings), tmp_path, losses=[caution])
    log = log_of(tmp_path)
    for name in ("loss/direction", "loss/match", "loss/caution"):
        assert fmean(line[name] for line in log[-20:]) < 0.9 * fmean(line[name] for line in log[:5])


def test_the_compact_recipe_changes_only_the_optimiser():
    recipe = load_pretrain_config(None, [])
    assert recipe == PretrainConfig(optimiser=recipe.optimiser)


def test_encoders_made_for_a_coco_detector_keep_overlapping_boxes():
    assert load_pretrain_config(None, ["encoders.detector.name=detr"]).encoders.selection.overlap == 0.35
