"""The three laws, on knowledge drawn from few values so that its parts collide often."""

from functools import reduce

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.operators.knowledge import merge
from openworld.schemas.base import digest
from openworld.schemas.knowledge import Calibrated, Knowledge, Report, Ruling
from tests.operators.knowledge.values import knowing, learned, precedent, shared

ANN = digest("ann")

origins = st.sampled_from(["eu", "us", "staging"])
times = st.sampled_from([1.0, 2.0, 3.0])
counts = st.integers(1, 3)
fingerprints = st.builds(
    shared,
    user=st.sampled_from([None, ANN]),
    first_seen=times,
    last_seen=times,
    example=st.sampled_from(["call [phone]", "call 555"]),
    learning_category=st.sampled_from([None, "solution", "preference"]),
    value=st.sampled_from([0.5, 1.0]),
    manual=st.booleans(),
    uses=st.dictionaries(origins, counts),
)
precedents = st.builds(precedent, ruling=st.sampled_from(Ruling), ruled_at=times)
patterns = st.builds(learned, user_id=st.sampled_from([None, "ann", "bob"]), occurrences=counts)
reports = st.builds(
    Report, counts, st.frozensets(precedents, max_size=2), st.frozensets(patterns, max_size=2)
)
knowledge = st.builds(
    lambda fingerprints, **parts: merge(knowing(*fingerprints, **parts), Knowledge()),
    st.lists(fingerprints, max_size=4),
    reports=st.dictionaries(origins, reports, max_size=2),
    tombstones=st.dictionaries(st.sampled_from([ANN, digest("bob")]), times),
    calibration=st.none()
    | st.builds(Calibrated, st.booleans(), counts, st.sampled_from([0.2, 0.3]), st.just(0.3)),
)
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@seeded
@given(knowledge, knowledge)
def test_the_merge_is_commutative(a, b):
    assert merge(a, b) == merge(b, a)


@seeded
@given(knowledge, knowledge, knowledge)
def test_the_merge_is_associative(a, b, c):
    assert merge(merge(a, b), c) == merge(a, merge(b, c))


@seeded
@given(knowledge, knowledge)
def test_the_merge_is_idempotent(a, b):
    assert merge(a, a) == a
    assert merge(merge(a, b), b) == merge(a, b)


def test_each_origin_is_counted_once_at_its_highest():
    told = [{"eu": 5}, {"eu": 3, "us": 2}, {"eu": 5, "us": 1}]
    (merged,) = reduce(merge, (knowing(shared(uses=uses)) for uses in told)).fingerprints.values()
    assert merged.uses == {"eu": 5, "us": 2}


def test_a_tombstone_buries_what_its_user_said_up_to_its_time():
    earlier, later, others = shared(user=ANN, first_seen=1), shared(user=ANN, first_seen=3), shared()
    report = Report(1, patterns=frozenset([learned(user_id="ann"), learned(user_id="bob")]))
    merged = merge(knowing(earlier, later, others, reports={"eu": report}), Knowledge(tombstones={ANN: 2.0}))
    assert merged.fingerprints.keys() == {later.key, others.key}
    assert merged.reports["eu"].patterns == {learned(user_id="bob")}


def test_a_later_edition_takes_back_what_an_earlier_one_said():
    earlier = Report(1, frozenset([precedent(ruling=Ruling.DISMISSED)]))
    later = msgspec.structs.replace(earlier, edition=2, precedents=frozenset())
    assert merge(knowing(reports={"eu": later}), knowing(reports={"eu": earlier})).reports == {"eu": later}
