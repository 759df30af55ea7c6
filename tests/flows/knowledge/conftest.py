"""Deployments in one process: made-up topics go in, and knowledge comes out of a real store."""

from contextlib import ExitStack, closing
from io import BytesIO

import msgspec
import pytest

from openworld.flows.knowledge.bundle import gather
from openworld.flows.knowledge.file import read_bundle, write_bundle
from openworld.flows.store import open_store
from openworld.schemas.commands import ImportKnowledge
from openworld.schemas.config import StoreConfig
from openworld.schemas.knowledge import Delivery
from tests.operators.world import World


class Deployment(World):
    def __init__(self, origin, folder, store, **settings):
        super().__init__(**settings)
        self.origin, self._folder, self.store, self._updates = origin, folder, store, []

    def take(self, batch):
        self._updates.append(super().take(batch))

    def export(self):
        """Return the context's knowledge, as it comes back from a file."""
        self._flush()
        write_bundle(gather(self.store, self.origin), file := BytesIO())
        (path := self._folder / "knowledge.parquet").write_bytes(file.getvalue())
        return read_bundle(path).contexts["c"]

    def absorb(self, *contents):
        for content in contents:
            payload = msgspec.msgpack.encode(Delivery(self.origin, content))
            assert self.command(ImportKnowledge, files="theirs.parquet", payload=payload).error is None
        return self

    @property
    def uses(self):
        return sum(each.use_count for each in self.fingerprints.values())

    @property
    def patterns(self):
        self._flush()
        with self.store.reading() as reader:
            return [each.pattern for each in reader.patterns.learned("c")]

    def _flush(self):
        updates, self._updates = self._updates, []
        self.store.write(updates)


@pytest.fixture
def deploy(tmp_path):
    """Each deployment draws other vectors on the same topics, under the same outcome ids."""
    with ExitStack() as stores:

        def make(origin, **settings):
            (folder := tmp_path / origin).mkdir()
            store = stores.enter_context(closing(open_store(StoreConfig(), folder, create=True)))
            made = Deployment(origin, folder, store, seed=sum(origin.encode()), **settings)
            made.time += len(list(tmp_path.iterdir()))
            return made

        yield make
