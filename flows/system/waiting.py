"""Work that may have to be tried again, or that may never return."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

_Result = TypeVar("_Result")
_Error = TypeVar("_Error", bound=Exception)


def keep_trying(
    work: Callable[[], _Result],
    kind: type[_Error],
    is_transient: Callable[[_Error], bool] = lambda _: True,
    *,
    seconds: float,
    pause: float,
) -> _Result:
    """Repeat `work` while it raises a transient error of this kind. After `seconds`, that is raised too."""
    import tenacity  # here, because the reading commands import the modules that call this

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, kind) and is_transient(error)),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_fixed(pause),
        reraise=True,
    )(work)


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Unlike the thread of an executor, this one does not keep the process from ending."""
    future = Future[_Result]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # a Rust panic is no `Exception`
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
