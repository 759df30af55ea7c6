"""The analysis as functions, for notebooks and tests. Importing this package loads the engine."""

from openworld.library.analysis import Report, analyze
from openworld.library.comparison import Comparison, compare

__all__ = ["Comparison", "Report", "analyze", "compare"]
