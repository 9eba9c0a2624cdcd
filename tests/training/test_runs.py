import json
import os
import resource
import shutil
import signal

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tsgm import Agent, TsgmError
from tsgm.core.checkpoint import read_tensors, weights_hash
from tsgm.houses import split_houses
from tsgm.training.auxiliary import AUXILIARIES
from tsgm.training.train import train
from tsgm.training.validation import merit


def at_call(number, act):
    """A loss that does something at its `number`-th step."""
    calls = iter(range(1, 10**6))
    return lambda step: (act(step) or {}) if next(calls) == number else {}


def checkpoint_of(out):
    return read_tensors(out / "checkpoint.safetensors", "run")


def stages_in(log):
    return [(line["frames"], "ppo" if "ppo/entropy" in line else "imitation") for line in log]


def hash_of(path):
    return weights_hash(Agent.load(path).navigator)


def test_the_result_is_the_best_stage_and_more_frames_stretch_the_stages(tsgm, tiny, tmp_path, log_of):
    def run(frames, *more):
        tsgm("train", "imagegoal", "--out", tmp_path, "--frames", frames, *tiny, "imitation.share=0.4", *more)
        validation = json.loads((tmp_path / "validation.json").read_text())
        return validation["best"], validation["scores"]

    best, scores = run(8, "validation.max_steps=12")
    assert [(score["stage"], score["frames"], score["episodes"]) for score in scores] == [
        ("imitation", 4, 3),
        ("ppo", 8, 3),
    ]
    assert best == max(reversed(scores), key=merit)
    assert hash_of(tmp_path) == hash_of(tmp_path / f"{best['stage']}.safetensors")
    assert not any(name.startswith("house_100000000") for name in Agent.load(tmp_path).navigator.known_scenes)
    assert run(8, "validation.max_steps=12") == (best, scores)

    # Validation changes its size, so the best so far is scored again before it is compared.
    _, scores = run(24)
    assert [(score["frames"], score["max_steps"]) for score in scores[2:]] == [(best["frames"], 1), (12, 1), (24, 1)]
    stages = ["imitation", "ppo", "imitation", "ppo", "ppo", "ppo"]
    assert stages_in(log_of(tmp_path)) == list(zip(range(4, 28, 4), stages, strict=True))


def test_a_resumed_run_forgets_what_came_after_its_checkpoint(configured, tmp_path, log_of):
    def crash(step):
        raise MemoryError

    config = configured("frames=16", "ppo.share=0", "checkpoint_every=8")
    with pytest.raises(MemoryError):
        train(config, tmp_path, losses=[lambda step: {"lost": 0 * step.predictions["stop"].sum()}, at_call(7, crash)])
    with (tmp_path / "progress.jsonl").open("a") as log:
        log.write('{"frames": 1')
    (leftover := tmp_path / f".{32 * 'a'}.checkpoint.safetensors").write_text("half")
    train(config, tmp_path)
    assert [(line["frames"], "loss/lost" in line) for line in log_of(tmp_path)] == [
        (4, True),
        (8, True),
        (12, False),
        (16, False),
    ]
    assert checkpoint_of(tmp_path)[0]["optimiser.policy.critic.0.bias/step"] == 4 and not leftover.exists()
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [point.step for point in curves.Scalars("loss/direction")] == [4, 8, 12, 16]


def test_only_stages_that_have_not_begun_may_change(configured, tmp_path, log_of):
    train(configured("frames=4", "ppo.share=0"), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for setting in ("seed=1", "imitation.optimiser.learning_rate=1", "start=shipped"):
        with pytest.raises(TsgmError, match=rf"different run \(it differs in {setting.split('=')[0]}"):
            train(configured("frames=8", setting), tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.*")}

    train(configured("frames=8", "ppo.share=1", "ppo.clip=0.1"), tmp_path)
    assert stages_in(log_of(tmp_path)) == [(4, "imitation"), (8, "ppo")]
    with pytest.raises(TsgmError, match=r"differs in ppo\.clip"):
        train(configured("frames=12", "ppo.share=1"), tmp_path)


def test_a_run_killed_before_its_first_checkpoint_is_not_overwritten(configured, tmp_path, log_of):
    two_steps = [{}, {}]
    with pytest.raises(IndexError):
        train(configured("frames=12"), tmp_path, losses=[lambda _: two_steps.pop()])
    with pytest.raises(TsgmError, match="differs in seed"):
        train(configured("frames=12", "seed=7"), tmp_path)
    assert [line["frames"] for line in log_of(tmp_path)] == [4]


def test_a_finished_run_stays_as_it_was_until_it_is_trained_further(configured, tmp_path, monkeypatch):
    def run(commit, frames):
        monkeypatch.setattr("tsgm.training.run.current_commit", lambda: commit)
        origin = read_tensors(train(configured(f"frames={frames}", "validation.episodes=0"), tmp_path), "agent")[1]
        return origin["provenance"]["commit"], origin["provenance"]["settings"]["frames"]

    assert run("first", 8) == ("first", 8)
    files = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for frames in (8, 4):
        assert run("second", frames) == ("first", 8)
        assert files == {path: path.read_bytes() for path in files}
    assert run("third", 12) == ("third", 12)


def test_two_runs_cannot_share_a_folder(configured, tmp_path):
    def intrude(step):
        with pytest.raises(TsgmError, match="another process is training"):
            train(config, tmp_path)
        tried.append(True)

    config, tried = configured("frames=4"), []
    train(config, tmp_path, losses=[at_call(1, intrude)])
    assert tried


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_run_at_a_new_checkpoint(configured, tmp_path, log_of, number):
    handler = signal.getsignal(number)
    with pytest.raises(SystemExit) as ending:
        train(configured(), tmp_path, losses=[at_call(3, lambda step: os.kill(os.getpid(), number))])
    assert (ending.value.code, checkpoint_of(tmp_path)[1]["frames"], log_of(tmp_path)[-1]["frames"]) == (
        128 + number,
        8,
        8,
    )
    assert signal.getsignal(number) == handler and Agent.load(tmp_path)


def test_a_full_disk_loses_only_what_came_after_the_checkpoint(configured, tmp_path, log_of):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(step):
        resource.setrlimit(
            resource.RLIMIT_FSIZE, ((tmp_path / "checkpoint.safetensors").stat().st_size // 2, limits[1])
        )

    config = configured("frames=12", "ppo.share=0", "checkpoint_every=4")
    try:
        with pytest.raises(TsgmError, match=r"cannot write in .*making room"):
            train(config, tmp_path, losses=[at_call(3, fill)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint_of(tmp_path)[1]["frames"] == 4 and not list(tmp_path.glob(".*.safetensors"))
    train(config, tmp_path)
    assert [line["frames"] for line in log_of(tmp_path)] == [4, 8, 12]


@pytest.mark.parametrize(
    ("poison", "name"),
    [(lambda logits: logits.sum() * torch.nan, "the gradient"), (lambda _: torch.tensor(torch.inf), "loss/poison")],
)
def test_nan_stops_the_run_and_leaves_the_checkpoint(configured, tmp_path, log_of, poison, name):
    loss = at_call(3, lambda step: {"poison": poison(step.predictions["stop"])})
    with pytest.raises(TsgmError, match=f"{name} became NaN"):
        train(configured("checkpoint_every=4"), tmp_path, losses=[loss])
    assert checkpoint_of(tmp_path)[1]["frames"] == log_of(tmp_path)[-1]["frames"] == 4 and Agent.load(tmp_path)


def test_fine_tuning_on_bare_scenes_never_ships_a_worse_agent(tsgm, tiny, tmp_path):
    (scenes := tmp_path / "Ann's scenes: 2").mkdir()
    house = split_houses("train", 1)[0]
    for number in range(5):
        for suffix in (".glb", ".navmesh"):
            shutil.copyfile(house.with_suffix(suffix), scenes / f"mine_{number}{suffix}")
    ruinous = "imitation.optimiser.learning_rate=0.3", "ppo.share=0", "validation.max_steps=40", "validation.episodes=2"
    out = tmp_path / "run"
    printed = tsgm(
        "train", "imagegoal", "--from", "shipped", "--scenes", scenes, "--out", out, "--frames", 8, *tiny, *ruinous
    )
    assert "Keeping mine_4 for validation" in printed.err and "The best in validation was start" in printed.err
    assert hash_of(out) == hash_of(None) != hash_of(out / "imitation.safetensors")
    known = Agent.load(out / "imitation.safetensors").navigator.known_scenes
    assert known == Agent.load().navigator.known_scenes | {f"mine_{number}" for number in range(5)}
    provenance = read_tensors(out / "imitation.safetensors", "agent")[1]["provenance"]
    assert provenance["start"]["frames"] > 1000 and provenance["settings"]["imitation"]["teacher_phase"] == 0


def test_a_loss_that_would_have_no_effect_or_displace_ours_is_refused(configured, tmp_path):
    def stop(step):
        return {"stop": step.predictions["stop"].mean()}

    with pytest.raises(TsgmError, match="apply only in imitation"):
        train(configured("imitation.share=0"), tmp_path, losses=[stop])
    with pytest.raises(TsgmError, match=r"two losses are named .'stop'"):
        train(configured(), tmp_path, losses=[stop])
    for name, stages in (("visible", ()), ("entropy", ("imitation.share=0", "ppo.critic_warm_up=0"))):
        with pytest.raises(TsgmError, match=f"two losses are named .*{name}'"):
            train(configured(*stages), tmp_path, auxiliaries={name: AUXILIARIES["visibility"]})
