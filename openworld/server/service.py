"""What the routes work with. Each takes it as an argument named `service`."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from openworld.flows.queries.advice import Adviser
from openworld.flows.queries.comparison import Comparer
from openworld.flows.store import Store
from openworld.schemas.config import Config
from openworld.server.ingest import Ingester
from openworld.server.jobs import Jobs


@dataclass(frozen=True)
class Service:
    state: Path
    config: Config
    store: Store
    jobs: Jobs
    ingester: Ingester
    comparer: Comparer = field(default_factory=Comparer)
    config_flags: tuple[str, ...] = ()  # --config and its file, if one was given

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self.store, self.config)
