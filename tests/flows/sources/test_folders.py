import gzip
import os

import pytest

from tests.flows.formats.samples import as_jsonl
from tests.flows.formats.test_claude_code import FIX, SHIP, answer, log, tool, typed
from tests.flows.formats.test_inspect_ai import as_eval, sample

DAY = 86_400
START = 1_760_000_000


def texts(records):
    return [record.text for record in records]


@pytest.mark.parametrize(
    "names",
    [
        ["day1", "day2", "day10"],
        ["app.log.10.gz", "app.log.2.gz", "app.log.1", "app.log"],
        ["b/jan.jsonl", "a/feb.jsonl", "b/mar.jsonl"],
    ],
)
@pytest.mark.parametrize("timed", [True, False])
def test_a_folder_is_read_in_order_of_time(runs, tmp_path, names, timed):
    for day, name in enumerate(names):
        content = as_jsonl([{"text": name, "time": START + day * DAY if timed else None}])
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        os.utime(path, (START, START + (-day if timed else day) * DAY))
    assert texts(runs.read(tmp_path)) == names


def test_files_with_no_times_that_were_written_together_go_by_their_numbers(runs, tmp_path):
    for name in ("day10", "day2", "day1"):
        (tmp_path / name).write_bytes(as_jsonl([{"text": name}]))
    assert texts(runs.read(tmp_path)) == ["day1", "day2", "day10"]


def test_other_files_are_passed_over_with_one_note(runs, tmp_path, caplog):
    others = {
        "make.py": "text\nprint(1, 2)\n",
        "LICENSE": "Use, copy\nor sell, freely\n",
        "a.png": "\x89PNG\0",
    }
    for name, content in (
        others | {"sessions-index.json": "{}", "export.txt": "text,success\nHelp,no\n"}
    ).items():
        (tmp_path / name).write_text(content)
    (tmp_path / "odd.csv").write_text("said,result\nHelp,no\n")
    outcome, refusal = runs.read(tmp_path)
    assert (outcome.text, "--map" in refusal.cause) == ("Help", True)
    [note] = caplog.messages
    assert note.startswith("Passed over 4 files")
    assert len(runs.read(tmp_path / "make.py")) == 1


def test_following_gives_a_claude_code_request_once_its_turn_has_ended(runs, tmp_path):
    lines = log(typed(FIX), *tool("ok"), answer("Fixed."), typed(SHIP), answer("Done.")).splitlines(
        keepends=True
    )
    runs.start(tmp_path, follow=True)
    seen = []
    for count in range(1, len(lines) + 1):
        with (tmp_path / "session.jsonl").open("ab") as file:
            file.write(lines[count - 1])
        seen.append([record.text for _ in range(20) for record in runs.poll()])
    assert seen == [[], [], [], [FIX], [], [SHIP]]


def test_a_later_run_reads_only_the_new_requests_of_a_claude_code_log(runs, tmp_path):
    lines = [typed(FIX), answer("Fixed."), typed(SHIP), answer("Done.")]
    for count, new in ((2, FIX), (4, SHIP)):
        (tmp_path / "session.jsonl").write_bytes(log(*lines[:count]))
        assert texts(runs.read(tmp_path)) == [new]


def test_following_reads_an_inspect_archive_once_it_is_whole(runs, tmp_path):
    (tmp_path / "run.eval").write_bytes(as_eval(sample("I")))
    runs.start(tmp_path, follow=True)
    assert [record.success for _ in range(20) for record in runs.poll()] == [False]
