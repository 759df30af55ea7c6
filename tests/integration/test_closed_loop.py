"""The example, in short form: a real server, its job and the default model."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "closed_loop.py"


def simulate(*loops):
    """Return the finished process, and each loop's failures on the affected topics and elsewhere."""
    command = [sys.executable, EXAMPLE, "--seeds", "1", "--requests", "800", "--loops", *loops]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done, [tuple(map(int, pair)) for pair in re.findall(r"(\d+) / (\d+)", done.stdout)[-len(loops) :]]


def test_closing_the_loop_cuts_failures_on_the_affected_topics():
    done, [(affected_open, elsewhere_open), (affected_closed, elsewhere_closed)] = simulate("open", "closed")

    assert "'learning_id': 'always-cheapest-fare'" in done.stderr
    assert affected_closed <= 0.6 * affected_open, done.stdout
    # In one short run, the choosers' own draws move this count by a few either way.
    assert elsewhere_closed <= elsewhere_open + 5, done.stdout


def test_a_hook_prevents_failures_and_warns_no_run_that_made_its_check():
    done, [(affected, elsewhere), (affected_hooked, elsewhere_hooked)] = simulate("no hook", "hook")

    assert affected_hooked <= 0.8 * affected, done.stdout
    assert elsewhere_hooked == elsewhere
    assert ", 0 in others" in done.stdout
