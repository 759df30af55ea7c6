import json

import pytest

from openworld.flows.formats.decoder import Decoder
from openworld.operators.facts.verdict import judge
from openworld.schemas.config import Config
from openworld.schemas.outcome import Step
from tests.flows.formats.samples import as_jsonl, read

FIX, SHIP = "Fix the failing date test", "Publish the package"


def typed(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def answer(text, model="large", **fields):
    message = {"role": "assistant", "model": model, "content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "message": message | {"stop_reason": "end_turn"}, **fields}


def tool(result, error=False, **fields):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    return [
        {"type": "assistant", "message": {"role": "assistant", "content": [use]}, **fields},
        typed([{"type": "tool_result", "tool_use_id": "t", "content": result, "is_error": error}], **fields),
    ]


def log(*lines):
    common = {"parentUuid": None, "isSidechain": False, "sessionId": "s", "version": "2.1.0"}
    return as_jsonl(
        common | {"uuid": f"u{n}", "timestamp": f"2026-02-10T21:{n:02}:00Z"} | line
        for n, line in enumerate(lines)
    )


def test_each_typed_request_is_an_outcome_with_its_own_run():
    first, second = read(
        b'{"type": "summary", "summary": "Dates", "leafUuid": "x"}\n'
        + log(
            *(typed(FIX), *tool("Error: is what the file says"), answer("Shall I commit?"), typed("yes")),
            *(answer("Committed."), typed(SHIP), *tool("Exit code 1\n403 Forbidden", error=True)),
        )
    )
    assert (first.id, first.text, first.response) == ("u0", FIX, "Committed.")
    assert (first.session_id, first.release, first.attributes) == ("s", "2.1.0", {"model": "large"})
    assert first.steps == (Step("Bash", '{"command": "make"}', result="Error: is what the file says"),)
    assert (second.text, second.time - first.time) == (SHIP, 360)
    assert second.steps[0].error == "Exit code 1: 403 Forbidden"


@pytest.mark.parametrize(
    "lines",
    [
        [typed("Base directory for this skill", isMeta=True)],
        [typed("This session is being continued", isCompactSummary=True)],
        [typed("Search for date parsers", isSidechain=True), *tool("no", error=True, isSidechain=True)],
        [
            typed("<command-name>/model</command-name>"),
            typed("<local-command-stdout>Set</local-command-stdout>"),
        ],
        [typed("<bash-input>git status</bash-input>"), typed("<bash-stdout>clean</bash-stdout>")],
        [typed("<task-notification>The build has ended</task-notification>\nRead its output")],
        [typed("The build has ended", origin={"kind": "task-notification"})],
        [{"type": "progress"}, {"type": "system", "content": "Compacted"}, {"type": "of-next-year"}],
    ],
)
def test_the_tools_own_records_are_no_requests(lines):
    [outcome] = read(log(*lines, typed(FIX), answer("Fixed."), *lines))
    assert (outcome.text, outcome.response, outcome.steps) == (FIX, "Fixed.", None)


def test_a_command_that_the_model_answers_and_a_queued_prompt_are_requests():
    command = "<command-message>review</command-message>\n<command-name>/review</command-name>"
    queued = {"type": "queued_command", "prompt": SHIP, "commandMode": "prompt"}
    opened = [{"type": "text", "text": text} for text in ("<ide_opened_file>a.py</ide_opened_file>", FIX)]
    outcomes = read(
        log(
            *(typed(f"{command}<command-args>the parser</command-args>"), answer("It is fine.")),
            *(typed(opened), {"type": "attachment", "attachment": queued}),
        )
    )
    assert [outcome.text for outcome in outcomes] == ["/review the parser", FIX, SHIP]


def test_an_api_error_fails_a_run_unless_the_model_answers_after_it():
    lines = [typed(FIX), answer("API Error: 529", "<synthetic>", isApiErrorMessage=True)]
    assert [each.error for each in read(log(*lines))] == ["API Error: 529"]
    assert [judge(each).failed for each in read(log(*lines, typed("continue"), answer("Fixed.")))] == [None]


def test_a_broken_line_is_a_reject_and_frames_do_not_depend_on_chunks():
    lines = log(typed(FIX), answer("Fixed."), typed(SHIP)).splitlines(keepends=True)
    content = b"".join([lines[0], b'{"type": "assis\n', *lines[1:]])
    first, broken, second = read(content)
    assert (first.response, second.text) == ("Fixed.", SHIP)
    assert "invalid JSON" in broken.cause
    frames = list(Decoder(Config()).read_all(content[n : n + 7] for n in range(0, len(content), 7)))
    assert frames == list(Decoder(Config()).read_all([content]))
    assert [frame.position for frame in frames] == [1, 2, 4]


def test_a_log_is_known_by_a_first_line_that_is_longer_than_the_sample():
    picture = {"type": "image", "source": {"data": "A" * 200_000}}
    assert [each.text for each in read(log(typed([picture, {"type": "text", "text": FIX}])))] == [FIX]


def test_other_logs_with_a_type_and_a_session_are_left_alone():
    assert read(json.dumps({"type": "user", "uuid": "1", "sessionId": "s", "message": FIX}))[0].text == FIX


@pytest.mark.parametrize(
    "lines",
    [
        [typed([{"type": "text", "text": "[Request interrupted by user]"}]), typed(SHIP)],
        [*tool("The user doesn't want to proceed with this tool use.", error=True), typed(SHIP)],
        [answer("Fixed."), typed("This is useless."), answer("Fixed now."), typed(SHIP)],
        [answer("Fixed."), typed(f"This is useless. {SHIP}")],
    ],
)
def test_an_interruption_or_a_complaint_is_a_signal_of_the_request_before(lines):
    first, second = read(log(typed(FIX), *lines, answer("Done."), typed("Thanks a lot, very helpful!")))
    assert (first.text, first.signals, first.error) == (FIX, ("user_frustrated",), None)
    assert (SHIP in second.text, second.signals) == (True, ())
