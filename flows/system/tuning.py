"""Settings of the whole process that make a run cheaper, held for the length of a block."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_THREADS = "OMP_NUM_THREADS"
# Records come in thousands and hold no cycles. At Python's own 700, the collector walks every context's
# state again and again.
_GC_THRESHOLD = 50_000


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def tuned_process() -> Iterator[None]:
    """Collect garbage seldom, and hold BLAS and OpenMP to one thread unless OMP_NUM_THREADS is set.

    Their idle threads spin, which doubles a run's CPU time for no gain on matrices of this size. The model
    has threads of its own, and scale comes from processes. A library that first loads inside the block
    keeps its one thread. The other settings are put back.
    """
    with ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GC_THRESHOLD)
        if _THREADS not in os.environ:
            from threadpoolctl import threadpool_limits  # here: it sets KMP_DUPLICATE_LIB_OK as it loads

            undo.enter_context(threadpool_limits(1))  # for the libraries that are loaded
            os.environ[_THREADS] = "1"  # for those that load later, and for child processes
            undo.callback(os.environ.pop, _THREADS, None)
        yield
