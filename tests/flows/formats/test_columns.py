import io
import json
from datetime import UTC, datetime

import msgspec
import pytest

from openworld.flows.formats.layouts import check_options
from openworld.flows.formats.parser import parse_message
from openworld.flows.store.read.export import DATASETS, WRITERS
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.schemas.config import Config, FailureConfig, InputConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Origin
from openworld.schemas.records import LateScore
from tests.flows.formats.samples import as_csv, as_jsonl, as_parquet, read

MORNING = datetime(2025, 3, 14, 9, 30, tzinfo=UTC)


def test_two_columns_that_could_be_the_text_are_not_guessed_between():
    content = "prompt,query\nsystem words,user words\n"
    assert read(content)[0].cause == "'prompt' and 'query' could each be `text`: choose with --map text=NAME"
    assert read(content, "text=query")[0].text == "user words"
    assert read("prompt,query,Text\na,b,c\n")[0].text == "c"


def test_a_missing_column_is_named_with_those_that_are_there():
    content = "id,wish,success\n1,a room for two,true\n"
    assert read(content)[0].cause.endswith(
        "--map text=NAME, such as --map text=wish. There are: id, wish, success"
    )
    assert "--map time=when finds nothing" in read(content, "text=wish", "time=when")[0].cause


def test_a_table_of_ids_and_verdicts_holds_scores():
    assert [(type(each), each.success) for each in read("id,success\n1,FALSE\n")] == [(LateScore, False)]


def test_an_outcome_that_lost_its_text_is_a_reject_and_no_score():
    assert "text is missing" in read('{"id": "1", "success": true, "tools": ["a"]}')[0].cause


def test_a_path_leads_through_objects_arrays_and_json_in_a_string():
    record = {"in": {"turns": ["hi", "refund me"]}, "a.b": '{"ok": "no"}', "org": 7, "text": "ignored"}
    [outcome] = read(json.dumps(record), "text=in.turns.-1", "success=a.b.ok", "context.tenant=org")
    assert (outcome.text, outcome.success, outcome.context) == ("refund me", False, {"tenant": "7"})


def test_an_empty_path_turns_a_column_off():
    assert read("text,time\nhello,0.53\n", "time=")[0].time == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"map": ("txet=a",)}, "did you mean text"),
        ({"map": ("text",)}, "FIELD=COLUMN"),
        ({"encoding": "zip"}, "no text encoding"),
    ],
)
def test_a_bad_option_is_refused_before_any_reading(settings, message):
    with pytest.raises(UsageError, match=message):
        check_options(Config(input=InputConfig(**settings)), None)


def test_cells_spell_out_the_records_other_types():
    header = "text;outcome.value;Outcome Confidence;tools;context.tenant;error;release;context"
    [outcome] = read(f"{header}\nhello;-0,25;90 %;search, refund;acme;NULL;1.10;some passage\n")
    assert (outcome.outcome.value, outcome.outcome.confidence) == (-0.25, 0.9)
    assert (outcome.tools, outcome.context) == (("search", "refund"), {"tenant": "acme"})
    assert (outcome.error, outcome.release) == (None, "1.10")


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("score", ["0,9", "0,1"]),
        ("Status", ["success", "error"]),
        ("failed", "01"),
        ("Outcome", ["pass", "fail"]),
    ],
)
def test_a_verdict_may_be_a_score_a_status_or_a_failure(column, cells):
    found = read(f"text;{column}\na;{cells[0]}\nb;{cells[1]}\nc;\n")
    assert [outcome.success for outcome in found] == [True, False, None]


@pytest.mark.parametrize(
    "row",
    [
        {"user": "ann", "correct": False},
        {"Customer ID": "ann", "score": 0.2, "query": "b", "version": 1.2},
        {"user": "ann", "status": "error", "tool_calls": None, "latency": 3},
        {"user": "ann", "user_id": None, "success": None, "is_error": True},
    ],
)
def test_an_outcome_records_fields_go_by_the_names_of_columns(row):
    [outcome] = read(json.dumps({"text": "a", **row}))
    assert (outcome.text, outcome.success, outcome.user_id) == ("a", False, "ann")


def test_an_outcome_record_has_its_time_under_another_name():
    [taking] = read('{"text": "a", "passed": false, "timestamp": 1741944600}')
    assert (taking.success, taking.time) == (False, MORNING.timestamp())


@pytest.mark.parametrize(
    ("header", "cells"),
    [("time", "45730,395833333"), ("Date;Time", "14.03.2025;09:30"), ("ts", "1741944600,0")],
)
def test_a_spreadsheets_times_are_read(header, cells):
    assert read(f"text;{header}\na;{cells}\n")[0].time == MORNING.timestamp()


@pytest.mark.parametrize("others", ["", "b,13/01/2024\nc,01/13/2024\n", "see 13/01/2024,02/02/2024\n"])
def test_a_date_that_nothing_settles_names_the_option(others):
    assert "--date-order" in read(f"text,date\na,01/02/2024\n{others}")[0].cause


@pytest.mark.parametrize(("order", "month", "day"), [("day-first", 2, 1), ("month-first", 1, 2)])
@pytest.mark.parametrize("year", ["2024", "24"])
def test_the_date_order_settles_it(order, month, day, year):
    [outcome] = read(f"text,date\na,01/02/{year}\n", date_order=order)
    assert outcome.time == datetime(2024, month, day, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("format", WRITERS)
def test_an_export_of_outcomes_reads_back(format):
    shared = {"time": MORNING, "result": Result.KNOWN, "novelty": 0.1, "cluster_id": None, "gap_id": None}
    stored = [
        StoredOutcome(
            id="1", context_hash=context, text=text, failed=failed, error=error, tools=tools, **shared
        )
        for context, text, failed, error, tools in [
            ("aa", "=SUM(A1)", True, "Timeout", ("a", "b")),
            ("bb", "fine", False, "Retried", None),
            ("bb", "unscored", None, None, None),
        ]
    ]
    stored[-1] = msgspec.structs.replace(stored[-1], failure_probability=0.9)
    file = io.BytesIO()
    WRITERS[format](DATASETS["outcomes"], stored, file)
    assert [
        (o.context["hash"], o.text, o.success, o.error, o.tools, o.time) for o in read(file.getvalue())
    ] == [
        (
            s.context_hash,
            s.text,
            None if s.failed is None else not s.failed,
            s.error,
            s.tools,
            MORNING.timestamp(),
        )
        for s in stored
    ]


@pytest.mark.parametrize(("name", "entries"), [("Score", ()), ("reward", ()), ("judge", ("score=judge",))])
def test_an_unreadable_score_is_a_reject(name, entries):
    cells = ["0,2", "#DIV/0!", "N/A", "pass"]
    low, bad, empty, passed = read(f"prompt;{name}\n" + "".join(f"Pay it;{c}\n" for c in cells), *entries)
    assert (low.success, empty.success, passed.success) == (False, None, True)
    assert "expected a number" in bad.cause


def test_a_remark_in_a_feedback_column_is_no_fault():
    assert [each.success for each in read("prompt,feedback,credit_score\nPay it,too slow,AA\n")] == [None]


@pytest.mark.parametrize("given", [{"question": "Pay it", "top_k": 3}, {"inputs": {"query": "Pay it"}}])
def test_a_request_is_taken_out_of_the_json_in_its_cell(given):
    cell = json.dumps(given).replace('"', '""')
    assert [each.text for each in read(f'input,passed\n"{cell}",true\n')] == ["Pay it"]


def test_ids_that_a_data_frame_wrote_as_floats_are_whole():
    [outcome] = read("id,prompt,user_id,release\n1.0,Pay it,7.0,2.0\n")
    assert (outcome.id, outcome.user_id, outcome.release) == ("1", "7", "2.0")


def test_columns_beside_a_transcript_go_by_their_usual_names():
    cell = '"[{""role"": ""user"", ""content"": ""Pay it""}]"'
    table = f"ID,Messages,Session ID,Created At,Reward,error\nr1,{cell},s1,01/02/2024,0,FALSE\n"
    [outcome] = read(table, date_order="day-first")
    assert (outcome.id, outcome.session_id, outcome.time, outcome.success) == ("r1", "s1", 1706745600, False)
    assert outcome.error is None


def test_transcripts_are_taken_out_of_a_benchmarks_wrapper():
    run = {"messages": [{"role": "user", "content": "Pay it"}], "reward_info": {"reward": 0.0}}
    outcomes = read(json.dumps({"tasks": [{"id": 1}], "simulations": [run, run]}))
    assert [(each.text, each.success) for each in outcomes] == [("Pay it", False)] * 2


@pytest.mark.parametrize("header", ["Outcome ID;Passed", "request_id;SUCCESS", "Trace-Id;Score"])
def test_a_table_of_scores_may_spell_its_names_in_any_way(header):
    assert [(each.outcome_id, each.success) for each in read(f"{header}\nr1;0\n")] == [("r1", False)]


def test_a_short_request_under_a_usual_name_makes_no_score():
    assert [each.text for each in read('{"id": 1, "user_text": "refund", "passed": false}')] == ["refund"]


@pytest.mark.parametrize("write", [as_csv, as_jsonl, as_parquet])
@pytest.mark.parametrize("name", ["text", "prompt"])
def test_failure_is_defined_alike_for_every_layout(write, name):
    endings = [("escalated", "stop"), ("done", "length"), ("done", "stop")]
    content = write([{name: "Pay it", "status": s, "finish_reason": f} for s, f in endings])
    rules = FailureConfig(labels=("escalated",), finish_reasons=("length",), assume_success=True)
    outcomes = parse_message(content, Origin("log", 1), default_time=0, now=0, config=Config(failure=rules))
    verdicts = [(each.success, each.error) for each in outcomes]
    assert verdicts == [(False, None), (None, "finish reason: length"), (True, None)]


@pytest.mark.parametrize("name", ["nat", "Nat", "nan", "Nan", "Null", "none"])
def test_a_user_whose_name_looks_like_a_null_is_kept(name):
    assert read(f"text,user_id\nPay it,{name}\n")[0].user_id == name


@pytest.mark.parametrize("cell", ["", "NULL", "null", "None", "NaN", "NaT", "N/A", "<NA>", "\\N"])
def test_a_null_as_tools_write_it_is_no_user(cell):
    assert read(f"text,user_id\nPay it,{cell}\n")[0].user_id is None


def test_nat_is_a_name_in_any_column():
    [outcome] = read("text,id,session_id,context.tenant,time\nPay it,nat,Nat,NAT,NaT\n")
    assert (outcome.id, outcome.session_id, outcome.context) == ("nat", "Nat", {"tenant": "NAT"})


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("text,success\ntotal,false", "total"),
        ("Prompt,passed\nGrand total:,0", "Grand total:"),
        ("text,score\ntotal,0.2", "total"),
        ("text,user_id\ntotal,42", "total"),
        ("topic,text\nTotal,Add up my bills", "Add up my bills"),
    ],
)
def test_a_row_with_a_request_is_no_row_of_totals(table, text):
    assert read(table)[0].text == text


@pytest.mark.parametrize("table", ["text,success,score\nTotal,,2.25", "id,text,score\nTotal,,2.25"])
def test_a_row_of_sums_is_a_reject(table):
    assert "totals" in read(table)[0].cause


def test_a_cell_of_several_lines_may_be_padded_and_hold_quotes():
    found = read('text , id\n "Say ""hi""\n""twice"", please" , 1\nnext,2\n')
    assert [each.text for each in found] == ['Say "hi"\n"twice", please', "next"]


@pytest.mark.parametrize(
    "cell", ["1200", "1200.0", "1200,0", "1,200", "1.200", "1 200", "1\u202f200", "1'200"]
)
def test_a_count_of_tokens_may_have_a_separator_of_thousands(cell):
    [outcome] = read(f"text;tokens;seconds\nPay it;{cell};1,200\n")
    assert (outcome.tokens, outcome.seconds) == (1200, 1.2)
