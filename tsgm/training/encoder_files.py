"""Where the encoders that a command starts from are."""

from pathlib import Path

from tsgm.policy.shipped import SHIPPED, agent_file

ENCODERS_FILE = "encoders.safetensors"


def encoders_file(name: str) -> Path:
    """Of a shipped agent's name, the folder of any run, or the file itself."""
    own = Path(name) / ENCODERS_FILE
    return own if name not in SHIPPED and own.is_file() else agent_file(name)
