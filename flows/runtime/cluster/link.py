"""The connection between process 0 and one other, and the messages on it. Data travels on Bytewax's own."""

import logging
import os
import select
import socket
import struct
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import TypeAlias, TypeVar

import msgspec

from openworld.flows.kafka.address import Address
from openworld.flows.runtime.recovery import Survey
from openworld.flows.state.folder import Manifest
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.summary import Summary

_LENGTH = struct.Struct("!I")
_MAX_BYTES = 16 << 20  # above any message, so that another protocol's first bytes are refused unread


class _Message(Value, frozen=True, tag=True):
    pass


class Job(_Message, frozen=True):
    """What every process of a run is to do. A child gets it from its parent."""

    topics: list[Address]
    state: bytes  # a path need not be text
    config: Config
    format: str | None = None
    follow: bool = False
    addresses: tuple[str, ...] = ()  # of a parent and its children
    log_level: int = logging.INFO

    @property
    def folder(self) -> Path:
        return Path(os.fsdecode(self.state))


class Hello(_Message, frozen=True):
    process_id: int
    shared_settings: dict[str, str] = msgspec.field(name="terms")
    manifest: Manifest | None
    partitions: list[Survey]


class Plan(_Message, frozen=True):
    """What the processes do with their recovery partitions before they run."""

    manifest: Manifest  # process 0's
    keepers: int
    holders: dict[int, int]  # by partition, the process whose copy is the current one
    resume_point: tuple[int, int]


class Chunk(_Message, frozen=True):
    content: bytes  # empty at the end of a file


class Done(_Message, frozen=True):
    """A stage is over."""


class Reached(_Message, frozen=True):
    partition: str
    time: float


class Ended(_Message, frozen=True):
    partition: str


class Load(_Message, frozen=True):
    process_id: int
    figures: list[float]


class Embedded(_Message, frozen=True):
    """The pipeline has made a vector, so the state must keep to it."""


class Stop(_Message, frozen=True):
    pass


class Heartbeat(_Message, frozen=True):
    pass


class Log(_Message, frozen=True):
    level: int
    text: str


class Report(_Message, frozen=True):
    summary: Summary


class Failed(_Message, frozen=True):
    cause: str
    usage: bool = False


_Starting: TypeAlias = Job | Hello | Plan | Chunk | Done
Message: TypeAlias = _Starting | Reached | Ended | Load | Embedded | Stop | Heartbeat | Log | Report | Failed
Kind = TypeVar("Kind", bound=_Message)
_DECODER: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


class PeerError(OpenworldError):
    """Another process failed or went away. The message names it."""


class Link:
    """Any thread may send, and one may receive. No wait is longer than `seconds`."""

    def __init__(self, connection: socket.socket, peer: str, seconds: float | None) -> None:
        self.peer = peer
        self._connection = connection
        self._sending = RLock()  # a signal handler sends too
        self.set_timeout(seconds)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def set_timeout(self, seconds: float | None) -> None:
        self._connection.settimeout(seconds)

    def send(self, message: Message) -> None:
        """A broken link shows at the next `receive`, after the peer's own account of what went wrong."""
        content = msgspec.msgpack.encode(message)
        with self._sending, suppress(OSError):
            self._connection.sendall(_LENGTH.pack(len(content)) + content)

    def receive(self) -> Message:
        while isinstance(message := self._next(), Log | Heartbeat):
            if isinstance(message, Log):
                logging.getLogger("openworld").log(message.level, "%s", message.text)
        if isinstance(message, Failed):
            raise UsageError(message.cause) if message.usage else PeerError(message.cause)
        return message

    def expect(self, kind: type[Kind]) -> Kind:
        message = self.receive()
        if not isinstance(message, kind):
            raise PeerError(f"{self.peer} is out of step: are all processes running the same command?")
        return message

    def hung_up(self) -> bool:
        """Only for a peer that has nothing to say."""
        return bool(select.select([self._connection], [], [], 0)[0])

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()

    def _next(self) -> Message:
        try:
            (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
            if length > _MAX_BYTES:
                raise ValueError
            return _DECODER.decode(self._read(length))
        except TimeoutError:
            raise PeerError(f"{self.peer} has stopped answering (cluster.wait_seconds)") from None
        except OSError:
            raise PeerError(f"{self.peer} has gone") from None
        except (ValueError, msgspec.DecodeError):
            raise PeerError(f"{self.peer} is not this version of openworld") from None

    def _read(self, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            if not (more := self._connection.recv(size - len(content))):
                raise ConnectionResetError
            content += more
        return bytes(content)
