"""A study trains several agents alike, its arms, and puts each to the same tests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tsgm.core.config import read_settings, updated
from tsgm.core.errors import TsgmError, require, require_positive
from tsgm.core.task_names import TaskName
from tsgm.training.config import load_train_config

FOR_TRAINING = "train."
"""The start of an override that is for every arm's training. The others are for every test."""


@dataclass(frozen=True)
class Arm:
    settings: tuple[str, ...] = ()
    """Of `tsgm train`."""
    seeds: int = 1
    """How many agents are trained."""

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass(frozen=True)
class Trial:
    """One of a study's tests."""

    settings: tuple[str, ...] = ()
    """Of `tsgm evaluate`."""
    arms: tuple[str, ...] = ()
    """Those that take it; none for all."""
    limit: int | None = None
    """How many of the first episodes."""

    def __post_init__(self) -> None:
        require_positive(self)


@dataclass(frozen=True)
class _Shared:
    task: TaskName = "imagegoal"
    training: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    task: TaskName
    training: tuple[str, ...]
    """The settings that all arms share."""
    arms: dict[str, Arm]
    tests: dict[str, Trial]

    def __post_init__(self) -> None:
        for names in (self.arms, self.tests):
            require(len({"", *map(folder_name, names)}) > len(names), f"{list(names)} must differ in letters or digits")
        for test in self.tests.values():
            self.require_arms(test.arms)

    @classmethod
    def read(cls, path: Path) -> "Study":
        values = read_settings(path)
        try:
            arms, tests = (_named(values.pop(key, None), blank, key) for key, blank in _GROUPS.items())
            return cls(**vars(updated(_Shared(), values)), arms=arms, tests=tests)
        except TsgmError as error:
            raise TsgmError(f"in {path}: {error}") from error

    def changed(self, overrides: Sequence[str], limit: int | None = None) -> "Study":
        training, testing = split_training(overrides)
        tests = {
            name: replace(test, settings=(*testing, *test.settings), limit=test.limit if limit is None else limit)
            for name, test in self.tests.items()
        }
        return replace(self, training=(*self.training, *training), tests=tests)

    def require_arms(self, names: Sequence[str]) -> None:
        for name in names:
            require(name in self.arms, f"there is no arm '{name}': choose among {', '.join(self.arms)}")

    def runs_of(self, arm: str) -> dict[str, list[str]]:
        """The folder's name and the training settings of each of its seeds."""
        own, name = [*self.training, *self.arms[arm].settings], folder_name(arm)
        first = load_train_config(None, own, self.task).seed
        return {name: own} | {f"{name}.{one}": [*own, f"seed={first + one}"] for one in range(1, self.arms[arm].seeds)}

    def tests_of(self, arm: str) -> dict[str, Trial]:
        return {name: test for name, test in self.tests.items() if not test.arms or arm in test.arms}


_GROUPS: dict[str, Arm | Trial] = {"arms": Arm(), "tests": Trial()}


def split_training(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those for training, without their mark, and the others."""
    training = [one.removeprefix(FOR_TRAINING) for one in overrides if one.startswith(FOR_TRAINING)]
    return training, [one for one in overrides if not one.startswith(FOR_TRAINING)]


def folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-").casefold()


def _named(group: object, blank: Arm | Trial, key: str) -> dict:
    if not (isinstance(group, dict) and group):
        raise TsgmError(f"{key} must hold lines such as 'name: {{settings: [key=value]}}'")
    return {str(name): updated(blank, values or {}, f"{key}.{name}.") for name, values in group.items()}
