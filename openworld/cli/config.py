"""`openworld config`: the settings in force, without secrets."""

import json
from typing import Any

import click

from openworld.cli.output import print_json, print_utf8
from openworld.cli.workspace import Workspace, json_option, pass_workspace


@click.command()
@json_option
@pass_workspace
def config(workspace: Workspace, as_json: bool) -> None:
    """Print the settings in force, as TOML."""
    from openworld.flows.runtime.public_settings import public_settings

    settings = public_settings(workspace.config, workspace.state)
    if as_json:
        print_json(settings)
    else:
        print_utf8("\n\n".join(_toml_section(name, values) for name, values in settings.items()))


def _toml_section(name: str, values: dict[str, Any]) -> str:
    lines = (
        f"# {key} is not set" if value is None else f"{key} = {_toml(value)}" for key, value in values.items()
    )
    return "\n".join([f"[{name}]", *lines])


def _toml(value: object) -> str:
    """JSON spells strings, numbers, booleans and lists as TOML does, but leaves some controls bare."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(name)} = {_toml(each)}' for name, each in value.items())}}}"
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
