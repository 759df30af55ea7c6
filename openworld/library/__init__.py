"""The analysis as functions, for notebooks and tests. Importing this package loads the engine."""

from openworld.library.analysis import Report, analyze

__all__ = ["Report", "analyze"]
