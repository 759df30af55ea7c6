"""Real agent frameworks export to `openworld serve`, with no verdict and no setting."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.integration import scripted_agents
from tests.integration.scripted_agents import BROKEN, HEALTHY, LOOPED, REFUSED, RETRIED, RUNS
from tests.integration.served import served, start

FAILING = {REFUSED: "refused", LOOPED: "looped", BROKEN: "unrecovered_error"}


@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents"])
def test_refusals_a_loop_and_an_unrecovered_error_are_found_and_a_recovered_retry_is_not(tmp_path, framework):
    with served(tmp_path, "--job") as server:
        agent = [sys.executable, scripted_agents.__file__, framework, server.url]
        subprocess.run(agent, check=True, timeout=300, env=os.environ | {"NO_PROXY": "127.0.0.1"})
        server.until(outcome_count=RUNS * (len(HEALTHY) + 4), reject_count=0)
        gaps = {gap["id"]: gap for gap in server.get("gaps")["items"] if gap["status"] == "confirmed"}
    with start(tmp_path, "export", "outcomes", "--format", "jsonl", stdout=subprocess.PIPE) as export:
        rows = [json.loads(line) for line in export.stdout]

    found = Counter((row["text"].partition(",")[0], row["verdict_source"], *row["signals"]) for row in rows)
    expected = [(text, "inferred", signal) for text, signal in FAILING.items()]
    assert found == dict.fromkeys([*expected, *((text, None) for text in (*HEALTHY, RETRIED))], RUNS)
    assert Counter(row["gap_id"] for row in rows if row["failed"]) == dict.fromkeys(gaps, RUNS)
    assert {gap["verdict_source"] for gap in gaps.values()} == {"inferred"}
    assert sum(f"refuses {RUNS} of {RUNS} requests" in gap["description"] for gap in gaps.values()) == 1
    assert sum("503" in json.dumps([gap["subject"], gap["causes"]]) for gap in gaps.values()) == 1
