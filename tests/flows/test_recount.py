"""Whatever happens to a context, every figure and date of its gaps is a plain count of the export."""

import random
from contextlib import closing

import pytest

from openworld.flows.store import open_memory_store
from openworld.schemas.base import digest
from openworld.schemas.commands import ApplySolution, DismissGap, ForgetUser, MergeGaps, ResolveGap, SplitGap
from openworld.schemas.config import StoreConfig
from openworld.schemas.time import HOUR
from tests.flows.stored_world import StoredWorld
from tests.operators.world import HEALTHY

USERS = [f"user {n}" for n in range(12)]
SETTINGS = {
    "all kept": {},
    "short window": {"gaps": {"window_hours": 6}},
    "busy": {"limits": {"recent_outcomes": 200, "unscored_outcomes": 30}},
}


class Play:
    def __init__(self, store, seed, settings):
        self.world, self.chance, self.sent = (
            StoredWorld(store, seed=seed, **settings),
            random.Random(seed),
            {},
        )

    def outcome(self):
        chance = self.chance
        topic = chance.choice([*HEALTHY * 2, "tax", "visas", "leases"])
        tool, met = chance.choice(["search"] * 9 + ["rates"]), chance.random() < 0.04
        failed = met or chance.random() < (0.85 if topic not in HEALTHY or tool == "rates" else 0.03)
        fields = {
            "text": f"please help with {topic} {chance.randrange(9)}",
            "success": None if chance.random() < 0.1 and not met else not failed,
            "error": "HTTP 401 token expired" if met else None,
            "tools": [tool],
            "user_id": chance.choice(USERS),
            "session_id": f"s{self.world.sent // 2}",
            "time": self.world.time - chance.choice([0, 0, 0, 0, HOUR, 20 * HOUR]),
        }
        self.sent[self.world.send(topic, **fields).outcome.id] = fields

    def late_score(self):
        self.world.rescore(max(1, self.world.sent - self.chance.randrange(40)), self.chance.random() < 0.5)

    def command(self):
        world, chance = self.world, self.chance
        if len(world.confirmed) < 2:
            return
        one, other = chance.sample(world.confirmed, 2)
        kind, fields = chance.choice(
            [
                *[(MergeGaps, {"gap_id": one.id, "other_id": other.id})] * 2,
                *[(SplitGap, {"gap_id": one.id})] * 3,
                (
                    ApplySolution,
                    {"gap_id": one.id, "solution_id": one.solutions[0].id if one.solutions else ""},
                ),
                (chance.choice([ResolveGap, DismissGap]), {"gap_id": one.id}),
                (ForgetUser, {"digests": (digest(chance.choice(USERS)),), "until": world.time}),
            ]
        )
        world.command(kind, **fields)


def check(store, play, *, thinned):
    with store.reading() as reader:
        [context], gaps, outcomes = reader.contexts(), reader.gaps(), list(reader.outcomes())
    scored = [each for each in outcomes if each.failed is not None]
    for gap in gaps:
        own = [each for each in scored if each.gap_id == gap.id]
        failures = [each for each in own if each.failed]
        assert (gap.failure_count, gap.outcome_count) == (len(failures), len(own))
        assert gap.session_count == len({play.sent[each.id]["session_id"] for each in failures})
        if not failures:
            continue
        times = [each.time for each in failures]
        assert (gap.first_seen, gap.last_seen) == (min(times), max(times))
        assert gap.first_seen <= gap.onset <= gap.last_seen
        assert set(gap.examples) <= {each.text for each in failures}
        if thinned:  # a forgotten user's outcomes that were let go stay in the rates until the window passes
            continue

        recent = [each for each in own if each.time >= context.window_start]
        rest = [each for each in scored if each.gap_id != gap.id and each.time >= context.window_start]
        failed = sum(each.failed for each in recent)
        assert gap.failure_rate == pytest.approx(failed / max(len(recent), 1), abs=1e-3)
        assert gap.baseline_rate == pytest.approx(sum(each.failed for each in rest) / len(rest), abs=1e-3)
        assert not recent or f"{failed} of {len(recent)} outcomes" in gap.description
        requests = {each.text for each in recent}
        always = requests - {each.text for each in recent if not each.failed}
        assert (gap.request_count, gap.always_failing_count) == (len(requests), len(always))
        for solution in gap.solutions:
            if (since := getattr(solution.action, "since", None)) and not solution.effect:
                assert since <= gap.last_seen  # an error may have been met before it became a gap
                assert since in {gap.onset, *(each.time for each in outcomes)}
    return gaps


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("setting", SETTINGS)
def test_every_figure_is_a_count_of_the_export(seed, setting):
    with closing(open_memory_store(StoreConfig())) as store:
        play = Play(store, seed, SETTINGS[setting])
        for step in range(1, 601):
            play.outcome()
            if play.chance.random() < 0.1:
                play.late_score()
            if step % 25 == 0:
                play.command()
                gaps = check(store, play, thinned=setting == "busy")
            if step % 190 == 0:
                play.world.resume()
    assert sum(bool(gap.confirmed_at) for gap in gaps) >= 2
    assert sum(receipt.error is None for receipt in play.world.receipts) >= 8
