import gzip
import json
from datetime import datetime

import pyarrow as pa
import pytest

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.encodings import report_guess
from openworld.schemas.config import Config, LimitsConfig
from tests.flows.formats.samples import WRITERS, as_csv, as_jsonl, as_parquet, expected, gist, read, rows

ROWS = rows()
CSV, JSONL, PRETTY = as_csv(ROWS).decode(), as_jsonl(ROWS).decode(), json.dumps(ROWS, indent=2)
HEADER, BODY = CSV.split("\n", 1)


def dated(spelling):
    return [row | {"timestamp": f"{datetime.fromisoformat(row['timestamp']):{spelling}}"} for row in ROWS]


def frames(content, **limits):
    return list(Decoder(Config(limits=LimitsConfig(**limits))).read_all([content.encode()]))


VARIATIONS = {
    **{name: write(ROWS) for name, write in WRITERS.items()},
    **{
        f"{name} in {encoding}": text.encode(encoding)
        for name, text in {"csv": CSV, "jsonl": JSONL, "json": PRETTY}.items()
        for encoding in ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"]
    },
    "semicolons": as_csv(ROWS, ";"),
    "bars": as_csv(ROWS, "|"),
    "all quoted": as_csv(ROWS, quoting=1),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "cr jsonl": JSONL.replace("\n", "\r"),
    "title rows": f"Agent report\nExported,2025-04-01\nQuery,all\n\n{CSV}",
    "separator line": "sep=;\n" + as_csv(ROWS, ";").decode(),
    "empty rows": f"{HEADER}\n\n,,,,\n  \n{BODY},,,,\n",
    "header again": f"{CSV}{HEADER}\n",
    "header in words": f"ID, Timestamp ,User Prompt,sessionId,PASSED,\n{BODY}",
    "yes and no": CSV.replace("True", "yes").replace("False", "NO"),
    "pass and fail": JSONL.replace("true", '"pass"').replace("false", '"Fail"'),
    "ones and zeros": JSONL.replace("true", "1").replace("false", "0"),
    "day first": as_csv(dated("%d/%m/%Y %H:%M")),
    "month first": as_jsonl(dated("%m/%d/%Y %I:%M %p")),
    "wrapper": json.dumps({"count": 4, "results": ROWS}),
    "concatenated": "".join(map(json.dumps, ROWS)),
    "an item a line": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
    "trailing comma": PRETTY[:-2] + ",\n]",
    "fenced": f"```json\n{PRETTY}\n```\n",
    "gzip members": gzip.compress(as_jsonl(ROWS[:1])) + gzip.compress(as_jsonl(ROWS[1:])) + b"\0\0",
    "gzip parquet": gzip.compress(as_parquet(ROWS)),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_gives_the_clean_files_outcomes(name):
    assert gist(read(VARIATIONS[name])) == expected(ROWS)


@pytest.mark.parametrize(
    "text", [CSV, JSONL, json.dumps(ROWS, ensure_ascii=False)], ids=["csv", "jsonl", "json"]
)
def test_a_code_page_that_two_letters_leave_open_is_settled_by_the_option(text, caplog):
    report_guess.cache_clear()
    assert len(read(text.encode("cp1252"))) == len(ROWS)
    assert "give --encoding" in caplog.text
    assert gist(read(text.encode("cp1252"), encoding="cp1252")) == expected(ROWS)


@pytest.mark.parametrize(
    "start", ["garbage", '{"text": "cut', '{"text":', "[1, 2", '[{"a": 1', "id,text", "{"]
)
def test_json_lines_that_start_broken_are_still_json_lines(start):
    found = gist(read(f"{start}\n{start}\n{JSONL}"))
    assert [cause.startswith("invalid JSON") for cause in found[:2]] == [True, True]
    assert found[2:] == expected(ROWS)


def test_lines_are_read_after_a_first_one_that_is_too_long_to_judge_by():
    long, cut, *rest = gist(read(json.dumps({"text": "x" * 2_000_000}) + '\n{"text":\n' + JSONL))
    assert ("limits.record_bytes" in long, "invalid JSON" in cut, rest) == (True, True, expected(ROWS))


def test_a_format_overrides_the_content():
    assert "invalid JSON" in read("text\nhello\n", format="jsonl")[0].cause
    assert read("text\tid\na, b, c\t1\n", format="tsv")[0].text == "a, b, c"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('x,"never closed,true', "quote is not closed"),
        ("x,too,many,true", "has 4 cells, and the header 3"),
        ("x,few", "only 2 of the header's 3"),
        ("x,hello,maybe", "success: expected bool"),
        ("x,,true", "text is empty"),
        ("Total,3,1", "totals"),
    ],
)
@pytest.mark.parametrize("after", ["last", '"last"'])
def test_a_bad_row_spoils_no_other(row, cause, after):
    first, bad, middle, last = read(
        f"id,prompt,success\n1,first,true\n{row}\n2,middle,true\n3,{after},true\n"
    )
    assert [first.text, middle.text, last.text] == ["first", "middle", "last"]
    assert cause in bad.cause


@pytest.mark.parametrize("damage", [('"r1",', '"r1,'), ('"r1",', '"r1"'), ("false\n  },", "false,")])
def test_a_broken_item_of_an_array_spoils_no_other(damage):
    found = gist(read(PRETTY.replace(*damage, 1)))
    assert found.pop(1).startswith("invalid JSON")
    assert found == expected([ROWS[0], *ROWS[2:]])


@pytest.mark.parametrize("name", ["array", "gzip csv", "parquet"])
def test_a_file_that_is_cut_short_says_so(name):
    assert "cut short" in read(WRITERS[name](ROWS)[:-1])[-1].cause


def test_a_frames_position_is_its_line_and_always_rises():
    assert [frame.position for frame in frames(PRETTY)] == [2, 9, 16, 23]
    assert [frame.position for frame in frames(json.dumps(ROWS))] == [1, 2, 3, 4]
    assert [frame.position for frame in frames(f"Title\n{CSV}")] == [3, 4, 5, 7]


def test_equal_items_with_no_id_stay_apart():
    for content in ['[{"text": "a"}, {"text": "a"}]', '{"data": [{"text": "a"}, {"text": "a"}]}']:
        assert len({outcome.id for outcome in read(content)}) == 2


def test_an_array_of_chat_messages_is_one_transcript():
    turns = [{"role": "user", "content": "Cancel my order"}, {"role": "assistant", "content": "Done"}]
    assert [outcome.text for outcome in read(json.dumps(turns, indent=1))] == ["Cancel my order"]


def test_the_limit_on_a_document_holds_per_item_of_an_array_or_a_wrapper():
    items = [{"text": "a"}, {"text": "x" * 5000}, {"text": "b"}]
    for whole, key in [(items, None), ({"page": 1, "data": items, "meta": {"pages": [1]}}, "data")]:
        first, long, last = frames(json.dumps(whole, indent=1), document_bytes=1000)
        assert "limits.document_bytes" in long.fault
        assert [json.loads(frame.content) for frame in (first, last)] == [
            {key: [item]} if key else item for item in items[::2]
        ]


def test_compressed_input_is_refused_when_it_expands_too_far():
    bomb = gzip.compress(b'{"text": "a"}\n' + b" " * 3_000_000)
    found = list(Decoder(Config(limits=LimitsConfig(document_bytes=200_000))).read_all([bomb]))
    assert found[0].content == b'{"text": "a"}'
    assert "limits.expansion" in found[-1].fault


def test_a_workbook_is_refused_with_what_to_do():
    assert gist(read(b"PK\x03\x04" + bytes(100))) == [
        "the file is a zip archive or an Excel workbook: unpack it, or save it as CSV"
    ]


def test_parquets_own_types_are_read():
    table = pa.table(
        {
            "text": pa.array([b"hello"]),
            "time": pa.array([1_741_944_600_123_456_789], pa.timestamp("ns", "Europe/Paris")),
            "context": pa.array([[("tenant", "acme")]], pa.map_(pa.string(), pa.string())),
            "outcome": [{"value": -0.5, "confidence": float("nan")}],
            "user_id": [7.0],
            "tools": [["a", "b"]],
            "embedding": pa.array([[0.5, 1]], pa.list_(pa.float32(), 2)),
        }
    )
    [outcome] = read(as_parquet(table))
    assert (outcome.text, outcome.time, outcome.user_id) == ("hello", 1_741_944_600.123456, "7")
    assert (outcome.context, outcome.outcome.value) == ({"tenant": "acme"}, -0.5)
    assert (outcome.tools, list(outcome.ready_vector)) == (("a", "b"), [0.5, 1])
