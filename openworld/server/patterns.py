"""Routes that read patterns."""

from typing import Annotated, TypeAlias

from litestar.params import PathParameter, QueryParameter

from openworld.flows.sinks.dossiers.pages import Dossier, read_dossier
from openworld.flows.store import Page, StoredOutcome
from openworld.schemas.pattern import Pattern, PatternType, Stance
from openworld.server.routing import ContextHash, Part, Read, Words, get

_Name: TypeAlias = Annotated[
    str, PathParameter(max_length=128, description="An id, a unique prefix, or a slug.")
]


@get("/api/patterns")
def list_patterns(
    reader: Read,
    context_hash: ContextHash,
    part: Part,
    kind: Annotated[PatternType | None, QueryParameter(name="type", description="Only this type.")] = None,
    status: Annotated[Stance | None, QueryParameter(description="Only this status.")] = None,
    user: Annotated[str, QueryParameter(description="Only those that name exactly this user.")] = "",
    tool: Annotated[str, QueryParameter(description="Only those with exactly this tool.")] = "",
    q: Words = "",
) -> Page[Pattern]:
    """List the workflows, corrections and habits that recur, best established first."""
    listed = reader.patterns.listed(context_hash)
    chosen = [p for p in listed if kind in (None, p.type) and status in (None, p.status) and _holds(p, q)]
    chosen = [p for p in chosen if user in ("", *p.users, *p.exceptions) and tool in ("", *p.tools)]
    return part.of(chosen)


@get("/api/patterns/{pattern_id:str}")
def show_pattern(reader: Read, pattern_id: _Name) -> Dossier:
    """Return one pattern, with its dossier as Markdown."""
    return read_dossier(reader, pattern_id)


@get("/api/patterns/{pattern_id:str}/outcomes")
def pattern_outcomes(reader: Read, pattern_id: _Name) -> list[StoredOutcome]:
    """List up to 10 of the outcomes that a pattern rests on, latest first."""
    return reader.pattern_members(reader.patterns.find(pattern_id))


def _holds(pattern: Pattern, words: str) -> bool:
    about = pattern.title, pattern.slug, pattern.instance.request, pattern.instance.claim or ""
    text = " ".join([*about, *pattern.tools, *pattern.users]).casefold()
    return all(word in text for word in words.casefold().split())
