"""The connection between process 0 and one other, and the messages on it. Data travels on Bytewax's own."""

import select
import socket
from contextlib import closing, suppress
from threading import RLock
from typing import Any, TypeAlias, TypeVar

import msgspec

from openworld.flows.runtime.recovery import Survey
from openworld.flows.state.folder import Manifest
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.summary import Summary

_LENGTH_BYTES = 4  # come before each message
_MAX_BYTES = 16 << 20  # above any message, so that another protocol's first bytes are refused unread


class Hello(Value, frozen=True, tag=True):
    """Every release reads this and `Failed`, so that it can be told that its version differs."""

    process_id: int
    shared_settings: dict[str, str] = msgspec.field(name="terms")
    manifest: Manifest | None
    partitions: list[Survey]
    keepers: int | None = None  # as its settings ask. Only process 0's is used


class Failed(Value, frozen=True, tag=True):
    cause: str
    usage: bool = False


class Call(Value, frozen=True, tag=True):
    function: str
    arguments: tuple[Any, ...] = ()


class Done(Value, frozen=True, tag=True):
    summary: Summary


Message: TypeAlias = Hello | list[Hello] | Failed | Call | Done | bytes  # a piece of a file, or a child's job
_Kind = TypeVar("_Kind", bound=Message)
_DECODER: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


class Link:
    """Any thread may send, and one may receive. No wait is longer than `seconds`."""

    def __init__(self, connection: socket.socket, peer: str, seconds: float | None) -> None:
        self.peer = peer
        self.set_timeout = connection.settimeout
        self._connection, self._incoming = connection, connection.makefile("rb")
        self._sending = RLock()  # a signal handler sends too
        self.set_timeout(seconds)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, message: Message) -> None:
        """A broken link shows at the next `receive`, after the peer's own account of what went wrong."""
        content = msgspec.msgpack.encode(message)
        with self._sending, suppress(OSError):
            self._connection.sendall(len(content).to_bytes(_LENGTH_BYTES) + content)

    def receive(self) -> Message:
        try:
            if (length := int.from_bytes(self._read(_LENGTH_BYTES))) > _MAX_BYTES:
                raise ValueError
            message = _DECODER.decode(self._read(length))
        except TimeoutError:
            raise OpenworldError(f"{self.peer} has stopped answering (cluster.wait_seconds)") from None
        except OSError:
            raise OpenworldError(f"{self.peer} has gone") from None
        except (ValueError, msgspec.DecodeError):
            raise OpenworldError(f"{self.peer} is not this version of openworld") from None
        if isinstance(message, Failed):
            raise (UsageError if message.usage else OpenworldError)(message.cause)
        return message

    def expect(self, kind: type[_Kind]) -> _Kind:
        if not isinstance(message := self.receive(), kind):
            raise OpenworldError(f"{self.peer} is out of step: are all processes running the same command?")
        return message

    def has_hung_up(self) -> bool:
        """Use it only while the peer has nothing to send, since a message looks the same."""
        return bool(select.select([self._connection], [], [], 0)[0])

    def close(self) -> None:
        with closing(self._connection), closing(self._incoming), suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytes:
        if len(content := self._incoming.read(size)) < size:
            raise ConnectionResetError
        return content
