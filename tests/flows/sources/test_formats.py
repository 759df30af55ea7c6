"""The guarantees of reading a file hold in every format."""

import gzip
import os
import random
import threading
from datetime import timedelta

import pytest

from openworld.schemas.config import Config, InputConfig
from tests.flows.formats.samples import WRITERS, as_csv, as_jsonl, expected, gist, rows

MANY = rows(2500, timedelta(minutes=20))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


def in_short_runs(runs, path):
    """Stop after every few batches, and go on from the snapshot."""
    records, stops = [], 0
    while True:
        runs.start(path)
        try:
            goal = len(records) + 700
            while len(records) < goal:
                records += runs.batch()
        except StopIteration:
            return records, stops
        finally:
            runs.snapshot = runs.partition.snapshot()
            runs.partition.close()
        stops += 1


@pytest.mark.parametrize("format", WRITERS)
def test_a_file_resumes_at_the_next_record_and_is_not_read_twice(runs, path, format):
    path.write_bytes(WRITERS[format](MANY))
    records, stops = in_short_runs(runs, path)
    assert stops > 1
    assert gist(records) == expected(MANY)
    assert runs.read(path) == []
    assert runs.source.counters.skipped == len(MANY)


@pytest.mark.parametrize("format", ["csv", "utf-16 csv", "documents", "array", "gzip jsonl"])
def test_a_file_that_was_read_half_written_loses_and_repeats_nothing(runs, path, format):
    content = WRITERS[format](rows(8))
    for cut in range(len(content) // 3, len(content), 23):
        runs.snapshot = None
        path.write_bytes(content[:cut])
        first = gist(runs.read(path))
        path.write_bytes(content)
        second = gist(runs.read(path))
        if "csv" in format and first[-1:] == second[:1]:  # a row that was cut in its last cell looked whole
            first.pop()
        both = first + second
        assert [each for each in both if each in expected(rows(8))] == expected(rows(8)), cut


def test_an_appended_csv_goes_on_with_its_header_and_line_numbers(runs, path):
    path.write_text("Report\nprompt;passed\na;yes\n")
    runs.read(path)
    path.write_text(path.read_text() + "b;no\n")
    assert [(o.text, o.success, o.origin.position) for o in runs.read(path)] == [("b", False, 4)]


def test_an_appended_gzip_member_is_read_alone(runs, path):
    path.write_bytes(gzip.compress(as_jsonl(MANY[:2])))
    runs.read(path)
    path.write_bytes(path.read_bytes() + gzip.compress(as_jsonl(MANY[2:4])))
    assert gist(runs.read(path)) == expected(MANY[2:4])


@pytest.mark.parametrize("format", ["csv", "pretty array", "parquet", "gzip jsonl"])
def test_following_reads_every_format_as_it_arrives(runs, path, format):
    content, records = WRITERS[format](rows()), []
    path.touch()
    runs.start(path, follow=True)
    for piece in (content[:5], content[5:90], content[90:]):
        with path.open("ab") as file:
            file.write(piece)
        records += [record for _ in range(100) for record in runs.poll()]
    assert gist(records) == expected(rows())


@pytest.mark.parametrize("format", WRITERS)
def test_a_pipe_gives_what_the_file_would(runs, path, format):
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_bytes, args=[WRITERS[format](MANY[:1000])])
    writer.start()
    assert gist(runs.read(path)) == expected(MANY[:1000])
    writer.join()


@pytest.mark.parametrize(
    ("content", "options", "named"),
    [
        ("prompt,query\na,b\nc,d\n", {"map": ("text=query",)}, "--map text="),
        (
            "text,date\na,01/01/2024\nb,01/02/2024\nc,01/03/2024\n",
            {"date_order": "day-first"},
            "--date-order",
        ),
        ('{"wish": "a"}\n', {"map": ("text=wish",)}, "--map text="),
    ],
)
def test_a_file_that_needs_an_option_says_so_once_and_is_read_when_it_is_given(
    runs, path, content, options, named
):
    path.write_text(content)
    *early, refusal = runs.read(path)
    assert named in refusal.cause
    assert ("not read from here on" in refusal.cause) is (content.count("\n") > 1)
    runs.config = Config(input=InputConfig(**options))
    assert len({outcome.text for outcome in early + runs.read(path)}) == max(1, content.count("\n") - 1)


def test_evidence_far_down_a_file_settles_its_dates(runs, path):
    path.write_bytes(b"text,date\n" + b"a long enough request,01/02/2024\n" * 5000 + b"last,13/02/2024\n")
    first, *_, last = runs.read(path)
    assert (last.time - first.time, last.text) == (12 * 86_400, "last")


@pytest.mark.parametrize(
    "order", [MANY[::-1], random.Random(1).sample(MANY, len(MANY))], ids=["back", "mixed"]
)
def test_an_export_out_of_order_is_read_in_order_of_time_across_restarts(runs, path, order):
    path.write_bytes(as_csv(order))
    records, stops = in_short_runs(runs, path)
    assert stops > 1
    assert gist(records) == expected(MANY)
    assert runs.read(path) == []


def test_rows_added_to_an_interrupted_file_take_their_place_among_the_rest(runs, path):
    path.write_bytes(as_jsonl(MANY[:-2] + MANY[-1:]))
    runs.start(path)
    first = runs.poll()
    runs.partition.close()
    assert 0 < len(first) < len(MANY) - 2
    path.write_bytes(path.read_bytes() + as_jsonl([MANY[-2]]))
    assert gist(first + runs.read(path)) == expected(MANY)
