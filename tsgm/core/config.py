"""Fill frozen dataclasses from YAML and `key=value` overrides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic

CHANGEABLE = ("detector.", "selection.")
"""The groups of the encoders' settings that can be changed after pretraining, by any command that loads them."""
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


def load_config[Config](default: Config, path: Path | None = None, overrides: Sequence[str] = ()) -> Config:
    """`default`, changed by the YAML file at `path` and then by overrides such as `rig.height=128`."""
    values = read_settings(path, overrides)
    try:
        return updated(default, values)
    except TsgmError as error:
        raise TsgmError(f"in {_source(path, overrides)}: {error}") from error


def read_settings(path: Path | None, overrides: Sequence[str] = ()) -> Any:
    """Both as one nested dict, which nothing has checked yet."""
    for override in overrides:
        require("=" in override, f"'{override}' is not a setting: write it as key=value")
    source = _source(path, overrides)
    try:
        saved = OmegaConf.load(path) if path else OmegaConf.create()
        require(OmegaConf.is_dict(saved), f"in {source}: it must hold 'key: value' lines, not a list")
        require(saved or not path, f"in {source}: the file is empty")
        return OmegaConf.to_container(OmegaConf.merge(saved, OmegaConf.from_dotlist(list(overrides))))
    except (YAMLError, OmegaConfBaseException, UnicodeDecodeError) as error:
        raise TsgmError(f"cannot read {source} as UTF-8 YAML: {error}") from error


def _source(path: Path | None, overrides: Sequence[str]) -> str:
    return " and ".join(filter(None, [str(path or ""), " ".join(overrides)]))


def is_about_objects(override: str) -> bool:
    return override.startswith(CHANGEABLE)


def split_perception(overrides: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """A command's own overrides, and those that it hands on to `Encoders.configure`."""
    return [one for one in overrides if not is_about_objects(one)], tuple(filter(is_about_objects, overrides))


def save_config(config: Any, path: Path) -> None:
    with atomic(path) as partial:
        OmegaConf.save(asdict(config), partial)


def updated(config: Any, values: Any, prefix: str = "") -> Any:
    """A copy of a dataclass with the nested mapping `values` checked and applied."""
    require(isinstance(values, Mapping), f"{prefix[:-1]} is a group of settings, so it cannot be {values!r}")
    kinds = get_type_hints(type(config))
    changes = {}
    for name, value in values.items():
        if name not in kinds:
            nearest = get_close_matches(f"{prefix}{name}", _keys(config, prefix), n=1, cutoff=0)[0]
            raise TsgmError(f"unknown setting '{prefix}{name}': did you mean '{nearest}'?")
        if is_dataclass(kinds[name]):
            changes[name] = updated(getattr(config, name), value, f"{prefix}{name}.")
        else:
            changes[name] = _convert(value, kinds[name], prefix + name)
    try:
        return replace(config, **changes)
    except TsgmError as error:
        raise TsgmError(f"{prefix[:-1]}: {error}" if prefix else str(error)) from error


def _keys(config: Any, prefix: str) -> list[str]:
    keys = []
    for field in fields(config):
        keys.append(prefix + field.name)
        if is_dataclass(group := getattr(config, field.name)):
            keys += _keys(group, f"{prefix}{field.name}.")
    return keys


def _convert(value: Any, kind: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None and NoneType in arguments else _convert(value, arguments[0], key)
    if origin is Literal:
        require(value in arguments, f"{key} must be one of {', '.join(map(str, arguments))}, not {value!r}")
        return value
    if origin is tuple:
        require(isinstance(value, list | tuple), f"{key} must be a list such as [1, 2], not {value!r}")
        return tuple(_convert(item, arguments[0], key) for item in value)
    if kind in (int, float) and isinstance(value, str):
        raise TsgmError(f"{key} must be {_KIND_NAMES[kind]} with no quotes or unit, not {value!r}")
    is_number = type(value) in (int, float) and math.isfinite(value)
    if is_number and (kind in (float, str) or (kind is int and value == int(value))):
        return kind(value)
    require(kind is not float and type(value) is kind, f"{key} must be {_KIND_NAMES[kind]}, not {value!r}")
    return value
