"""Small valid values to write to a store."""

from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import BaselineSource, Category, Cause, CauseKind, Gap, Severity, Status
from openworld.schemas.novelty import Cluster, Fingerprint, Response, Result
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.solution import MarkOutOfScope, Solution, Source
from openworld.schemas.time import DAY, utc
from openworld.schemas.update import Accepted, Context, Update

START = 1_767_225_600.0  # 2026-01-01
CONTEXT = "c0ffee00c0ffee00"


def context(day=0, context_hash=CONTEXT, **fields):
    defaults = {
        "context": {"tenant": "acme"},
        "outcome_count": 40,
        "success_count": 25,
        "failure_count": 12,
        "known_count": 20,
        "late_count": 0,
        "fingerprint_count": 1,
        "cluster_count": 1,
        "outlier_count": 2,
        "similarity_threshold": 0.7,
        "dbscan_eps": 0.4,
    }
    return Context(context_hash=context_hash, clock=utc(START + day * DAY), **defaults | fields)


def update(revision, *, day=0, context_hash=CONTEXT, **fields):
    lists = "outcomes memberships merges events receipts fingerprints clusters gaps removed"
    lists += " rejects revisions buckets"
    defaults = {name: [] for name in lists.split()} | {
        "base": revision - 1,
        "full": False,
        "context": context(day, context_hash),
        "window_start": 0.0,
    }
    return Update(context_hash=context_hash, revision=revision, **defaults | fields)


def accepted(number, *, day=0, failed=True, **fields):
    defaults = {"id": f"o{number}", "text": f"request {number}", "origin": Origin("log.jsonl", number)}
    outcome = Outcome(time=START + day * DAY, context={}, context_hash=CONTEXT, **defaults | fields)
    return Accepted(number=number, outcome=outcome, failed=failed, result=Result.NOVEL_OUTLIER, novelty=0.5)


def solution(id_):
    return Solution(
        id=id_,
        description="Tell users that refunds are out of scope.",
        action=MarkOutOfScope("no refund tool"),
        confidence=0.5,
        source=Source.TEMPLATE,
    )


def gap(id_, **fields):
    defaults = {
        "context_hash": CONTEXT,
        "context": {"tenant": "acme"},
        "title": "refund order",
        "description": "Refund requests fail.",
        "category": Category.NOVEL_DOMAIN,
        "severity": Severity.MEDIUM,
        "status": Status.CONFIRMED,
        "regressed": False,
        "failure_count": 12,
        "outcome_count": 15,
        "session_count": 9,
        "failure_rate": 0.8,
        "failure_rate_interval": (0.55, 0.93),
        "baseline_rate": 0.04,
        "baseline_source": BaselineSource.MEASURED,
        "expected_rate": 0.7,
        "avoidable_failures": 10,
        "negative_attribution_sum": 0.0,
        "low_confidence_count": 0,
        "examples": ("please refund my order",),
        "causes": (Cause(kind=CauseKind.ERROR, value="NoSuchTool", share=0.75, baseline_share=0.01),),
        "onset": utc(START),
        "first_seen": utc(START),
        "last_seen": utc(START + DAY),
        "confirmed_at": utc(START + DAY),
        "solutions": (),
    }
    return Gap(id=id_, **defaults | fields)


def cluster(id_, **fields):
    defaults = {
        "context_hash": CONTEXT,
        "member_count": 3,
        "density": 0.8,
        "response": Response.LOG_CLUSTER,
        "examples": ("book a flight",),
        "centroid": b"\x00\x3c\x00\x00",
    }
    return Cluster(id=id_, first_seen=utc(START), last_seen=utc(START), **defaults | fields)


def fingerprint(id_, **fields):
    defaults = {
        "context_hash": CONTEXT,
        "example": "reset my password",
        "learning_category": None,
        "use_count": 1,
        "manual": False,
    }
    return Fingerprint(id=id_, first_seen=utc(START), last_seen=utc(START), **defaults | fields)


def event(sequence, *, day=0, **fields):
    defaults = {
        "context_hash": CONTEXT,
        "gap_id": "aa11",
        "old_status": Status.MONITORING,
        "new_status": Status.CONFIRMED,
        "severity": Severity.MEDIUM,
        "title": "refund order",
        "regressed": False,
    }
    time = utc(START + day * DAY)
    return GapStatusChanged(event_id=f"e{sequence}", sequence=sequence, time=time, **defaults | fields)


def reject(position, **fields):
    defaults = {"source": "log.jsonl", "cause": "text is empty", "record": '{"text": ""}'}
    return Reject(id=f"r{position}", position=position, **defaults | fields)
