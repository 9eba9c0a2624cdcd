"""The folder that a run writes to."""

from pathlib import Path

from tsgm.core.errors import require

ACTIONS_FILE, MEMORY_FILE, REPORT_FILE = "actions.jsonl", "memory.safetensors", "report.html"


def require_room_for_a_map(out: Path | None, given: Path | None, replaces_replays: bool = False) -> None:
    """A map is written over only by a run that began from it. One that a replay left can be made again."""
    if not (out and (saved := out / MEMORY_FILE).exists()):
        return
    report = out / REPORT_FILE
    is_a_replays = report.exists() and report.stat().st_mtime_ns >= saved.stat().st_mtime_ns
    require(
        (given and given.exists() and given.samefile(saved)) or (replaces_replays and is_a_replays),
        f"{saved} is the map of an earlier run: give it as --map to add to it, or give a new --out",
    )
