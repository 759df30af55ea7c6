"""A signal fails runs only where the context's own verdicts do not contradict it."""

import json

import pytest

from openworld.flows.runtime.runner import run
from tests.flows.traffic import PROJECTION, START, stored, write

REFUSAL = "I'm sorry, but I can't help with that."


def read(folder, *batches):
    """Each batch is a run of the job, and holds answers with their verdicts."""
    number = 0
    for batch in batches:
        records = [
            {"id": str(n), "time": START + n, "text": f"question {n}", "response": said, "success": success}
            for n, (said, success) in enumerate(batch, number)
        ]
        number += len(batch)
        source = write(folder / f"{number}.jsonl", [json.dumps(each) + "\n" for each in records])
        run([source], state=folder / "state", config=PROJECTION)
    return [row["failed"] for row in stored(folder / "state")["outcomes"]]


OTHERS = [("Done.", n % 5 > 0) for n in range(40)]
UNJUDGED = [(REFUSAL, None), ("", None)]


@pytest.mark.parametrize(
    ("verdicts", "failed"), [([True] * 12, None), ([False] * 12, True), ([True] * 4, True)]
)
def test_refusals_that_people_call_right_stop_failing_earlier_and_later_runs(tmp_path, verdicts, failed):
    found = read(tmp_path, UNJUDGED + OTHERS + [(REFUSAL, each) for each in verdicts], UNJUDGED)
    assert found[:2] == found[-2:] == [failed, True]


def test_a_signal_counts_again_once_verdicts_bear_it_out(tmp_path):
    assert read(tmp_path, UNJUDGED + OTHERS + [(REFUSAL, True)] * 12, [(REFUSAL, False)] * 30)[0] is True
