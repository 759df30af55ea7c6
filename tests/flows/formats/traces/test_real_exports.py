"""Files as real tools wrote them. They are other people's, so they lie outside the repository."""

import json
from pathlib import Path

import pytest

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.documents import read_document, recognise
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin
from tests.flows.formats.traces.samples import PLACE

FOLDER = Path(__file__).parents[5] / "shared" / "data" / "traces"

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the exports in ../shared/data/traces")


def read(name):
    content = json.loads((FOLDER / name).read_bytes())
    place = {**PLACE, "now": 2e9, "config": Config()}
    documents = enumerate(content if isinstance(content, list) else [content])
    return list(
        assemble(
            r for n, d in documents for r in read_document(recognise(d), d, Reading(Origin(name, n), **place))
        )
    )


@pytest.mark.parametrize(
    ("name", "ending", "tools"),
    [
        ("otlp_genai_tempo.json", "helm releases", 1),
        ("otlp_openinference_rag.json", "Q4 2023", 0),
        ("langfuse_agentprism.json", "your name", 0),
        ("langfuse_pydantic_ai_tools.json", "'programming'.", 3),
    ],
)
def test_each_trace_is_one_outcome_with_the_request_as_its_text(name, ending, tools):
    [outcome] = read(name)
    assert outcome.text.endswith(ending)
    assert len(outcome.text) < 100
    assert len(outcome.tools or ()) == tools


def test_tau_bench_is_judged_by_its_rewards_and_not_by_its_tool_errors():
    outcomes = read("chat_tau_airline_gpt4o.json")
    assert len({outcome.id for outcome in outcomes}) == 200
    assert sum(outcome.success is False for outcome in outcomes) == 116
    passed = [outcome for outcome in outcomes if outcome.success]
    assert sum(any(step.error for step in outcome.steps or ()) for outcome in passed) == 9
    assert all(20 < len(outcome.text) < 1000 for outcome in outcomes)
