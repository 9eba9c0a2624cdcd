import shutil
import subprocess
import sys

import pytest
import torch
from torch import nn

from tsgm.core.files import PACKAGE
from tsgm.perception import exported
from tsgm.perception.exported import Exported


class Scaled(nn.Module):
    """`factor` stands for a constant in the source, which the weights do not show."""

    def __init__(self, factor):
        super().__init__()
        self.factor, self.weight = factor, nn.Parameter(torch.ones(1))

    def forward(self, batch):
        return (self.factor * self.weight * batch,)


def factor_in_use(factor, size=2, free=()):
    batch = torch.ones(1, size)
    return float(Exported(Scaled(factor), [batch], None, free)(batch)[0].mean())


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    shutil.copytree(PACKAGE, tmp_path / "tsgm", ignore=shutil.ignore_patterns("__pycache__", "weights"))
    monkeypatch.setattr(exported, "PACKAGE", tmp_path / "tsgm")
    monkeypatch.setenv("TSGM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "tsgm"


def test_an_export_is_kept_until_its_source_or_library_changes(package, monkeypatch):
    assert (factor_in_use(2), factor_in_use(3)) == (2, 2)
    for factor, name in enumerate(("perception/trunk.py", "core/categories.py"), 3):
        (package / name).write_text((package / name).read_text() + "# changed\n")
        assert factor_in_use(factor) == factor
    monkeypatch.setattr(exported, "LIBRARIES", ("numpy",))
    assert factor_in_use(5) == 5


def test_only_a_fixed_size_needs_an_export_of_its_own():
    assert (factor_in_use(2, size=2), factor_in_use(3, size=5)) == (2, 3)
    assert (factor_in_use(4, size=2, free=[(1,)]), factor_in_use(5, size=5, free=[(1,)])) == (4, 4)


def test_telemetry_is_off_before_onnx_runtime_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    code = "import os, sys, tsgm.agent; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "False"]
