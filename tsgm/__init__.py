"""Navigation to a goal photo or a named object with topological semantic graph memory."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that the agent loads no simulator and `tsgm --help` loads neither.
_HOMES = {
    "Action": "tsgm.core.actions",
    "Agent": "tsgm.agent",
    "Front": "tsgm.core.observations",
    "Gait": "tsgm.core.actions",
    "ImageGoal": "tsgm.core.observations",
    "Laser": "tsgm.core.observations",
    "Memory": "tsgm.memory.stored",
    "ObjectGoal": "tsgm.core.observations",
    "Observation": "tsgm.core.observations",
    "Odometry": "tsgm.core.observations",
    "Rig": "tsgm.core.rig",
    "Simulator": "tsgm.sim.simulator",
    "TsgmError": "tsgm.core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tsgm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
