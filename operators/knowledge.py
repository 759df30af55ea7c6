"""The merge of knowledge: commutative, associative and idempotent.

Each part is merged by a union or a maximum, and a tombstone matches on fields that no merge changes.
"""

from collections.abc import Callable, Mapping
from heapq import nlargest
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from openworld.schemas.base import digest
from openworld.schemas.config import LimitsConfig
from openworld.schemas.knowledge import Knowledge, Report, SharedFingerprint
from openworld.schemas.pattern import Pattern
from openworld.schemas.time import Seconds

K = TypeVar("K", str, int)
V = TypeVar("V")


def merge(one: Knowledge, other: Knowledge) -> Knowledge:
    tombstones = _union(one.tombstones, other.tombstones, max)
    fingerprints = _union(one.fingerprints, other.fingerprints, _merge_fingerprints)
    reports = _union(one.reports, other.reports, _merge_reports)
    return Knowledge(
        fingerprints={key: each for key, each in fingerprints.items() if not _is_forgotten(each, tombstones)},
        reports={origin: _without_users(report, tombstones) for origin, report in reports.items()},
        tombstones=tombstones,
        calibration=max(filter(None, (one.calibration, other.calibration)), default=None),
    )


def _union(one: Mapping[K, V], other: Mapping[K, V], both: Callable[[V, V], V]) -> dict[K, V]:
    """Sorted, so that not even the order of the result tells which came first."""
    merged = {**one, **other} | {key: both(one[key], other[key]) for key in one.keys() & other.keys()}
    return {key: merged[key] for key in sorted(merged)}


def _merge_fingerprints(one: SharedFingerprint, other: SharedFingerprint) -> SharedFingerprint:
    return replace(
        one,
        example=min(one.example, other.example),
        learning_category=max(one.learning_category or "", other.learning_category or "") or None,
        last_seen=max(one.last_seen, other.last_seen),
        value=max(one.value, other.value),
        manual=one.manual or other.manual,
        uses=_union(one.uses, other.uses, max),
    )


def _merge_reports(one: Report, other: Report) -> Report:
    if one.edition != other.edition:
        return one if one.edition > other.edition else other
    return Report(one.edition, one.precedents | other.precedents, one.patterns | other.patterns)


def _is_forgotten(fingerprint: SharedFingerprint, tombstones: Mapping[int, Seconds]) -> bool:
    until = None if fingerprint.user is None else tombstones.get(fingerprint.user)
    return until is not None and fingerprint.first_seen <= until


def _without_users(report: Report, tombstones: Mapping[int, Seconds]) -> Report:
    """A pattern does not date its users' words, so any that names a forgotten user is dropped."""
    kept = frozenset(each for each in report.patterns if _users(each.pattern).isdisjoint(tombstones))
    return report if len(kept) == len(report.patterns) else replace(report, patterns=kept)


def _users(pattern: Pattern) -> set[int]:
    against = (*pattern.exceptions, *(each.user_id for each in pattern.contradictions))
    named = (pattern.instance.user_id, *pattern.users, *against)
    return {digest(user_id) for user_id in named if user_id is not None}


def capped(reports: Mapping[str, Report], limits: LimitsConfig) -> dict[str, Report]:
    """Cut merged reports to a context's limits. Unlike the merge, this depends on the order of imports.

    The latest decisions stay, and the patterns of most sessions. An edition stays even if it is empty.
    """
    pack = msgspec.msgpack.encode  # breaks ties, since a set's order differs between processes
    precedents = nlargest(
        limits.gaps,
        {each for report in reports.values() for each in report.precedents},
        key=lambda each: (max(each.ruled_at, each.named_at), pack(each)),
    )
    patterns = nlargest(
        limits.patterns,
        {each for report in reports.values() for each in report.patterns},
        key=lambda each: (each.pattern.session_count, pack(each)),
    )
    return {
        origin: Report(
            each.edition, each.precedents.intersection(precedents), each.patterns.intersection(patterns)
        )
        for origin, each in reports.items()
    }
