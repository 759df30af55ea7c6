"""Another version's code, to run beside today's."""

import compileall
import subprocess
from pathlib import Path

RELEASE = "b9c13b7"  # the last one, which is the default


def check_out(folder: Path) -> Path:
    """Unlike a worktree, a copy leaves nothing in the repository when its folder is deleted."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def compiled(checkout: Path) -> Path:
    """Give it bytecode, as an installed package has. Without, each run may pay for compiling it."""
    for package in ("openworld", "flows", "operators", "schemas"):
        compileall.compile_dir(checkout / package, quiet=2)
    return checkout


def at_release(code: Path | None) -> str:
    """Return the end of a row's name."""
    return ", in the other version" if code else ""
