"""Tasks with a robot and an agent of their own. Each is a subpackage of `tsgm.tasks` with a module `commands`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Protocol, cast

from tsgm import tasks
from tsgm.core.task_names import TASK_NAMES

if TYPE_CHECKING:
    from tsgm.reports.summary import Summary
    from tsgm.tasks.episodes import Episode

OWN_TASKS = tuple(one.name for one in iter_modules(tasks.__path__) if one.ispkg)
TASKS = (*TASK_NAMES, *OWN_TASKS)


class Commands(Protocol):
    """`settings` are the `key=value` overrides of the YAML file `config`."""

    def draw(
        self, scenes: Sequence[Path], count: int, seed: int, folder: Path, settings: Sequence[str]
    ) -> "list[Episode]": ...

    def train(self, out: Path, config: Path | None, settings: Sequence[str], workers: int | None) -> Path: ...

    def evaluate(
        self,
        out: Path,
        config: Path | None,
        settings: Sequence[str],
        agent: str | None,
        limit: int | None,
        videos: int,
        workers: int | None,
    ) -> "dict[str, Summary]": ...


def commands_of(task: str | None) -> Commands | None:
    """None for any other task."""
    return cast(Commands, import_module(f"{tasks.__name__}.{task}.commands")) if task in OWN_TASKS else None
