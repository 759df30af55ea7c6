"""Settings of the whole process, held for the length of a block."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import current_thread, get_native_id, main_thread
from types import FrameType

_THREADS = "OMP_NUM_THREADS"
# Records come in thousands and hold no cycles. At Python's own 700, the collector walks every context's
# state again and again.
_GC_THRESHOLD = 50_000
_LARGE_BLOCK = 31 << 20  # bytes: just under the most to which glibc raises its threshold
_TIMER_SLACK = 10_000_000  # nanoseconds


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _reuse_freed_memory() -> None:
    """Make glibc keep freed memory, where it would give it back and then take a page fault for each page.

    It keeps up to twice the largest block that has been freed so far: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(_LARGE_BLOCK)  # never touched, so it costs nothing


@contextmanager
def tuned_process() -> Iterator[None]:
    """Collect garbage seldom, and hold BLAS and OpenMP to one thread unless OMP_NUM_THREADS is set.

    Their idle threads spin, which doubles a run's CPU time for no gain on matrices of this size. The model
    has threads of its own, and scale comes from processes. A library that first loads inside the block
    keeps its one thread. The other settings are put back.
    """
    loaded = len(sys.modules)

    def spare_imports(*_: object) -> None:
        """What an import creates stays alive, so a collection that follows one would find nothing."""
        nonlocal loaded
        if loaded != len(sys.modules):
            loaded = len(sys.modules)
            gc.freeze()

    _reuse_freed_memory()
    with ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GC_THRESHOLD)
        gc.callbacks.append(spare_imports)
        undo.callback(gc.callbacks.remove, spare_imports)
        undo.callback(gc.unfreeze)
        if _THREADS not in os.environ:
            from threadpoolctl import threadpool_limits  # here: it sets KMP_DUPLICATE_LIB_OK as it loads

            if "numpy" in sys.modules:  # which comes first. The search for loaded libraries is slow
                undo.enter_context(threadpool_limits(1))
            os.environ[_THREADS] = "1"  # for those that load later, and for child processes
            undo.callback(os.environ.pop, _THREADS, None)
        yield


def keep_thread_state() -> None:
    """Call it in a thread that Bytewax has started, which otherwise is new to Python at each call of a step.

    That is slow, most of all as each item is pickled, and it empties every `threading.local`.
    """
    import ctypes  # every command imports this module, and few need that

    ctypes.pythonapi.PyGILState_Ensure()


def wake_seldom() -> None:
    """Let Linux stretch the short sleeps of this thread, and of those that it starts.

    In a cluster, Bytewax looks for signals a thousand times a second, and takes Python's lock each time.
    """
    with suppress(OSError):
        Path(f"/proc/{get_native_id()}/timerslack_ns").write_text(str(_TIMER_SLACK))


@contextmanager
def handling_signals(handler: Callable[[int, FrameType | None], object], *numbers: int) -> Iterator[None]:
    """Does nothing outside the main thread, where Python allows no handler to be set."""
    with ExitStack() as undo:
        for number in numbers if current_thread() is main_thread() else ():
            undo.callback(signal.signal, number, signal.signal(number, handler))
        yield
