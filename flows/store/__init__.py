"""The SQL store: a projection of the flow's state for people to read, and the queue of their commands."""

from openworld.flows.store.database import NoStoreError
from openworld.flows.store.ids import expand_id
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.store import Store, open_memory_store, open_store

__all__ = ["NoStoreError", "Reader", "Store", "expand_id", "open_memory_store", "open_store"]
