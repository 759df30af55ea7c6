"""Find what your AI agent cannot do, from its outcomes as they happen.

These names are the public Python API: see docs/reference/client.md and docs/reference/library.md.
Every other module is private. Each name is imported when first used, so the client loads no engine.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openworld.client import (
        Advice,
        Choice,
        Client,
        Delivery,
        GapSummary,
        StepAdvice,
        StepWarning,
        StrategyChooser,
    )
    from openworld.library import Comparison, Report, analyze, compare

__all__ = [
    "Advice",
    "Choice",
    "Client",
    "Comparison",
    "Delivery",
    "GapSummary",
    "Report",
    "StepAdvice",
    "StepWarning",
    "StrategyChooser",
    "analyze",
    "compare",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'openworld' has no attribute {name!r}")
        client = import_module("openworld.client")
        return getattr(client if name in client.__all__ else import_module("openworld.library"), name)

    def __dir__() -> list[str]:
        return __all__
