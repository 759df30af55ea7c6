"""A request's body, within the limit both as it was sent and once it is unpacked."""

import asyncio
from collections.abc import Callable
from typing import Any

from litestar import Request
from litestar.exceptions import InternalServerException

from openworld.flows.formats.compression import compression_of, unpacked
from openworld.schemas.config import Config
from openworld.server.errors import RefusalError

_UPLOAD_SECONDS = 60  # a stalled sender holds its turn for this long
_ENCODINGS = {"": None, "identity": None, "x-gzip": "gzip"} | {n: n for n in ("gzip", "zstd", "deflate")}


class JsonRequest(Request[Any, Any, Any]):
    """No body reads as `{}`, so that a route can name the field that it lacks."""

    async def body(self) -> bytes:
        return await super().body() or b"{}"

    async def json(self) -> Any:
        try:
            return await super().json()
        except RecursionError:
            raise RefusalError(400, "the JSON is nested too deeply") from None
        except UnicodeDecodeError:
            raise RefusalError(400, "the body is not UTF-8") from None


async def receive(request: Request[Any, Any, Any], config: Config, hold: Callable[[int], None]) -> bytes:
    """`hold` is called with the size of each chunk before it is kept."""
    limit, body = config.server.body_bytes, bytearray()
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                hold(len(chunk))
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
    except TimeoutError:
        raise RefusalError(408, f"the body did not arrive within {_UPLOAD_SECONDS} seconds") from None
    except InternalServerException:  # Litestar's word for a sender that has hung up
        raise RefusalError(400, "the body is cut short") from None
    return bytes(body)


def unpack(body: bytes, encoding: str, config: Config) -> bytes:
    """Undo Content-Encoding. Gzip and zstd are also known by their marks, as when a .gz file is posted."""
    encoding, limit = encoding.strip().lower(), config.server.body_bytes
    if encoding not in _ENCODINGS:
        raise RefusalError(415, f"Content-Encoding {encoding[:50]!r} is not supported: use gzip")
    if not (name := compression_of(body) or _ENCODINGS[encoding]):
        return body
    plain = bytearray()
    for piece in unpacked([body], name, config.limits):
        plain += piece
        if len(plain) > limit:
            raise _too_large(limit)
    if compression_of(body := bytes(plain)):  # the formats would unpack it again, past this limit
        raise RefusalError(400, "the body is compressed twice")
    return body


def _too_large(limit: int) -> RefusalError:
    return RefusalError(
        413, f"the body is over {limit:,} bytes, unpacked (server.body_bytes): send smaller batches"
    )
