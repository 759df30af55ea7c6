"""The SQL store: a projection of the flow's state for people to read, and the queue of their commands."""

from openworld.flows.store.migrations import NoStoreError
from openworld.flows.store.read.gaps import GapFilter, GapOrder, ranking_rate
from openworld.flows.store.read.names import gap_name
from openworld.flows.store.read.outcomes import Key, StoredOutcome
from openworld.flows.store.read.pages import Page, Slice, UnknownIdError, expand_id
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.store import Store, open_memory_store, open_store

__all__ = [
    "GapFilter",
    "GapOrder",
    "Key",
    "NoStoreError",
    "Page",
    "Reader",
    "Slice",
    "Store",
    "StoredOutcome",
    "UnknownIdError",
    "expand_id",
    "gap_name",
    "open_memory_store",
    "open_store",
    "ranking_rate",
]
