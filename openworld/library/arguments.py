"""A caller's arguments to settings, and a wrong one to the exception that Python would raise for it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from openworld.configuration import load_config
from openworld.flows.sources.memory import Source, as_paths
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

Settings: TypeAlias = str | os.PathLike[str] | Mapping[str, Mapping[str, object]] | None


def read_settings(config: Settings, map: Mapping[str, str] | None) -> Config:
    """The environment applies as it does to a command. Sections that are given in code override it."""
    if not (config is None or isinstance(config, str | os.PathLike | Mapping)):
        raise TypeError(f"config must be a path or a dictionary of sections, not {type(config).__name__}")
    if map is not None and not (isinstance(map, Mapping) and all(isinstance(v, str) for v in map.values())):
        raise TypeError('map must be a dictionary of fields and their columns, such as {"text": "question"}')
    sections, file = (config, None) if isinstance(config, Mapping) else ({}, config)
    file = os.environ.get("OPENWORLD_CONFIG") or None if file is None else file
    loaded = load_config(None if file is None else Path(file).expanduser(), overrides=sections)
    entries = tuple(f"{field}={column}" for field, column in (map or {}).items())
    return replace(loaded, input=replace(loaded.input, map=loaded.input.map + entries))


def checked_source(source: Source) -> Source:
    """Expand `~`, as no shell has, and raise `FileNotFoundError` before any work is done."""
    paths = [os.path.expanduser(path) for path in as_paths(source)]  # noqa: PTH111
    for path in paths:
        os.stat(path)  # noqa: PTH116 - Path("") would be the current folder
    return paths or source


@contextmanager
def usage_as_value_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise ValueError(str(error)) from None
