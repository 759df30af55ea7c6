"""Find what your AI agent cannot do, from its outcomes as they happen.

These names are the public Python API: see docs/reference/client.md. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openworld.client import Advice, Choice, Client, Delivery, StrategyChooser

__all__ = ["Advice", "Choice", "Client", "Delivery", "StrategyChooser"]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'openworld' has no attribute {name!r}")
        return getattr(import_module("openworld.client"), name)
