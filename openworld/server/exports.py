"""The route that downloads outcomes, gaps or events."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from threading import BoundedSemaphore
from typing import Annotated, BinaryIO, Literal

from litestar.params import PathParameter, QueryParameter
from litestar.response import Stream

from openworld.flows.store.read.export import DATASETS, WRITERS
from openworld.server.errors import RETRY, RefusalError
from openworld.server.routing import Served, get

_MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_DOWNLOAD = {"description": "The file.", "content": {each: {} for each in _MEDIA_TYPES.values()}}
_CHUNK_BYTES = 1 << 18
_TURNS = BoundedSemaphore(2)  # more exports at once would starve every other route


@get("/api/export/{name:str}", openapi={"responses": {"200": _DOWNLOAD}})
def export(
    service: Served,
    name: Annotated[Literal["outcomes", "gaps", "events"], PathParameter()],
    format: Annotated[Literal["jsonl", "csv", "parquet"], QueryParameter()] = "jsonl",
) -> Stream:
    """Download every stored outcome, gap or event. The answer starts once the export is whole."""
    if not _TURNS.acquire(blocking=False):
        raise RefusalError(429, "other exports are being written", RETRY)
    dataset = DATASETS[name]
    try:
        # On disk first, so that a slow client holds no transaction, and a fault cannot look like the end.
        file = TemporaryFile()  # noqa: SIM115 - `_chunks` closes it
        with service.store.reading() as reader:
            WRITERS[format](dataset, dataset.read(reader), file)
        size = file.seek(0, 2)
    except OSError as error:
        raise RefusalError(503, f"cannot write the export to a temporary file: {error.strerror}") from None
    finally:
        _TURNS.release()
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"', "Content-Length": str(size)}
    return Stream(_chunks(file), media_type=_MEDIA_TYPES[format], headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
