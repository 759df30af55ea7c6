"""compose.yaml gives openworld commands and settings that it knows. No container is started."""

from pathlib import Path

import click
import pytest
import yaml

from openworld.cli import main
from openworld.configuration import load_config

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


@pytest.mark.parametrize("name", ["job", "dashboard"])
def test_a_service_runs_the_built_image_on_the_shared_store(name):
    service = SERVICES[name]
    assert f"IMAGE ?= {service['image']}\n" in (ROOT / "Makefile").read_text()
    word, *arguments = service["command"]
    main.get_command(click.Context(main), word).make_context(word, arguments)  # raises for an unknown option
    login = "{POSTGRES_USER}:{POSTGRES_PASSWORD}".format(**SERVICES["postgres"]["environment"])
    assert load_config(None, service["environment"]).store.url.startswith(f"postgresql://{login}@postgres:")
