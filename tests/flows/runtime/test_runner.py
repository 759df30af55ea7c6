import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from msgspec.structs import replace

from openworld.flows.embedding import Embedder
from openworld.flows.runtime.runner import apply_commands, run
from openworld.flows.state.folder import held_for_run, stored_pipeline
from openworld.flows.store import Store, open_store
from openworld.schemas.commands import DismissGap
from openworld.schemas.config import EmbeddingConfig, LimitsConfig, NoveltyConfig, RecoveryConfig
from openworld.schemas.errors import OpenworldError, UsageError
from tests.flows.traffic import PROJECTION, stored, traffic, write

EVERY_BATCH = replace(PROJECTION, recovery=RecoveryConfig(snapshot_seconds=1e-6))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.jsonl", traffic(200))


def partitions(state):
    for file in sorted((state / "recovery").glob("*.sqlite3")):
        with closing(sqlite3.connect(file)) as connection, connection:
            yield connection


def finished_epochs(state):
    """Look at a copy: Bytewax has its own SQLite, whose locks do not hold against this process."""
    with TemporaryDirectory() as copy:
        shutil.copytree(state / "recovery", Path(copy) / "recovery")
        query = "SELECT worker_frontier - 1 FROM fronts"
        return max((epoch for part in partitions(Path(copy)) for (epoch,) in part.execute(query)), default=0)


def test_the_summary_and_the_progress_count_this_run_only(state, log, tmp_path):
    progress = []
    first = run([log], state=state, config=PROJECTION, on_progress=progress.append)
    assert (first.accepted, first.rejected, first.skipped) == (198, 2, 0)
    assert [reject.position for reject in first.first_rejects] == [97, 194]
    assert (progress[-1].records, progress[-1].bytes_read) == (200, progress[-1].bytes_total)
    second = run([log, write(tmp_path / "tail", traffic(200)[-5:])], state=state, config=PROJECTION)
    assert (second.accepted, second.rejected, second.skipped, second.repeated) == (0, 0, 200, 5)


def test_a_copy_counts_nothing_twice_past_the_remembered_ids(state, log, tmp_path):
    config = replace(PROJECTION, limits=LimitsConfig(remembered_ids=1))
    run([log], state=state, config=config)
    assert run([str(shutil.copy(log, tmp_path / "copy"))], state=state, config=config).accepted == 0


def test_triage_applies_the_queue_with_no_model_unless_a_run_holds_the_state(state, tmp_path, monkeypatch):
    assert not apply_commands(state, PROJECTION)
    run([write(tmp_path / "log", traffic(400))], state=state, config=PROJECTION)
    gap = stored(state)["gaps"][0]
    with closing(open_store(PROJECTION.store, state, create=False)) as store:
        store.queue(DismissGap(context_hash=gap["context_hash"], gap_id=gap["id"]))
    monkeypatch.delattr(Embedder, "embed")
    with held_for_run(state):
        assert not apply_commands(state, PROJECTION)
    assert apply_commands(state, replace(PROJECTION, novelty=NoveltyConfig(known_texts="not read")))
    after = stored(state)
    assert {each["id"]: each["status"] for each in after["gaps"]}[gap["id"]] == "dismissed"
    assert apply_commands(state, PROJECTION)
    assert stored(state) == after


def test_an_epoch_is_not_saved_until_its_store_write_has_returned(state, tmp_path, monkeypatch):
    write_updates, seen = Store.write, []

    def watched(store, *arguments):
        write_updates(store, *arguments)
        seen.append(finished_epochs(state))

    monkeypatch.setattr(Store, "write", watched)
    run([write(tmp_path / "log", traffic(800))], state=state, config=EVERY_BATCH)
    assert seen[-1] > 0
    assert all(finished < epoch for epoch, finished in enumerate(seen, 1))  # each epoch is one batch


def test_a_failed_store_write_loses_no_outcome(state, log, monkeypatch, capfd):
    def full(store, *arguments):
        raise OpenworldError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", full)
        with pytest.raises(OpenworldError, match=r"^the disk is full$"):
            run([log], state=state, config=EVERY_BATCH)
    assert capfd.readouterr().err == ""
    assert run([log], state=state, config=PROJECTION).accepted == 198


def test_a_store_that_is_ahead_is_rewound_even_by_a_run_with_no_input(state, log, tmp_path, monkeypatch):
    run([log], state=state, config=PROJECTION)
    before, write_updates = stored(state), Store.write

    def crash_after(store, updates, endpoints):
        write_updates(store, updates)
        raise OpenworldError("crash")

    more = [line.replace("south", "west") for line in traffic(90, seed=2)]
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", crash_after)
        with pytest.raises(OpenworldError):
            run([write(tmp_path / "more", more)], state=state, config=PROJECTION)
    assert stored(state) != before
    assert apply_commands(state, PROJECTION)
    assert stored(state) == before


def test_snapshot_rows_of_an_unfinished_epoch_never_load(state, log, tmp_path):
    run([log], state=state, config=PROJECTION)
    unfinished = finished_epochs(state) + 1
    for part in partitions(state):
        part.execute(
            "INSERT INTO snaps (step_id, state_key, snap_epoch, ser_change) "
            "SELECT step_id, state_key, ?, NULL FROM snaps WHERE step_id = 'openworld.detect'",
            (unfinished,),
        )

    def crash_past_that_epoch(progress):
        if finished_epochs(state) >= unfinished:
            raise OpenworldError("crash")

    # This run touches no context, so it writes no row over those.
    bad = write(tmp_path / "bad", [f"{number:1000}\n" for number in range(3000)])
    with pytest.raises(OpenworldError, match="crash"):
        run([bad], state=state, config=EVERY_BATCH, on_progress=crash_past_that_epoch)
    run([write(tmp_path / "more", traffic(50, seed=2))], state=state, config=PROJECTION)
    assert sum(context["outcome_count"] for context in stored(state)["contexts"]) == 248


def test_a_run_that_fails_before_any_work_pins_no_pipeline(state, log, tmp_path, monkeypatch):
    with pytest.raises(OpenworldError, match="cannot read"):
        run([str(tmp_path / "missing")], state=state, config=PROJECTION)
    assert not state.exists()

    def offline(embedder, texts):
        raise OpenworldError("cannot download the model")

    with monkeypatch.context() as patch:
        patch.setattr(Embedder, "embed", offline)
        with pytest.raises(OpenworldError, match=r"^cannot download the model$"):
            run([log], state=state, config=replace(PROJECTION, embedding=EmbeddingConfig()))
    assert stored_pipeline(state) is None
    assert run([log], state=state, config=PROJECTION).accepted == 198
    assert stored_pipeline(state).backend == "projection"


def test_known_texts_are_known_from_the_first_outcome(state, tmp_path):
    known = tmp_path / "known.txt"
    config = replace(PROJECTION, novelty=NoveltyConfig(known_texts=str(known)))
    log = write(tmp_path / "log", ['{"text": "show my balance"}\n'])
    with pytest.raises(UsageError, match=r"cannot read novelty\.known_texts"):
        run([log], state=state, config=config)
    known.write_bytes(b"\xef\xbb\xbfshow my balance\r\n\r\nreset my password\r\n")
    run([log], state=state, config=config)
    assert stored(state)["contexts"][0]["known_count"] == 1


def spoil_snapshots(state, value):
    for part in partitions(state):
        part.execute("UPDATE snaps SET ser_change = ?", (value,))


DAMAGE = {
    "a missing partition": lambda state: (state / "recovery" / "part-3.sqlite3").unlink(),
    "a garbled partition": lambda state: (state / "recovery" / "part-3.sqlite3").write_text("x" * 5000),
    "an emptied partition": lambda state: (state / "recovery" / "part-3.sqlite3").write_text(""),
    "no partitions": lambda state: shutil.rmtree(state / "recovery"),
    "no manifest": lambda state: (state / "manifest.json").unlink(),
    "only the store": lambda state: [shutil.rmtree(state / "recovery"), (state / "manifest.json").unlink()],
    "no store": lambda state: (state / "store.sqlite").unlink(),
    "a garbled store": lambda state: (state / "store.sqlite").write_text("x" * 5000),
    "garbled snapshots": lambda state: spoil_snapshots(state, b"\x80\x04nonsense"),
    "snapshots of nonsense": lambda state: spoil_snapshots(state, b"\x80\x04C\x01x."),
}


@pytest.fixture(scope="module")
def used_state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("used")
    run([write(folder / "log", traffic(20, seed=3))], state=folder / "state", config=PROJECTION)
    return folder / "state"


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_folder_is_one_line(used_state, state, log, damage, capfd):
    shutil.copytree(used_state, state)
    DAMAGE[damage](state)
    with pytest.raises(OpenworldError, match=r"damaged|store|snapshot") as raised:
        run([log], state=state, config=PROJECTION)
    assert "\n" not in str(raised.value)
    assert capfd.readouterr().err == ""


def test_a_state_folder_that_cannot_be_made_is_one_line(log):
    with pytest.raises(OpenworldError, match=r"cannot create the state folder .*: Not a directory"):
        run([log], state=Path(log) / "state", config=PROJECTION)
