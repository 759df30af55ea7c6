"""Apply each part in `migrations/v3`."""

from importlib import import_module
from pkgutil import iter_modules

from openworld.flows.store.migrations import v3

revision = "3"
down_revision = "2"


def upgrade() -> None:
    for name in sorted(part.name for part in iter_modules(v3.__path__)):
        import_module(f"{v3.__name__}.{name}").upgrade()
