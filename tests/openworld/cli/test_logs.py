import json
import logging
from datetime import UTC, datetime

import pytest

from openworld.flows.runtime import runner
from openworld.schemas.errors import OpenworldError

HOSTILE = 'two\nlines "quoted" \x1b[31m \u2028 \ud800 é'


@pytest.fixture
def run_that(monkeypatch, cli):
    """Runs a job that logs at each level and then raises. Returns its stderr's lines."""

    def run(error, **settings):
        def job(*_, **__):
            logging.getLogger("openworld.flows").debug("fine detail")
            logging.getLogger("openworld.flows").info("%s", HOSTILE)
            logging.getLogger("some.library").warning("careful")
            raise error

        monkeypatch.setattr(runner, "run", job)
        for name, value in settings.items():
            monkeypatch.setenv(f"OPENWORLD_LOG_{name.upper()}", value)
        with monkeypatch.context() as patch:  # pytest's workers cannot report a log with a lone surrogate
            patch.setattr(logging.getLogger(), "handlers", [])
            return cli("run", "outcomes.jsonl", status=1).stderr.splitlines()

    return run


def test_each_json_line_is_one_record_whatever_its_text(run_that):
    lines = run_that(OpenworldError("the disk is full"), format="json")
    records = [json.loads(line) for line in lines]
    assert [(each["level"], each["logger"], each["message"]) for each in records] == [
        ("info", "openworld.flows", HOSTILE),
        ("warning", "some.library", "careful"),
        ("error", "openworld", "the disk is full"),
    ]
    assert all(line.isascii() and line.isprintable() for line in lines)
    assert datetime.fromisoformat(records[0]["time"]).tzinfo == UTC


def test_a_bug_is_one_json_line_with_its_traceback(run_that):
    record = json.loads(run_that(KeyError("oops"), format="json")[-1])
    assert record["level"] == "error"
    assert record["traceback"].endswith("KeyError: 'oops'")


def test_text_is_the_default_and_cannot_steer_a_terminal(run_that):
    assert run_that(OpenworldError("no")) == [
        'two\\nlines "quoted" \\x1b[31m \\u2028 \\ud800 é',
        "Warning: careful",
        "Error: no",
    ]


def test_the_level_chooses_the_lines_and_never_hides_the_error(run_that):
    assert run_that(OpenworldError("no"), level="DEBUG")[0] == "Debug: fine detail"
    assert run_that(OpenworldError("no"), level="error") == ["Error: no"]
