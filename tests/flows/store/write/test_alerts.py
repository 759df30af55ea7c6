"""Which updates become alerts, on every backend."""

import pytest

from openworld.flows.store.queues.outbox import Fate
from openworld.schemas.gap import Severity, Status
from openworld.schemas.time import DAY
from openworld.schemas.update import Group, Membership, Merge
from tests.flows.store.rows import accepted, event, gap, update

LOW, MEDIUM, HIGH = Severity
MONITORING, CONFIRMED, DISMISSED, RESOLVED = Status


def becomes(sequence, gap_id, old, new, severity, **fields):
    change = event(sequence, gap_id=gap_id, old_status=old, new_status=new, severity=severity, **fields)
    return {"events": [change], "gaps": [gap(gap_id, status=new, severity=severity)]}


def stands(gap_id, severity, status=CONFIRMED):
    return {"gaps": [gap(gap_id, status=status, severity=severity)]}


def absorbs(step, old_id):
    return step | {"merges": [Merge(Group.GAP, old_id, step["gaps"][0].id)], "removed": [old_id]}


def batched(steps, size):
    """The updates of a detector that took `size` steps at a time: it shows each gap as it ends up."""
    for base in range(0, len(steps), size):
        batch = steps[base : base + size]
        names = ("events", "merges", "removed", "gaps")
        lists = {name: [each for step in batch for each in step.get(name, [])] for name in names}
        lists["gaps"] = list({g.id: g for g in lists["gaps"] if g.id not in lists["removed"]}.values())
        yield update(base + len(batch), base=base, **lists)


def released(store):
    store.outbox.release(store.outbox.held(), 0)
    return store.outbox.pending("json", 100)


def news(store):
    return [f"{entry.alert.type.name.lower()} {entry.alert.severity}" for entry in released(store)]


STORIES = {
    "rises": (
        [becomes(1, "a", MONITORING, CONFIRMED, LOW), stands("a", MEDIUM), stands("a", HIGH)],
        ["confirmed low", "escalated medium", "escalated high"],
    ),
    "wavers": (
        [becomes(1, "a", None, CONFIRMED, MEDIUM), *(stands("a", each) for each in (HIGH, MEDIUM, HIGH))],
        ["confirmed medium", "escalated high"],
    ),
    "is only monitored": ([becomes(1, "a", None, MONITORING, LOW), stands("a", HIGH, MONITORING)], []),
    "comes back": (
        [
            becomes(1, "a", MONITORING, CONFIRMED, LOW),
            stands("a", MEDIUM),
            becomes(2, "a", CONFIRMED, RESOLVED, MEDIUM),
            stands("a", HIGH, RESOLVED),
            becomes(3, "a", RESOLVED, CONFIRMED, HIGH, regressed=True),
        ],
        ["confirmed low", "escalated medium", "regressed high"],
    ),
    "is dismissed": (
        [
            becomes(1, "a", MONITORING, CONFIRMED, LOW),
            becomes(2, "a", CONFIRMED, DISMISSED, LOW),
            stands("a", HIGH, DISMISSED),
        ],
        ["confirmed low"],
    ),
    "hands its status on": (
        [
            becomes(1, "b", MONITORING, CONFIRMED, MEDIUM),
            absorbs(becomes(2, "a", MONITORING, CONFIRMED, MEDIUM, merged_id="b"), "b"),
            stands("a", HIGH),
        ],
        ["confirmed medium", "escalated high"],
    ),
    "absorbs a worse one": (
        [
            becomes(1, "a", MONITORING, CONFIRMED, LOW),
            becomes(2, "b", MONITORING, CONFIRMED, HIGH),
            absorbs(stands("a", HIGH), "b"),
        ],
        ["confirmed low", "confirmed high"],
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_gap_makes_the_same_alerts_however_it_was_batched(store, story):
    steps, expected = STORIES[story]
    ids = set()
    for size in range(1, len(steps) + 1):
        store.write([update(0, base=0, full=True, context=None)])
        store.write(list(batched(steps, size)), ["json"])
        assert news(store) == expected
        ids.add(tuple(entry.alert.id for entry in released(store)))
    assert len(ids) == 1


def test_alerts_rewind_and_a_release_does_not_reach_their_replay(store):
    store.write([update(1, **becomes(1, "a", MONITORING, CONFIRMED, MEDIUM))], ["json"])
    store.write([update(2, **stands("a", HIGH))], ["json"])
    before_the_crash = store.outbox.held()
    store.write([update(2, full=True, **stands("a", MEDIUM))], ["json"])
    assert store.outbox.waiting() == {"json": 1}
    store.write([update(3, **stands("a", HIGH))], ["json"])
    store.outbox.release(before_the_crash, 0)
    assert len(store.outbox.pending("json", 100)) == 1
    assert news(store) == ["confirmed medium", "escalated high"]


def test_a_repeated_write_adds_no_alert(store):
    for _ in range(2):
        store.write(list(batched(STORIES["rises"][0], 1)), ["json", "slack"])
    assert store.outbox.waiting() == {"json": 3, "slack": 3}


def test_an_endpoint_added_later_hears_only_what_is_new(store):
    store.write([update(1, **becomes(1, "a", MONITORING, CONFIRMED, LOW)), update(2, **stands("a", MEDIUM))])
    store.write([update(3, full=True, **stands("a", HIGH))], ["json"])
    assert news(store) == ["escalated high"]


def test_an_alert_links_to_its_own_latest_web_traces(store):
    urls = ["https://t/1", "HTTP://t/2", "javascript:alert(1)", None, "https://t/1", "https://t/moved"]
    outcomes = [accepted(number, url=url) for number, url in enumerate(urls, 1)]
    moves = [Membership(Group.GAP, number, "a") for number in range(1, 7)]
    store.write([update(1, outcomes=outcomes, memberships=moves)])
    confirmation = becomes(1, "a", MONITORING, CONFIRMED, LOW)
    store.write([update(2, memberships=[Membership(Group.GAP, 6, None)], **confirmation)], ["json"])
    assert released(store)[0].alert.traces == ("https://t/1", "HTTP://t/2")


def test_the_outbox_gives_up_and_forgets(store):
    store.write(list(batched(STORIES["rises"][0], 1)), ["json"])
    store.outbox.settle(released(store)[:1], Fate.DELIVERED, 5)
    assert (store.outbox.expire(10, 60), store.outbox.expire(70, 60)) == (0, 2)
    assert (store.outbox.waiting(), store.outbox.delivery_times("json", 0)) == ({}, [5])
    store.outbox.expire(8 * DAY, 60)
    assert store.outbox.delivery_times("json", 0) == []
