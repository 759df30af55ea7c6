"""A bounded queue of outcomes, and the thread that delivers them in order."""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice
from threading import Condition, Thread

from openworld.client.transport import Answer, Backoff, Transport, log

_QUEUE_BYTES = 64 << 20
_BATCH_RECORDS, _BATCH_BYTES = 500, 1 << 20
_LINGER_SECONDS = 0.2  # for a batch to fill. Each post costs the server a write to disk


@dataclass(frozen=True)
class Delivery:
    """What has become of the outcomes that this process has reported."""

    waiting: int = 0
    accepted: int = 0  # on the server's disk
    rejected: int = 0  # by the server, as bad records
    dropped: int = 0  # never sent: the queue was full, the client was closed, or JSON cannot hold them


class Sender:
    def __init__(self, transport: Transport, capacity: int) -> None:
        self._transport = transport
        self._capacity = capacity
        self._queue: deque[bytes] = deque()  # a record stays until the server has answered for it
        self._bytes = 0
        self._fates: Counter[str] = Counter()
        self._settled = 0  # records that have left the queue
        self._awaited = 0  # a flush waits for this many to have left
        self._batch_records = _BATCH_RECORDS
        self._backoff = Backoff("outcomes cannot be delivered, and wait for another try")
        self._changed = Condition()  # never held while the network is used
        self._thread: Thread | None = None
        self._closed = False

    @property
    def delivery(self) -> Delivery:
        with self._changed:
            return Delivery(waiting=len(self._queue), **self._fates)

    def add(self, record: bytes) -> bool:
        with self._changed:
            if self._closed or len(self._queue) >= self._capacity or self._bytes + len(record) > _QUEUE_BYTES:
                self.drop("the client is closed" if self._closed else "the queue is full")
                return False
            if self._thread is None:
                thread = Thread(target=self._run, name="openworld-sender", daemon=True)
                thread.start()
                self._thread = thread
            self._queue.append(record)
            self._bytes += len(record)
            self._changed.notify_all()
            return True

    def drop(self, cause: str) -> None:
        with self._changed:
            self._fates["dropped"] += 1
            count = self._fates["dropped"]
        if count.bit_count() == 1:  # ever more seldom, so that an outage does not flood the agent's log
            log.warning("an outcome was dropped (%d so far): %s", count, cause)

    def flush(self, timeout: float) -> bool:
        with self._changed:
            wanted = self._awaited = self._settled + len(self._queue)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._settled >= wanted or self._closed, timeout)
            return self._settled >= wanted

    def close(self, timeout: float) -> None:
        self.flush(timeout)
        with self._changed:
            self._closed, lost = True, len(self._queue)
            self._fates["dropped"] += lost
            self._queue.clear()
            self._changed.notify_all()
        if lost:
            log.warning("%d outcomes had not been delivered when the client closed", lost)

    def _run(self) -> None:
        while batch := self._next_batch():
            try:
                self._settle(len(batch), self._transport.send("/api/outcomes", b"\n".join(batch) + b"\n"))
            except Exception as error:  # whatever it was, the thread must live to try again
                self._backoff.fail(error)
        self._transport.close()

    def _next_batch(self) -> list[bytes]:
        """Wait until one is due. It is empty once the sender is closed."""

        def is_urgent() -> bool:
            return self._closed or self._awaited > self._settled or len(self._queue) >= self._batch_records

        with self._changed:
            self._changed.wait_for(lambda: self._closed, self._backoff.seconds_left)
            self._changed.wait_for(lambda: self._closed or self._queue)
            self._changed.wait_for(is_urgent, _LINGER_SECONDS)
            batch, size = list[bytes](), 0
            for record in islice(self._queue, self._batch_records):
                if (size := size + len(record)) > _BATCH_BYTES and batch:
                    break
                batch.append(record)
            return batch

    def _settle(self, count: int, answer: Answer) -> None:
        if answer.status == 413 and count > 1:
            self._batch_records = count // 2
            return
        if answer.status == 202:
            rejected = int(answer.body["rejected"])
        elif answer.status in (400, 413, 422):
            rejected = count
        else:  # a wrong token or address too: a person can mend those before the queue is full
            self._backoff.fail(answer)
            return
        if rejected:
            cause = repr(answer.body["rejects"][0]["cause"]) if answer.status == 202 else answer
            log.warning("the server rejected %d of %d outcomes: %s", rejected, count, cause)
        self._backoff.succeed()
        with self._changed:
            if self._closed:
                return
            self._bytes -= sum(len(self._queue.popleft()) for _ in range(count))
            self._fates.update(accepted=count - rejected, rejected=rejected)
            self._settled += count
            if answer.status == 413:  # that one record was the cause
                self._batch_records = _BATCH_RECORDS
            self._changed.notify_all()
