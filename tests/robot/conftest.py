import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def sphere():
    """sphere(sim, position, yaw, columns) gives an equirectangular picture and its ranges."""
    return runpy.run_path(str(Path(__file__).with_name("simulated_camera.py")))["sphere"]
