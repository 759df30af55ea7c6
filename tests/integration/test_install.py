"""The package as a user gets it: built, installed in a clean environment, and run away from its source."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.openworld.releases import cases, write

ROOT = Path(__file__).parents[2]
NESTED_PACKAGES = ("flows", "operators", "schemas")


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, names.split("\0")):
        if (ROOT / name).is_file() or (ROOT / name).is_symlink():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *settings, "commit", "-m", "Snapshot", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)  # by way of the sdist
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """One clean environment serves both installs, because the dependencies take most of the time."""
    environment = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", environment)
    yield environment / "bin"
    shutil.rmtree(environment)


def install(scripts, *targets):
    run(scripts / "pip", "uninstall", "--yes", "openworld")
    run(scripts / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", *targets)


@pytest.fixture(scope="module")
def installed(wheel, scripts):
    """The wheel, and what the guide tells its reader to install beside it."""
    install(scripts, wheel, "pandas")
    return scripts


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/guide" / page).read_text(), re.M | re.S)


def test_the_wheel_holds_every_module_and_nothing_beside_openworld(repository, wheel):
    modules = {str(path.relative_to(repository)) for path in repository.glob("openworld/**/*.py")}
    for package in NESTED_PACKAGES:
        modules |= {
            f"openworld/{path.relative_to(repository)}" for path in repository.glob(f"{package}/**/*.py")
        }
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name for name in names if name.endswith(".py")} == modules
    assert {name.partition("/")[0] for name in names} == {"openworld"}
    assert "openworld/py.typed" in names


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_finds_gaps_beside_a_users_own_packages(source, repository, wheel, scripts, tmp_path):
    install(scripts, wheel if source == "wheel" else f"git+{repository.as_uri()}")
    for package in NESTED_PACKAGES:
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise RuntimeError('the wrong package')")

    run(scripts / "openworld", "run", ROOT / "examples/outcomes.jsonl", cwd=tmp_path)
    # Unlike the script, `-m` puts the user's folder first on the import path.
    gaps = json.loads(run(scripts / "python", "-m", "openworld", "gaps", "list", "--json", cwd=tmp_path))

    assert any(gap["category"] == "novel_domain" and "sign" in " ".join(gap["examples"]) for gap in gaps)
    assert len([gap for gap in gaps if "directory.lookup" in json.dumps(gap["causes"])]) == 1


# As Jupyter does: inside an event loop, and showing the last expression of each cell.
NOTEBOOK = """
import ast, asyncio, sys

async def main():
    names = {}
    for cell in sys.argv[1:]:
        tree = ast.parse(cell)
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "cell", "exec"), names)
        if last:
            print(eval(ast.unparse(last), names)._repr_html_())

asyncio.run(main())
"""


def test_the_guides_notebook_shows_the_gaps_that_a_run_and_a_coding_agent_see(installed, tmp_path):
    shutil.copy(ROOT / "examples/outcomes.jsonl", tmp_path)

    shown = run(installed / "python", "-c", NOTEBOOK, *code_blocks("notebook.md", "python"), cwd=tmp_path)

    run(installed / "openworld", "run", "outcomes.jsonl", cwd=tmp_path)
    gaps = json.loads(run(installed / "openworld", "gaps", "list", "--json", cwd=tmp_path))
    ids = [gap["id"][:8] for gap in gaps]
    assert ids == re.findall(r">([0-9a-f]{8})</td>", shown.partition("</table>")[0])
    assert f"{gaps[0]['title']} failed {gaps[0]['failure_count']} of" in shown

    async def ask():
        server = StdioServerParameters(command=str(installed / "openworld"), args=["mcp"], cwd=tmp_path)
        async with Client(server) as client:
            return (await client.call_tool("list_gaps")).content[0].text

    assert ids == re.findall(r"^- ([0-9a-f]{8}) ", anyio.run(ask), re.M)


@pytest.mark.parametrize(
    ("broken", "statuses", "verdict"), [(None, [0, 0], "Same"), ("refund", [3, 1], "Worse")]
)
def test_the_guides_ci_steps_fail_only_on_a_regression(installed, tmp_path, broken, statuses, verdict):
    write(tmp_path / "before.jsonl", cases("main"))
    write(tmp_path / "after.jsonl", cases("branch", broken))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"PATH": f"{installed}{os.pathsep}{env['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
    (shell,), (python,) = (code_blocks("release-gate.md", language) for language in ("sh", "python"))

    steps = [
        subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        for command in (["sh", "-ec", shell], [installed / "python", "-c", python])
    ]

    assert [step.returncode for step in steps] == statuses, [step.stderr for step in steps]
    assert (tmp_path / "summary.md").read_text().startswith(f"### {verdict}")
    assert ("AssertionError: Worse" in steps[1].stderr) == bool(broken)
