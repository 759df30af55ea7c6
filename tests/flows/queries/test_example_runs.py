from contextlib import closing

import pytest

from openworld.flows.queries.example_runs import with_example_runs
from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from openworld.schemas.gap import Cause, CauseKind, Kind
from openworld.schemas.outcome import Step
from openworld.schemas.update import Group, Membership
from openworld.schemas.vector import unit
from tests.flows.store.rows import accepted, gap, update
from tests.flows.stored_world import StoredWorld
from tests.operators.world import centre


@pytest.mark.parametrize(
    ("kind", "subject", "step"),
    [(Kind.TOPIC, None, 1), (Kind.ERROR, "bounced", 2), (Kind.TOOL, "mail", 2), (Kind.TOOL, "find", 0)],
)
def test_the_step_shown_is_the_gaps_subject_or_else_its_cause(tmp_path, kind, subject, step):
    cause = Cause(kind=CauseKind.ERROR, value="the table # is locked", share=1, baseline_share=0)
    steps = (Step("find"), Step("query", error="the table orders is locked"), Step("mail", error="bounced"))
    first = update(
        1,
        outcomes=[accepted(1, steps=steps), accepted(2)],
        memberships=[Membership(Group.GAP, number, "aa11") for number in (1, 2)],
        gaps=[gap("aa11", kind=kind, subject=subject, causes=(cause,))],
    )
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        store.write([first])
        with store.reading() as reader:
            runs = with_example_runs(reader, reader.gap("aa11")).example_runs
    assert [(run.failure.id, run.failed_step) for run in runs] == [("o1", step), ("o2", None)]


@pytest.mark.parametrize(("likeness", "shown"), [(0.6, False), (0.8, True)])
def test_a_success_is_shown_only_if_it_passes_the_contexts_threshold(tmp_path, likeness, shown):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        world = StoredWorld(store, novelty={"similarity_threshold": 0.7}).routine(36)
        aside = unit(centre("fees") - (centre("fees") @ centre("taxes")) * centre("taxes"))
        world.succeed("fees", vector=likeness * centre("taxes") + (1 - likeness**2) ** 0.5 * aside)
        world.fail("taxes", 12, vector=centre("taxes"))
        with store.reading() as reader:
            [run] = with_example_runs(reader, world.gap).example_runs
    assert (run.success is not None) == shown
