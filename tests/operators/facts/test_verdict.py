import pytest

from openworld.operators.facts.verdict import judge
from tests.operators.world import outcome


@pytest.mark.parametrize(
    ("fields", "signals"),
    [
        ({"success": False}, ["task_failed"]),
        ({"success": False, "outcome": {"value": 1, "confidence": 1}}, ["task_failed"]),
        ({"outcome": {"value": -0.01}}, ["task_failed"]),
        ({"error": "Timeout"}, ["task_failed"]),
        ({"success": True, "attribution": {"value": -0.11}}, ["negative_outcome"]),
        ({"attribution": {"activated": False}}, ["injection_ignored"]),
        ({"extraction": {"failed": True}}, ["extraction_failed"]),
        ({"extraction": {"confidence": 0.0}}, ["low_confidence"]),
        (
            {"error": "x", "attribution": {"value": -1}, "extraction": {"failed": True, "confidence": 0.29}},
            ["task_failed", "negative_outcome", "extraction_failed", "low_confidence"],
        ),
    ],
)
def test_a_failure_carries_every_signal_that_applies(fields, signals):
    verdict = judge(outcome(**fields))
    assert (verdict.failed, list(verdict.signals)) == (True, signals)


@pytest.mark.parametrize(
    "fields",
    [
        {"success": True},
        {"success": True, "error": "retried", "outcome": {"value": -1}},
        {"outcome": {"value": 0.51, "confidence": 0.71}},
    ],
)
def test_a_success_is_declared_or_scored_high_with_confidence(fields):
    assert judge(outcome(**fields)).failed is False


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"outcome": {}, "attribution": {}, "extraction": {}},
        {"outcome": {"value": 0.9}},
        {"outcome": {"value": 0.5, "confidence": 1}},
        {"outcome": {"value": 1, "confidence": 0.7}},
        {"outcome": {"value": 0}},
        {"attribution": {"value": -0.1}},
        {"attribution": {"activated": False, "withheld": True}},
        {"extraction": {"confidence": 0.3, "failed": False}},
    ],
)
def test_missing_and_borderline_values_are_evidence_of_nothing(fields):
    assert judge(outcome(**fields)).failed is None
