"""A command imports only what it uses."""

import subprocess
import sys

from openworld.cli import main


def test_help_imports_no_command_and_no_library_but_click():
    script = """
import sys
from openworld.cli import main
main(["--help"], standalone_mode=False)
print({"msgspec", "numpy", "rich", "sqlalchemy", "openworld.cli.run"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "set()"


def test_help_gives_each_command_its_own_summary(cli):
    listed = dict(line.split(None, 1) for line in cli("--help").stdout.split("Commands:\n")[1].splitlines())
    assert listed == {name: command.get_short_help_str(100) for name, command in main.commands.items()}
