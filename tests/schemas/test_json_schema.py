import json
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from jsonschema import Draft202012Validator

from openworld.schemas import events
from openworld.schemas.gap import Severity, Status
from openworld.schemas.json_schema import json_schemas
from openworld.schemas.novelty import Response, Result
from openworld.schemas.outcome import OutcomeRecord
from openworld.schemas.solution import Solution

ROOT = Path(__file__).parents[2]
TIME = datetime(2026, 3, 14, tzinfo=UTC)
COMMON = {"event_id": "e", "context_hash": "c", "sequence": 1, "time": TIME}
SOLUTION = msgspec.convert(
    {
        "id": "s",
        "description": "Add examples",
        "action": {"kind": "add_examples", "count": 3, "examples": ["a", "b", "c"]},
        "confidence": 0.7,
        "source": "template",
    },
    Solution,
)
EVENTS = [
    events.NoveltyDetected(
        **COMMON, outcome_id="o", result=Result.NOVEL_OUTLIER, novelty=0.8, response=Response.MONITOR
    ),
    events.ClusterUpdated(
        **COMMON, cluster_id="k", member_count=3, density=0.7, change=events.ClusterChange.CREATED
    ),
    events.GapStatusChanged(
        **COMMON,
        gap_id="g",
        old_status=None,
        new_status=Status.MONITORING,
        severity=Severity.LOW,
        title="refunds",
        regressed=False,
    ),
    events.SolutionsGenerated(**COMMON, gap_id="g", solutions=(SOLUTION,)),
    events.StrategyFeedback(**COMMON, reason="failing", gap_id="g", exploration_bonus=0.2, expires_at=TIME),
    events.SolutionApplied(**COMMON, gap_id="g", solution=SOLUTION),
    events.SolutionWithdrawn(**COMMON, gap_id="g", solution=SOLUTION),
]


def validator(name):
    schema = json_schemas()[name]
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", json_schemas())
def test_the_published_schema_is_current(name):
    published = json.loads((ROOT / "docs/schemas" / name).read_bytes())
    assert published == json.loads(json.dumps(json_schemas()[name])), "run `make schemas`"


def test_every_kind_of_event_validates_but_not_without_its_id():
    assert {type(event) for event in EVENTS} == set(get_args(events.Event))
    schema = validator("event.schema.json")
    for event in json.loads(msgspec.json.encode(EVENTS)):
        schema.validate(event)
        del event["event_id"]
        assert not schema.is_valid(event)


def test_the_sample_outcomes_validate():
    schema = validator("outcome.schema.json")
    for line in (ROOT / "examples/outcomes.jsonl").read_bytes().splitlines():
        schema.validate(json.loads(line))
    schema.validate({"text": "hi", "success": None, "unknown": 1})


@pytest.mark.parametrize("record", [{}, {"text": 1}, {"text": "hi", "outcome": {"value": 2}}])
def test_a_bad_record_does_not_validate(record):
    assert not validator("outcome.schema.json").is_valid(record)


@pytest.mark.parametrize(
    ("page", "kinds"), [("record.md", [OutcomeRecord]), ("events.md", get_args(events.Event))]
)
def test_the_docs_name_every_field(page, kinds):
    text = (ROOT / "docs/reference" / page).read_text(encoding="utf-8")
    assert [name for kind in kinds for name in kind.__struct_fields__ if f"`{name}`" not in text] == []
