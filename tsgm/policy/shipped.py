"""Where agents' files are. Commands ask before they have loaded torch."""

import json
from os import PathLike
from pathlib import Path

from safetensors import SafetensorError, safe_open

from tsgm.core.files import PACKAGE

SHIPPED = {name: PACKAGE / "weights" / f"{name}.safetensors" for name in ("imagegoal", "objectgoal", "rsvg")}
"""The default agent of each task goes by the task's name."""
AGENT_FILE = "agent.safetensors"


def agent_file(name: str | PathLike[str]) -> Path:
    """Of a shipped agent's name, a run's folder or the file itself. A folder with such a name is `./NAME`."""
    if isinstance(name, str) and name in SHIPPED:
        return SHIPPED[name]
    return Path(name) / AGENT_FILE if Path(name).is_dir() else Path(name)


def task_of_agent(name: str | PathLike[str]) -> str | None:
    """None for what is no agent's file, which loading it will explain."""
    try:
        with safe_open(agent_file(name), "numpy") as file:
            header = json.loads(file.metadata()["tsgm"])
        return header.get("task") or ("objectgoal" if header["agent"].get("categories") else "imagegoal")
    except (OSError, SafetensorError, KeyError, TypeError, AttributeError, ValueError):
        return None
