"""Reports outcomes and asks for advice. Only `wait` and `gaps`, which are for scripts, raise."""

import atexit
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from datetime import datetime
from threading import Thread
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack
from uuid import uuid4

from openworld.client.results import (
    Advice,
    GapSummary,
    StepAdvice,
    list_gaps,
    read_advice,
    read_step_advice,
    wait_for_analysis,
)
from openworld.client.sender import Delivery, Sender
from openworld.client.transport import Answer, Backoff, Transport, encode, log

_POST_SECONDS = 10.0  # of silence, before a batch is sent again
_CLOSE_SECONDS = 5.0
_WAIT_SECONDS = 120.0  # a server may first have to start a job, and download its model

_Advice = TypeVar("_Advice", Advice, StepAdvice)

_open: set["Client"] = set()


class _RunFields(TypedDict, total=False):
    """The outcome record's fields that are known before the run has ended."""

    release: str | None
    strategy: str | None
    embedding: Iterable[float] | None
    response: str | None
    turns: Sequence[Mapping[str, object]] | None
    tokens: int | None
    seconds: float | None
    attributes: Mapping[str, str] | None


class _Fields(_RunFields, total=False):
    """The outcome record's other fields."""

    id: str | None
    time: datetime | float | str | None
    session_id: str | None
    user_id: str | None
    url: str | None
    error: str | None
    tools: Sequence[str] | None
    outcome: Mapping[str, float] | None
    learning: Mapping[str, str] | None
    attribution: Mapping[str, float | bool] | None
    extraction: Mapping[str, float | bool] | None
    correction: Mapping[str, str | bool] | None
    steps: Sequence[Mapping[str, object]] | None
    signals: Sequence[str] | None


class Client:
    """Make one for each process. It is safe to share between threads, and across a fork."""

    _analysed: Delivery  # as of the last `wait`

    def __init__(
        self,
        url: str = "http://127.0.0.1:8765",
        *,
        token: str | None = None,
        context: Mapping[str, str] | None = None,
        timeout: float = 0.25,
        queue_size: int = 10_000,
    ) -> None:
        """`context` is added to each call's own. `timeout` is the longest wait for advice, in seconds."""
        if not (0 < timeout <= 3_600 and queue_size > 0):
            raise ValueError("timeout must be above 0 and at most 3600 seconds, and queue_size above 0")
        self._url, self._token, self._timeout, self._queue_size = url, token, timeout, queue_size
        self._context = dict(context or {})
        self._begin()
        _open.add(self)

    def report(
        self,
        text: str,
        *,
        success: bool | None = None,
        context: Mapping[str, str] | None = None,
        **fields: Unpack[_Fields],
    ) -> str | None:
        """Queue an outcome, and return at once with its id, or with None if it had to be dropped."""
        try:
            # Fixed now, so that a retry counts once, and at the time when it happened.
            id_, moment = fields.get("id") or uuid4().hex, fields.get("time") or time.time()
            record = {**fields, "id": id_, "time": moment, "text": text, "success": success}
            return id_ if self._sender.add(encode(record | {"context": self._with(context)})) else None
        except Exception as error:
            self._sender.drop(repr(error))
            return None

    def score(
        self,
        outcome_id: str,
        *,
        success: bool,
        name: str | None = None,
        context: Mapping[str, str] | None = None,
    ) -> bool:
        """Queue a verdict on an outcome or a trace, and return whether it was queued.

        With a `name`, it replaces only the last score of that name, and any failing score fails the outcome.
        """
        try:
            verdict = {"name": name, "score": bool(success)} if name else {"success": bool(success)}
            # Only the call's own context narrows it: a trace's context is not the client's.
            record = {"outcome_id": outcome_id, "context": context and self._with(context)}
            return self._sender.add(encode({**record, "time": time.time(), **verdict}))
        except Exception as error:
            self._sender.drop(repr(error))
            return False

    def advice(
        self,
        text: str | None = None,
        *,
        context: Mapping[str, str] | None = None,
        embedding: Iterable[float] | None = None,
    ) -> Advice:
        """Ask about a request. With no answer in time the advice is neutral, and stays so for a pause."""
        question = {"text": text, "embedding": embedding}
        return self._advise("/api/advice", question, context, read_advice) or Advice()

    def step_advice(
        self,
        text: str | None = None,
        *,
        planned: Mapping[str, object] | Literal["answer"],
        steps: Sequence[Mapping[str, object]] = (),
        context: Mapping[str, str] | None = None,
        **fields: Unpack[_RunFields],
    ) -> StepAdvice:
        """Ask about the next call of a run, or its end. With no answer in time, nothing is warned of."""
        question = {**fields, "text": text, "planned": planned, "steps": steps}
        return self._advise("/api/advice/step", question, context, read_step_advice) or StepAdvice()

    @property
    def delivery(self) -> Delivery:
        return self._sender.delivery

    def flush(self, timeout: float = _CLOSE_SECONDS) -> bool:
        """Wait until the server has received all that was reported so far. `wait` also awaits analysis."""
        return self._sender.flush(timeout)

    def wait(self, timeout: float = _WAIT_SECONDS) -> Delivery:
        """Wait until all that was reported so far shows in the gaps, or raise `TimeoutError`.

        Raise `RuntimeError` if outcomes since the last wait were dropped, or all of them were rejected.
        """
        deadline, before = time.monotonic() + timeout, self._analysed
        if not self.flush(timeout):
            raise TimeoutError(f"the server has yet to receive {self.delivery.waiting:,} of the outcomes")
        now = self.delivery
        wait_for_analysis(self._records, deadline)
        self._analysed = now
        dropped, rejected = now.dropped - before.dropped, now.rejected - before.rejected
        if dropped or (rejected and now.accepted == before.accepted):
            raise RuntimeError(
                f"not all outcomes were analysed: {dropped:,} dropped, {rejected:,} rejected. "
                "The log openworld.client has the causes"
            )
        return now

    def gaps(
        self, status: str | None = "confirmed", *, release: str | None = None, wait: bool = True
    ) -> list[GapSummary]:
        """List the gaps of all contexts, worst first, after a `wait` for what this client has reported."""
        if wait and self.delivery != self._analysed:
            self.wait()
        return list_gaps(self._records, {"status": status, "release": release})

    def close(self, timeout: float = _CLOSE_SECONDS) -> None:
        """Flush, and drop what is still waiting after that. It is also done when Python exits."""
        _open.discard(self)
        self._sender.close(timeout)
        self._questions.close()
        self._records.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self) -> None:
        self._records = Transport(self._url, self._token, _POST_SECONDS)  # for all but advice
        self._questions = Transport(self._url, self._token, self._timeout)
        self._sender = Sender(self._records, self._queue_size)
        self._backoff = Backoff("advice is neutral until the server answers again")
        self._analysed = Delivery()

    def _with(self, context: Mapping[str, str] | None) -> dict[str, str]:
        return {**self._context, **(context or {})}

    def _advise(
        self,
        path: str,
        question: Mapping[str, object],
        context: Mapping[str, str] | None,
        read: Callable[[Any], _Advice],
    ) -> _Advice | None:
        if self._backoff.seconds_left or self not in _open:
            return None
        try:
            body = encode({**question, "context": self._with(context)})
        except Exception as error:
            log.warning("the request cannot be sent for advice: %r", error)
            return None
        try:
            answer = self._ask(path, body)
            if answer.status == 200:
                advice = read(answer.body)
                self._backoff.succeed()
                return advice
            if answer.status in (400, 413):  # the fault of this request, so the next may be asked
                log.warning("the server gave no advice on a request: %s", answer)
            else:
                self._backoff.fail(answer)
        except Exception as error:
            self._backoff.fail(error)
        return None

    def _ask(self, path: str, question: bytes) -> Answer:
        """In a thread, because a socket's timeout bounds neither a name's lookup nor a trickle of bytes."""
        answer: Future[Answer] = Future()

        def post() -> None:
            try:
                answer.set_result(self._questions.send(path, question))
            except Exception as error:
                answer.set_exception(error)

        Thread(target=post, name="openworld-advice", daemon=True).start()
        return answer.result(self._timeout)


@atexit.register
def _close_all() -> None:
    for client in list(_open):
        client.close()


def _begin_all() -> None:
    """A child has no thread of its parent's, and must use none of its locks, sockets or queued outcomes."""
    for client in _open:
        client._begin()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_begin_all)
