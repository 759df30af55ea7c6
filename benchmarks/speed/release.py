"""The last release's code, to run beside today's."""

import subprocess
from pathlib import Path

RELEASE = "6f08fec"


def check_out(folder: Path) -> Path:
    """Unlike a worktree, a copy leaves nothing in the repository when its folder is deleted."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def at_release(code: Path | None) -> str:
    """Return the end of a row's name."""
    return f", at {RELEASE}" if code else ""
