"""Every name that the last release's manual shows is still there. Names may be added."""

import click
import pytest

from openworld import Client
from openworld.cli import main
from tests.released import surface

RELEASED = surface.from_text(surface.RECORD.read_text())


def lost(found, kind=""):
    return sorted(pair for pair in RELEASED - set(found) if pair[0].startswith(kind))


def test_no_public_name_of_the_release_has_gone(tmp_path):
    assert lost(surface.surface(tmp_path)) == []


def test_the_record_holds_every_kind_of_name():
    assert {
        ("command openworld gaps snooze", "--until"),
        ("settings.gaps", "window_hours"),
        ("route GET /api/search", "query:q"),
        ("route GET /api/status 200", "waiting_score_count"),
        ("json run", "waiting_scores"),
        ("export outcomes parquet", "gap_id"),
        ("webhook.data", "traces"),
        ("python Client.report()", "session_id"),
    } <= RELEASED


def test_a_flag_that_goes_is_noticed_and_one_that_comes_is_allowed(monkeypatch):
    run = main.commands["run"]
    kept = [each for each in run.params if "--map" not in each.opts]
    monkeypatch.setattr(run, "params", [*kept, click.Option(["--new"])])
    assert lost(surface.commands(main, "command openworld"), "command") == [
        ("command openworld run", "--map")
    ]


@pytest.mark.parametrize(
    ("flush", "names"),
    [
        (lambda self, timeout=1, *, new=None: None, []),
        (lambda self, seconds=1: None, ["1:timeout", "timeout"]),
        (lambda self, new=None, timeout=1: None, ["1:timeout"]),
        (lambda self, timeout: None, ["requires(self)"]),
    ],
)
def test_a_signature_may_change_only_in_ways_that_break_no_caller(monkeypatch, flush, names):
    monkeypatch.setattr(Client, "flush", flush)
    assert lost(surface.python_names(), "python") == [("python Client.flush()", name) for name in names]
