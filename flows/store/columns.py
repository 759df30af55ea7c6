"""Column types that hold any text and any typed value, the same way in every database."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator
from sqlalchemy.types import UserDefinedType

_ESCAPE = "\uffff"  # a noncharacter, so ordinary text is stored as it is
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_ESCAPE}]")
_ESCAPED = re.compile(f"{_ESCAPE}([0-9a-f]{{4}})")

# Sorted by code point, as SQLite does, whatever the database's locale.
OrderedText = Text().with_variant(Text(collation="C"), "postgresql")


def _escaped(text: str | None) -> str | None:
    if not text or (text.isascii() and "\0" not in text):
        return text
    return _UNSTORABLE.sub(lambda found: f"{_ESCAPE}{ord(found[0]):04x}", text)


def _unescaped(text: str | None) -> str | None:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if text and _ESCAPE in text else text


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL refuses, or a lone surrogate, which UTF-8 does."""

    impl = OrderedText
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[str | None], str | None]:
        return _escaped

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[str | None], str | None]:
        return _unescaped


class PostgresType(UserDefinedType[str]):
    """One of PostgreSQL's own types, by name. Importing SQLAlchemy's would slow every command on SQLite."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name


class Json(TypeDecorator[Any]):
    """A value of type `kind` as JSON text. PostgreSQL's own JSON operators refuse an escaped NUL."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def bind_processor(self, dialect: Dialect) -> Callable[[object], str | None]:
        return lambda value: None if value is None else msgspec.json.encode(value).decode()

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[str | None], Any]:
        decode = msgspec.json.Decoder(self.kind).decode
        return lambda value: None if value is None else decode(value)


class Packed(TypeDecorator[Any]):
    """A value of type `kind` as MessagePack."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def bind_processor(self, dialect: Dialect) -> Callable[[object], bytes]:
        return msgspec.msgpack.encode

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[bytes | None], Any]:
        decode = msgspec.msgpack.Decoder(self.kind).decode
        return lambda value: None if value is None else decode(value)
