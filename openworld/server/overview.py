"""Routes about the whole: health, totals, contexts, settings, events, rejects and downloads."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from tempfile import TemporaryFile
from threading import BoundedSemaphore
from typing import Annotated, Any, BinaryIO, Literal

import litestar
from litestar.params import PathParameter, QueryParameter
from litestar.response import Stream as Download
from msgspec.structs import asdict

from openworld.configuration import expand_home
from openworld.flows.runtime.public_settings import public_settings
from openworld.flows.state.folder import stored_pipeline
from openworld.flows.store import Page, Slice
from openworld.flows.store.read.charts import Series
from openworld.flows.store.read.export import write_export
from openworld.flows.store.read.reader import DatedReject, Totals
from openworld.flows.system.identity import product_version
from openworld.schemas.base import Value
from openworld.schemas.events import Event, Stream
from openworld.schemas.time import utc
from openworld.schemas.update import Context
from openworld.server.access import Caller
from openworld.server.errors import RETRY, RefusalError
from openworld.server.routing import ContextHash, Feed, Hours, Limit, Part, Read, Served, Who, get

_MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_FILE = {"description": "The file.", "content": {each: {} for each in _MEDIA_TYPES.values()}}
_CHUNK_BYTES = 1 << 18
_TURNS = BoundedSemaphore(2)  # more exports at once would starve every other route


class Health(Value, frozen=True):
    status: str


class Overview(Totals, frozen=True, kw_only=True):
    version: str
    running: bool
    stalled_since: datetime | None  # a job runs, but has stored and saved nothing since then
    run_command: str  # reads a file into this server's state
    timed: bool  # False if the latest outcome's log has no times, so that its dates are stand-ins
    starts_job: bool  # this server starts a job when the intake has records and none is running
    job_error: str | None  # why the last job that it started failed
    sources_stopped: bool  # the job that followed this server's sources was stopped from outside
    embedding: str | None
    queued_command_count: int
    intake_waiting_count: int  # records that no snapshot covers yet
    intake_waiting_since: datetime | None
    intake_limit: int
    waiting_alert_count: int
    stopped_webhooks: dict[str, str]  # the reason, by endpoint


@litestar.get("/api/health", rights=())
async def health() -> Health:
    """Answer for as long as the server is alive. It does not touch the store."""
    return Health("ok")


@get("/api/session", rights=())
def session(caller: Who) -> Caller:
    """Tell whether tokens are needed, and what the caller may do."""
    return caller


@get("/api/status")
def status(service: Served, context_hash: ContextHash) -> Overview:
    """Sum up what has been read and found, and what is waiting."""
    with service.store.reading() as reader:
        totals, queued = Totals.read(reader, context_hash), reader.queued_count()
        arrival, timed = reader.finder.latest_arrival()
    stalled = service.stalled_since(arrival)
    backlog, pipeline = service.store.inbox.backlog(), stored_pipeline(service.state)
    places = {"--state": str(service.state), **service.flags}  # the command may be run from any folder
    flags = [word for flag, path in places.items() for word in (flag, str(expand_home(path).absolute()))]
    return Overview(
        **asdict(totals),
        version=product_version(),
        running=service.job_is_running(),
        stalled_since=utc(stalled) if stalled else None,
        run_command=shlex.join(["openworld", "run", "outcomes.jsonl", *flags]),
        timed=timed,
        starts_job=service.starts_on_demand(),
        job_error=service.job_error,
        sources_stopped=service.sources_stopped,
        embedding=str(pipeline) if pipeline else None,
        queued_command_count=queued,
        intake_waiting_count=backlog.records,
        intake_waiting_since=None if backlog.since is None else utc(backlog.since),
        intake_limit=service.config.server.backlog_records,
        waiting_alert_count=sum(service.store.outbox.waiting().values()),
        stopped_webhooks=service.store.outbox.stopped(),
    )


@get("/api/contexts")
def contexts(reader: Read, part: Part) -> Page[Context]:
    """List the contexts with their totals and thresholds, busiest first."""
    return part.of(sorted(reader.contexts(), key=lambda each: -each.outcome_count))


@get("/api/series")
def traffic(reader: Read, context_hash: ContextHash, hours: Hours = 168) -> Series:
    """Count outcomes and failures over time, in one context or in all."""
    return reader.charts.traffic(context_hash, hours)


@get("/api/config")
def config(service: Served) -> dict[str, dict[str, Any]]:
    """Return the server's settings, without secrets."""
    return public_settings(service.config, service.state)


@get("/api/events")
def events(
    reader: Read,
    stream: Annotated[list[Stream] | None, QueryParameter(description="May repeat. Default: all.")] = None,
    limit: Limit = 50,
    offset: Annotated[int, QueryParameter(ge=0, le=10_000, description="Export to go further back.")] = 0,
) -> Feed[Event]:
    """List the latest events, newest first."""
    return Feed.of(reader, reader.event_page(set(stream or Stream), Slice(limit, offset)))


@get("/api/rejects")
def rejects(reader: Read, part: Part) -> Page[DatedReject]:
    """List the records that could not be used, newest first."""
    return reader.reject_page(part)


@get("/api/export/{name:str}", openapi={"responses": {"200": _FILE}})
def export(
    service: Served,
    name: Annotated[Literal["outcomes", "gaps", "events"], PathParameter()],
    format: Annotated[Literal["jsonl", "csv", "parquet"], QueryParameter()] = "jsonl",
) -> Download:
    """Download every stored outcome, gap or event. The answer starts once the export is whole."""
    if not _TURNS.acquire(blocking=False):
        raise RefusalError(429, "other exports are being written", RETRY)
    try:
        # On disk first, so that a slow client holds no transaction, and a fault cannot look like the end.
        file = TemporaryFile()  # noqa: SIM115 - `_chunks` closes it
        with service.store.reading() as reader:
            write_export(reader, name, format, file)
        size = file.seek(0, 2)
    except OSError as error:
        raise RefusalError(503, f"cannot write the export to a temporary file: {error.strerror}") from None
    finally:
        _TURNS.release()
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"', "Content-Length": str(size)}
    return Download(_chunks(file), media_type=_MEDIA_TYPES[format], headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
