import time

import pytest

from openworld.flows.sources import files
from openworld.flows.sources.files import FileSource
from openworld.flows.sources.listing import Listing
from openworld.schemas.config import Config
from openworld.schemas.records import FilesEnd, Preview


class Runs:
    """Successive runs that share a snapshot, as Bytewax would make them."""

    def __init__(self):
        self.snapshot = None
        self.config = Config()

    def start(self, *paths, follow=False, leave_out=()):
        self.source = FileSource(
            Listing([str(path) for path in paths], leave_out=leave_out), self.config, follow
        )
        self.partition = self.source.build_part("records", "files", self.snapshot)

    def batch(self):
        return [item for item in self.partition.next_batch() if not isinstance(item, FilesEnd | Preview)]

    def poll(self):
        records = []
        for _ in range(3):
            time.sleep(files._SCAN_SECONDS)  # so that a scan is due, however fast the machine
            records += self.batch()
        self.snapshot = self.partition.snapshot()
        return records

    def read(self, *paths, **options):
        self.start(*paths, **options)
        records = []
        while True:
            try:
                records += self.batch()
            except StopIteration:
                self.snapshot = self.partition.snapshot()
                return records


@pytest.fixture
def runs(monkeypatch):
    monkeypatch.setattr(files, "_SCAN_SECONDS", 1e-4)
    runs = Runs()
    yield runs
    if hasattr(runs, "partition"):
        runs.partition.close()
