"""What is particular to each coding agent's or benchmark's log."""

import json
from pathlib import Path

import pytest

from openworld.flows.formats.parser import parse_message
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin
from tests.flows.formats import one_run
from tests.flows.formats.one_run import ANSWER, ASK, TIME, TRIAL
from tests.flows.formats.samples import NOW, as_jsonl, read
from tests.flows.formats.test_claude_code import SHIP, answer, log, typed


def joined(files):
    return list(
        assemble(
            record
            for path, content in files.items()
            for record in parse_message(
                (content if isinstance(content, str) else json.dumps(content)).encode(),
                Origin(str(Path(path)), 1),
                default_time=0,
                now=NOW,
                config=Config(),
            )
        )
    )


def test_claude_codes_reply_to_a_notice_is_not_the_answer():
    notice = typed("<task-notification>The build has ended</task-notification>")
    lines = [typed(ASK), answer(ANSWER), notice, answer("That was the old build."), notice, answer("Again.")]
    assert [each.response for each in read(log(*lines))] == [ANSWER]
    assert [each.response for each in read(log(*lines, typed("go on"), answer("Pushed.")))] == ["Pushed."]


def test_a_request_that_a_fork_copied_keeps_its_id_and_its_session():
    [first] = read(log(typed(ASK), answer(ANSWER)))
    copied = {"sessionId": "fork", "uuid": "new", "forkedFrom": {"sessionId": "s", "messageUuid": first.id}}
    again, own = read(log(typed(ASK, **copied), answer(ANSWER), typed(SHIP, sessionId="fork")))
    assert (again.id, again.session_id, own.session_id) == (first.id, "s", "fork")


def codex(*payloads):
    events = [{"timestamp": TIME, "type": "event_msg", "payload": payload} for payload in payloads]
    return list(assemble(read(as_jsonl([*one_run.codex(), *events]))))


def test_codex_gives_an_outcome_for_each_request_with_its_tokens_and_its_end():
    usage = {"total_token_usage": {"total_tokens": 90}, "last_token_usage": {"total_tokens": 40}}
    counted = {"type": "token_count", "info": usage}
    asked = {"type": "user_message", "message": f"# Open files: a.py\n## My request for Codex:\n{SHIP}"}
    first, second = codex(asked, counted, counted, {"type": "error", "message": "Usage limit reached"})
    assert (first.error, first.release, first.session_id) == (None, "0.47.0", "s")
    assert (second.text, second.tokens, second.error) == (SHIP, 40, "Usage limit reached")
    assert first.id != second.id
    assert codex({"type": "turn_aborted", "reason": "interrupted"})[0].signals == ("user_frustrated",)


def test_a_subagents_rollout_holds_no_request():
    lines = one_run.codex()
    lines[0]["payload"]["source"] = {"subagent": "review"}
    assert read(as_jsonl(lines)) == []


@pytest.mark.parametrize(
    ("status", "signals", "error"),
    [
        ("submitted (exit_cost)", ("gave_up",), None),
        ("LimitsExceeded", ("gave_up",), None),
        ("exit_api", (), "exit_api"),
    ],
)
def test_swe_agents_exit_status_says_how_the_run_ended(status, signals, error):
    [outcome] = joined({"a.traj": one_run.swe_agent() | {"info": {"exit_status": status}}})
    assert (outcome.signals, outcome.error) == (signals, error)


@pytest.mark.parametrize(
    "verdicts",
    [
        {"resolved_ids": ["a-1"], "unresolved_ids": [], "error_ids": ["a-2"], "total_instances": 2},
        {"resolved": ["a-1"], "generated": ["a-1", "a-2"]},
        {"a-1": {"resolved": True}, "a-2": {"resolved": False, "patch_exists": True}},
        "Instance ID;Resolved\na-1;TRUE\na-2;FALSE\n",
    ],
)
def test_a_second_file_gives_the_verdicts_whichever_comes_first(verdicts):
    files = {
        "big/a-1/a-1.traj": one_run.swe_agent(),
        "big/a-2.traj": one_run.swe_agent(),
        "results": verdicts,
    }
    for order in (files, dict(reversed(files.items()))):
        found = sorted((each.id, each.release, each.success) for each in joined(order))
        assert found == [("a-1", "big", True), ("a-2", "big", False)]


def test_harbors_result_is_the_verdict_of_the_trajectory_beside_it():
    result = {
        "trial_name": "dates__x1",
        "task_name": "dates",
        "verifier_result": {"rewards": {"reward": 1.0}},
    }
    [outcome] = joined(
        {"job/dates__x1/agent/trajectory.json": one_run.atif(), "job/dates__x1/result.json": result}
    )
    assert (outcome.id, outcome.success) == ("dates__x1", True)


def test_a_subagents_steps_bear_its_name():
    helper = one_run.atif() | {"trajectory_id": "h", "agent": {"name": "searcher"}}
    main = one_run.atif() | {"subagent_trajectories": [helper]}
    main["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [{"trajectory_id": "h"}]
    [outcome] = read(json.dumps(main))
    assert [step.agent for step in outcome.steps] == ["terminus-2", "searcher", "searcher", "terminus-2"]


def test_a_trial_that_broke_is_a_failure_and_a_bad_trial_spoils_no_other():
    broke = TRIAL | {"is_resolved": None, "failure_mode": "agent_timeout", "total_input_tokens": 70}
    broke |= {"agent_started_at": TIME, "agent_ended_at": "2026-02-10T21:06:00Z"}
    bad, outcome = read(json.dumps({"results": [broke | {"instruction": ""}, broke]}))
    assert bad.cause == "task dates: the transcript has no text from the user"
    assert (outcome.success, outcome.error, outcome.tokens, outcome.seconds) == (
        False,
        "agent_timeout",
        70,
        360,
    )


def test_deepevals_conversations_are_runs_too():
    turns = [{"role": "user", "content": ASK}, {"role": "assistant", "content": ANSWER}]
    cases = [{"name": "c", "success": success, "turns": turns} for success in (True, False)]
    first, second = read(json.dumps({"testCases": [], "conversationalTestCases": cases}))
    assert (first.text, first.response, first.success, second.success) == (ASK, ANSWER, True, False)
    assert first.id != second.id
