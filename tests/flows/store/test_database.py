import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from openworld.flows.store import NoStoreError, Store, migrations, open_store
from openworld.flows.store.backends import FILE_NAME, open_database
from openworld.flows.store.tables import metadata, outcome_words
from openworld.flows.store.write.indexing import index_all
from openworld.schemas.base import digest
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.update import Forgotten
from tests.flows.store.rows import accepted, update
from tests.flows.store.test_search import asked, found


@pytest.fixture
def database(tmp_path):
    with closing(open_database(StoreConfig(), tmp_path, create=True)) as database:
        yield database


def differences(connection):
    """The index of words is each database's own, and so is in the migration alone."""
    shared = {"include_name": lambda name, *_: "outcome_words_fts" not in (name or "")}
    return compare_metadata(MigrationContext.configure(connection, opts=shared), metadata)


def test_migrations_and_tables_agree(database):
    with database.transaction() as connection:
        assert migrations.stored_version(connection) == str(migrations.VERSION)
        assert differences(connection) == []
        for name, table in metadata.tables.items():  # Alembic does not compare primary keys
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_forgotten_request_leaves_no_word_in_the_index(database):
    def index():
        with database.transaction() as connection:
            return b"".join(connection.exec_driver_sql("SELECT block FROM outcome_words_fts_data").scalars())

    store = Store(database, StoreConfig())
    store.write([asked(1, 1, "Priya", user_id="ann"), asked(2, 2, "Lena")])
    assert b"priya" in index()
    store.write([update(3, forgotten=[Forgotten((digest("ann"),), 2, ())])])
    assert b"priya" not in index()


def test_a_newer_schema_is_refused_by_name(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(OpenworldError, match="schema version 99"):
        open_store(StoreConfig(), tmp_path, create=True)


def test_an_unreleased_shape_of_this_version_is_refused(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute("CREATE TABLE solutions (body TEXT)")
    with pytest.raises(OpenworldError, match="unreleased build"):
        open_store(StoreConfig(), tmp_path, create=False)


def test_opening_to_read_creates_nothing(tmp_path):
    with pytest.raises(NoStoreError):
        open_store(StoreConfig(), tmp_path / "state", create=False)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_file_is_one_line(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(OpenworldError, match=r"^cannot use the store .*: file is not a database$"):
        open_store(StoreConfig(), tmp_path, create=False)


def test_a_full_disk_is_one_line(database):
    with database.transaction(["schema"]) as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")  # no more than it has
    with pytest.raises(OpenworldError, match=r"^cannot use the store .*: database or disk is full$"):
        Store(database, StoreConfig()).write([update(1, outcomes=[accepted(1, text="x" * 100_000)])])


def test_the_state_folder_may_have_any_name(tmp_path):
    state = tmp_path / "50% of #1?"
    open_store(StoreConfig(), state, create=True).close()
    assert (state / FILE_NAME).exists()


def test_a_folder_that_may_not_be_written_is_read_without_writing(tmp_path, monkeypatch):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        store.write([update(1, outcomes=[accepted(1)])])
    monkeypatch.setattr("os.access", lambda *_: False)  # permissions do not bind root, who may run this
    with closing(open_store(StoreConfig(), tmp_path, create=False)) as store, store.reading() as reader:
        assert [outcome.id for outcome in reader.outcomes()] == ["o1"]
        assert [path.name for path in tmp_path.iterdir()] == [FILE_NAME]


def test_a_url_puts_the_store_elsewhere(tmp_path):
    open_store(StoreConfig(url=f"sqlite:///{tmp_path}/mine.db"), tmp_path / "state", create=True).close()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.db"]


@pytest.mark.parametrize("url", ["oracle://me:hunter2@/db", "hunter2", "sqlite://"])
def test_an_unusable_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(UsageError, match=r"store\.url") as raised:
        open_store(StoreConfig(url=url), tmp_path, create=True)
    assert "hunter2" not in str(raised.value)


def test_stored_requests_can_be_indexed_afterwards_as_an_upgrade_does(tmp_path):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        store.write([asked(1, 1, "Priya")])
    with closing(open_database(StoreConfig(), tmp_path, create=False)) as database:
        store = Store(database, StoreConfig())
        database.change("words", outcome_words.delete())
        assert found(store, "priya") == []
        database.run(index_all, ["words"])
        assert found(store, "priya") == ["aa11"]
