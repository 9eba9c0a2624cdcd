"""The examples of docs/extending.md, as they stand there, at a tiny size."""

import json
import re
from pathlib import Path

from tsgm.core.checkpoint import read_tensors
from tsgm.training.study import Study

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_examples_run(tiny, house, tmp_path, monkeypatch, log_of):
    monkeypatch.chdir(tmp_path)
    code = "".join(blocks("python"))
    smaller = {
        '["frames=20000"]': [*tiny, "frames=16", "ppo.critic_warm_up=0", "validation.episodes=0"],
        '["data.split=validation"]': [f"data.scenes={house.path.parent}", "max_steps=2"],
    }
    for settings, ours in smaller.items():
        assert settings in code
        code = code.replace(settings, repr(ours))
    exec(code.replace("limit=9", "limit=2, videos=0"), {"__name__": __name__})

    for name, agent in (("forward", "Forward"), ("deeper-scores", "tsgm")):
        assert json.loads(Path("runs", name, "metrics.json").read_text())["settings"]["agent"] == agent
    assert "policy.refine.1.weight" in read_tensors(Path("runs/deeper/ppo.safetensors"), "agent")[0]
    assert log_of(Path("runs/cautious"))[0]["loss/caution"] > 0
    assert all(line["loss/distance"] > 0 for line in log_of(Path("runs/distance")))


def test_the_study_is_read(tmp_path):
    (path := tmp_path / "study.yaml").write_text(*blocks("yaml"))
    assert Study.read(path).runs_of("with SGC") == {"with-sgc": ["frames=100000", "auxiliary=[sgc]"]}
