"""Small files that a release has misread. `expected.json` gives the right outcomes of each."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from openworld.flows.privacy import Redactor
from openworld.operators.facts.verdict import judge
from openworld.operators.join.assembly import assemble
from openworld.operators.signals.run import failing_signals
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from tests.flows.formats.samples import read

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text())


def outcomes(*names):
    records = [record for name in names for record in read((INPUTS / name).read_bytes())]
    results = assemble(map(Redactor(Config().privacy).record, records))
    return [each for each in results if isinstance(each, Outcome)]


def failed(outcome):
    verdict = judge(outcome, failing_signals(Config().failure))
    return verdict.failed or (None if verdict.inferred else verdict.failed)


def fits(outcome, wanted):
    checks = {
        "text_has": lambda part: part in outcome.text,
        "text_lacks": lambda part: part not in outcome.text,
        "failed": lambda verdict: failed(outcome) is verdict,
        "tools": lambda tools: outcome.tools == tuple(tools),
        "time": lambda time: outcome.time == datetime.fromisoformat(time).timestamp(),
    }
    return all(
        checks[k](value) if k in checks else getattr(outcome, k) == value for k, value in wanted.items()
    )


@pytest.mark.parametrize("case", CASES, ids=[case["files"][0] for case in CASES])
def test_a_file_gives_its_expected_outcomes_and_no_others(case):
    left = outcomes(*case["files"])
    for wanted in case["outcomes"]:
        found = next((outcome for outcome in left if fits(outcome, wanted)), None)
        assert found, f"no {wanted} among {[(each.text, failed(each), each.error) for each in left]}"
        left.remove(found)
    assert [each.text for each in left if failed(each) or "others" not in case] == []


def test_the_spans_and_logs_of_a_real_sdk_are_one_request():
    [outcome] = outcomes("otel-openai-spans.pb", "otel-openai-logs.pb")
    assert outcome.text == "Send this NDA for signature"
    assert {each.context["environment"] for each in outcomes("langfuse-sdk.pb")} == {"staging"}
