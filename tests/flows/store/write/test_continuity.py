"""A store that is older than the state."""

import shutil
from contextlib import closing

import pytest

from openworld.flows.runtime import runner
from openworld.flows.store import open_store
from openworld.schemas.commands import RenameGap
from openworld.schemas.config import Config, StoreConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.store.rows import CONTEXT, accepted, update
from tests.flows.traffic import PROJECTION, stored, traffic, write

LINES = [line.replace("south", "north") for line in traffic(160)]


def test_a_restored_database_is_refused_until_its_hole_is_accepted(tmp_path):
    state, file, url = tmp_path / "state", tmp_path / "db", f"sqlite:///{tmp_path}/db"

    def run(count, **settings):
        config = Config(embedding=PROJECTION.embedding, store=StoreConfig(url=url, **settings))
        runner.run([write(tmp_path / "log.jsonl", LINES[:count])], state=state, config=config)
        return stored(state, url)

    def opened():
        return closing(open_store(StoreConfig(url=url), state, create=False))

    def rename(title):
        with opened() as store:
            return store.queue(RenameGap(context_hash=gap["context_hash"], gap_id=gap["id"], title=title))

    gap = run(140)["gaps"][0]
    shutil.copy(file, tmp_path / "dump")
    rename("one"), rename("two")
    newest = run(160)
    shutil.copy(tmp_path / "dump", file)
    passed_over = rename("three")

    with pytest.raises(OpenworldError, match="the store is older than the state"):
        run(160)
    mended = run(160, lost_history="accept")
    assert (mended["gaps"], mended["contexts"]) == (newest["gaps"], newest["contexts"])
    with opened() as store, store.reading() as reader:
        assert "send this command again" in reader.receipt(passed_over).error
    rename("four")
    assert "four" in [each["title"] for each in run(160)["gaps"]]


@pytest.mark.parametrize("written", [[], [update(1)]])
def test_a_start_refuses_a_context_whose_history_is_missing(store, written):
    store.write(written)
    with pytest.raises(OpenworldError, match=f"older than the state: .* context {CONTEXT}"):
        store.write([update(3, full=True)])


def test_writes_that_a_failover_lost_end_the_run_whatever_is_accepted(new_store):
    store = new_store(lost_history="accept")
    store.write([update(1)])
    with pytest.raises(OpenworldError, match="has lost writes of this run"):
        store.write([update(3, outcomes=[accepted(3)])])


def test_the_gaps_of_a_deleted_store_come_back_from_the_snapshot(tmp_path):
    state, log = tmp_path / "state", write(tmp_path / "log.jsonl", traffic(300))
    runner.run([log], state=state, config=PROJECTION)
    before = stored(state)
    assert before["gaps"]
    (state / "store.sqlite").unlink()

    with pytest.raises(OpenworldError, match=r'holds state: .* store\.lost_history = "accept"'):
        runner.run([log], state=state, config=PROJECTION)
    runner.run([log], state=state, config=Config(store=StoreConfig(lost_history="accept")))
    after = stored(state)
    for part in ("contexts", "gaps", "clusters", "fingerprints"):
        assert after[part] == before[part]
    with closing(open_store(StoreConfig(), state, create=False)) as store, store.reading() as reader:
        assert reader.vectors.pipeline().backend == "projection"  # without which there is no advice
    more = write(tmp_path / "more.jsonl", traffic(10, seed=2))
    assert runner.run([more], state=state, config=PROJECTION).accepted == 10
