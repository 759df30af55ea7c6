import gzip
import json
import os
import shutil
from functools import partial
from itertools import count as ticks
from types import SimpleNamespace

import pytest

from openworld.flows.sources import bookmarks, files, pacing
from openworld.flows.sources.listing import Listing
from openworld.schemas.config import Config, LimitsConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome, Reject


def line(text, **fields):
    return json.dumps({"text": text, **fields}) + "\n"


def append(path, content):
    with path.open("a") as file:
        file.write(content)


def texts(records):
    return [record.text if isinstance(record, Outcome) else Reject for record in records]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def follow_until(runs, count):
    records = []
    for _ in range(2000):
        records += runs.poll()
        if len(records) >= count > 0:
            break
    return records


def test_a_folder_is_read_in_sorted_order_without_hidden_files_or_the_state(runs, tmp_path):
    for name in ["b/z.jsonl", "a.jsonl", "c.jsonl", ".hidden", ".git/x", "state/manifest.json"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(line(name))
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert texts(runs.read(tmp_path, leave_out=[tmp_path / "state"])) == ["a.jsonl", "b/z.jsonl", "c.jsonl"]


def test_a_missing_source_is_refused_by_name():
    with pytest.raises(OpenworldError, match=r"cannot read nowhere\.jsonl: No such file"):
        Listing(["nowhere.jsonl"]).check()


def test_a_file_name_that_is_not_utf8_gives_a_printable_source(runs, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jsonl")).write_text(line("a"))
    assert runs.read(tmp_path)[0].origin.source.endswith("caf\ufffd.jsonl")


@pytest.mark.parametrize("count", [1, 3, 2000])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_file_is_read_once_under_any_name(runs, log, tmp_path, count, ending):
    log.write_text("".join(line(f"request {n}") for n in range(count)).rstrip() + ending)
    copy = shutil.copy(log, tmp_path / "copy")
    assert len(runs.read(log)) == count
    assert runs.read() == []
    assert runs.read(log) == runs.read(copy) == runs.read(log.rename(tmp_path / "moved")) == []
    assert runs.source.counters.skipped == count


def test_an_appended_file_goes_on_at_its_next_line_and_its_old_copy_stays_read(runs, log, tmp_path):
    log.write_text(line("a") + "\n")
    old = shutil.copy(log, tmp_path / "old")
    runs.read(log)
    append(log, line("b"))
    assert [(outcome.text, outcome.origin.position) for outcome in runs.read(log)] == [("b", 3)]
    assert runs.read(old) == []


@pytest.mark.parametrize("shared", [1, 200])
def test_a_file_that_only_begins_like_another_is_read_from_its_start(runs, log, tmp_path, shared):
    start = "".join(line(f"same {n}") for n in range(shared))
    log.write_text(start + line("a"))
    runs.read(log)
    (tmp_path / "other").write_text(start + line("b"))
    assert len(runs.read(tmp_path / "other")) == shared + 1
    log.write_text(start + line("c") + line("d"))
    assert len(runs.read(log)) == shared + 2


def test_a_snapshot_in_the_middle_resumes_at_the_next_record_and_leaves_no_bookmark(runs, log):
    log.write_text("".join(line(f"request {n}") for n in range(9000)))
    runs.start(log)
    first = runs.poll()
    runs.partition.close()
    assert 0 < len(first) < 9000
    assert [outcome.origin.position for outcome in first + runs.read(log)] == list(range(1, 9001))
    log.write_text("".join(line(f"request {n}") for n in range(8000)))
    assert len(runs.read(log)) == 8000


def test_the_least_recently_met_files_are_forgotten_first(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(bookmarks, "MAX_BOOKMARKS", 2)
    for name in "abc":
        (tmp_path / name).write_text(line(name))
    assert [texts(runs.read(tmp_path / name)) for name in "abacab"] == [["a"], ["b"], [], ["c"], [], ["b"]]


def test_a_half_written_line_is_read_whole_once_it_is_completed(runs, log):
    log.write_text(line("a") + line("b")[:6])
    assert texts(runs.read(log)) == ["a", Reject]
    append(log, line("b")[6:] + line("c"))
    assert [(outcome.text, outcome.origin.position) for outcome in runs.read(log)] == [("b", 2), ("c", 3)]
    assert runs.read(log) == []
    assert runs.source.counters.skipped == 3


def test_a_last_line_that_only_lacked_its_ending_is_not_read_again(runs, log):
    log.write_text(line("a").rstrip())
    runs.read(log)
    append(log, "\r\n" + line("b"))
    assert [(outcome.text, outcome.origin.position) for outcome in runs.read(log)] == [("b", 2)]


def test_an_over_long_line_is_a_reject_and_its_neighbours_are_read(runs, log):
    runs.config = Config(limits=LimitsConfig(record_bytes=100))
    log.write_text(line("a") + line("x" * 100_000) + line("b"))
    records = runs.read(log)
    assert texts(records) == ["a", Reject, "b"]
    assert records[1].position == 2
    assert "limits.record_bytes" in records[1].cause


def test_a_record_with_no_time_takes_the_last_one_given_or_else_the_next(runs, log):
    log.write_text(line("a") + line("b", time=1_600_000_000) + "broken\n")
    assert [record.time for record in runs.read(log)[:2]] == [1_600_000_000, 1_600_000_000]
    append(log, line("c"))
    assert runs.read(log)[0].time == 1_600_000_000


def test_a_growing_log_with_no_times_moves_on_with_the_files_time(runs, log):
    for time in (1_500_000_000, 1_600_000_000):
        append(log, line(f"at {time}"))
        os.utime(log, (time, time))
        assert [outcome.time for outcome in runs.read(log)] == [time]


@pytest.mark.parametrize(("words", "sizes"), [(10, range(1_024, 1_400)), (50, range(256, 512))])
def test_batches_grow_in_a_backlog_of_short_requests_only(runs, log, words, sizes):
    log.write_text(line("word " * words, time=1e9) * 6_000)
    runs.start(log)
    read = [len(runs.batch())]
    while sum(read[:-1]) < files._BACKLOG_RECORDS:
        read.append(len(runs.batch()))
    assert max(read[:-1]) < 512
    assert read[-1] in sizes


def test_reading_pauses_at_an_epochs_cap_and_goes_on_in_the_next(runs, log, monkeypatch):
    monkeypatch.setattr(pacing, "_EPOCH_RECORDS", 100)
    log.write_text("".join(line(f"request {n}") for n in range(3000)))
    runs.start(log)
    assert runs.partition.next_batch()
    assert runs.partition.next_batch() == []
    runs.partition.snapshot()
    assert runs.partition.next_batch()


def test_a_pipe_is_read_without_blocking_and_to_its_last_line(runs):
    read_end, write_end = os.pipe()
    runs.start(f"/dev/fd/{read_end}")
    assert runs.poll() == []
    os.write(write_end, (line("a") + line("b").rstrip()).encode())
    assert texts(runs.poll()) == ["a"]
    os.close(write_end)
    assert texts(runs.batch()) == ["b"]
    os.close(read_end)


def test_following_waits_for_a_half_written_line_even_when_stopped(runs, log):
    log.write_text(line("a") + line("b")[:6])
    runs.start(log, follow=True)
    assert texts(follow_until(runs, 2)) == ["a"]
    runs.source.stop.set()
    with pytest.raises(StopIteration):
        runs.partition.next_batch()
    append(log, line("b")[6:])
    assert texts(runs.read(log)) == ["b"]


@pytest.mark.parametrize("whole_folder", [False, True])
def test_following_reads_the_rest_of_a_rotated_file_and_then_the_new_one(runs, log, tmp_path, whole_folder):
    log.write_text(line("a"))
    runs.start(tmp_path if whole_folder else log, follow=True)
    assert texts(follow_until(runs, 1)) == ["a"]
    append(log.rename(tmp_path / "log.jsonl.1"), line("b"))
    log.write_text(line("c"))
    assert texts(follow_until(runs, 3)) == ["b", "c"]


@pytest.mark.parametrize("new", [["b"], ["b", "c", "d"]])
def test_following_reads_a_truncated_file_from_its_start(runs, log, new):
    log.write_text(line("a") + line("z"))
    runs.start(log, follow=True)
    follow_until(runs, 2)
    log.write_text("".join(map(line, new)))
    assert texts(follow_until(runs, len(new))) == new


def test_following_finds_new_and_growing_files_past_the_number_kept_open(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_OPEN_FILES", 1)
    runs.start(tmp_path, follow=True)
    assert runs.poll() == []
    for name, text in [("a", "1"), ("b", "2"), ("a", "3"), ("b", "4")]:
        append(tmp_path / name, line(text))
        assert texts(follow_until(runs, 1)) == [text]
    assert runs.source.counters.skipped == 0


def test_a_later_run_knows_of_the_rejects_that_it_skips(runs, tmp_path):
    path = tmp_path / "cut.jsonl"
    counts = []
    for addition in (line("a") + '{broken\n{"text": "b', "", '"}\n', ""):
        with path.open("a") as file:
            file.write(addition)
        runs.read(path)
        counts.append(runs.source.counters.skipped_rejects)
    assert counts == [0, 2, 1, 1]


def test_following_many_idle_files_lists_them_seldom_and_keeps_up_with_a_busy_one(
    runs, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "_FILES_PER_SCAN", 1)
    monkeypatch.setattr(files, "_OPEN_FILES", 2)
    monkeypatch.setattr(files, "time", SimpleNamespace(monotonic=partial(next, ticks(0, 0.6e-4))))
    paths = [tmp_path / f"{number}.jsonl" for number in range(40)]
    for path in paths:
        path.write_text(line(path.stem))
    runs.start(tmp_path, follow=True)
    assert len(follow_until(runs, 40)) == 40
    listings, entries = [], runs.source.listing.entries
    monkeypatch.setattr(runs.source.listing, "entries", lambda: listings.append(1) or entries())

    def append(path, text):
        with path.open("a") as file:
            file.write(line(text))
        return texts(follow_until(runs, 1))

    assert (append(paths[-1], "busy"), len(listings)) == (["busy"], 0)
    assert (append(paths[0], "woken"), len(listings)) == (["woken"], 1)
    assert [record for _ in range(100) for record in runs.poll()] == []
    assert len(listings) < 10  # in 300 scans
    assert append(tmp_path / "new.jsonl", "new") == ["new"]


@pytest.mark.parametrize(
    ("start", "item"), [("", "{}\n"), ("[", "{},"), (line("first"), "{}\n")], ids=["lines", "array", "later"]
)
def test_a_small_gzip_of_a_million_empty_records_is_given_up(runs, tmp_path, start, item):
    (path := tmp_path / "log.gz").write_bytes(gzip.compress((start + item * 1_000_000).encode()))
    records = runs.read(path)
    assert 10_000 < len(records) < 11_000
    assert "10,000 bad records in a row. The rest is not read" in records[-1].cause


@pytest.mark.parametrize(
    "content",
    [
        ("{}\n" * 11_000 + line("good")).encode(),
        gzip.compress(("{}\n" * 6_000 + line("good")).encode() * 2),
        gzip.compress(("".join(f'{{"n": {n**3}}}\n' for n in range(11_000)) + line("good")).encode()),
    ],
    ids=["not compressed", "not in a row", "fewer than its bytes"],
)
def test_other_files_are_read_past_any_number_of_bad_records(runs, tmp_path, content):
    (path := tmp_path / "log").write_bytes(content)
    assert runs.read(path)[-1].text == "good"


def test_following_reads_the_unended_last_line_of_a_deleted_file(runs, log, monkeypatch):
    monkeypatch.setattr(files, "_LINGER_SECONDS", 0)
    log.write_text(line("a") + line("b").rstrip())
    runs.start(log, follow=True)
    assert texts(follow_until(runs, 1)) == ["a"]
    log.unlink()
    assert texts(follow_until(runs, 1)) == ["b"]
