import pytest

from openworld.flows.formats.traces.documents import recognise
from openworld.flows.formats.traces.scores import read_verdict
from openworld.schemas.config import FailureConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Score
from tests.flows.formats.traces.samples import records


@pytest.mark.parametrize(
    ("fields", "settings", "success"),
    [
        ({"reward": 0.0}, {}, False),
        ({"score": "0,9"}, {}, True),
        ({"passed": "TRUE"}, {}, True),
        ({"failed": True}, {}, False),
        ({"success": True, "score": 0.1}, {}, True),
        ({"feedback": "Thumbs down"}, {}, False),
        ({"feedback": {"value": -1}}, {}, False),
        ({"scores": [{"name": "accuracy", "value": 1}], "metrics": {"toxicity": 0.8}}, {}, False),
        ({"trial": 0, "cost": 0.1, "min_reward": 0, "answer": "pass"}, {}, None),
        ({"score": float("nan")}, {}, None),
        ({"score": 4}, {}, None),
        ({"csat": 2, "reward": 1}, {"score": "CSAT", "threshold": 3}, False),
        ({"csat": 3}, {"score": "csat", "threshold": 3}, True),
        ({"success": False}, {"score": "csat", "threshold": 3}, False),
        ({"retries": 4}, {"score": "retries", "threshold": 3, "higher_is_better": False}, False),
        ({"status": "Escalated"}, {"labels": ("escalated",)}, False),
    ],
)
def test_a_verdict_is_read_from_the_scores_beside_the_text(fields, settings, success):
    assert read_verdict(fields, FailureConfig(**settings)) is success


def test_a_score_on_an_unknown_scale_is_pointed_out(caplog):
    read_verdict({"tone_quality": 4}, FailureConfig())
    assert "failure.threshold" in caplog.text


def test_a_record_with_an_id_and_a_verdict_and_no_text_is_a_score():
    failed, valued = records(
        {"id": 1, "success": False, "text": None}, {"trace_id": "t", "outcome": {"value": -1}}
    )
    assert (failed.outcome_id, failed.success, failed.outcome) == ("1", False, None)
    assert (valued.outcome_id, valued.success, valued.outcome) == ("t", None, Score(-1))
    with pytest.raises(BadRecordError, match=r"outcome\.value"):
        records({"id": "r1", "outcome": {"value": 7}})


@pytest.mark.parametrize(
    "document",
    [
        {"id": "r1"},
        {"success": False},
        {"id": "r1", "success": False, "text": ""},
        {"id": 1, "prompt": "a", "score": 1},
    ],
)
def test_other_records_are_not_scores(document):
    assert recognise(document) is None
