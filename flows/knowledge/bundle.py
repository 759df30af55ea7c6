"""A deployment's knowledge. It is gathered from the store, so an export needs no job and no snapshot."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from msgspec import field
from msgspec.structs import replace

from openworld.flows.state.folder import read_manifest
from openworld.flows.store import Reader, Store
from openworld.operators.knowledge import merge
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import (
    ContextKnowledge,
    HeardReport,
    Knowledge,
    OwnPrecedent,
    Provenance,
    Report,
    Standing,
)
from openworld.schemas.novelty import Fingerprint
from openworld.schemas.pattern import Learned
from openworld.schemas.pipeline import Pipeline

Item: TypeAlias = tuple[str, Hashable]
KINDS = ("fingerprint", "pattern", "decision", "solution result", "tombstone")


class Bundle(Value, frozen=True):
    pipeline: Pipeline | None = None  # None if every outcome brought its own vector
    contexts: dict[str, ContextKnowledge] = field(default_factory=dict)  # by hash
    salts: tuple[str, ...] = ()  # of its pseudonyms, the exporter's first. `forget` needs them


def origin_of(store: Store, state: Path) -> str:
    """A shared store names its state, so a machine without the folder can tell too."""
    manifest = read_manifest(state)
    if origin := store.owner() or (manifest and manifest.id):
        return origin
    raise OpenworldError(f"there is no state in {state}: name its folder with --state")


def gather(store: Store, origin: str, only: Collection[str] | None = None) -> Bundle:
    """Return the knowledge of every context, or of those with these hashes."""
    salts = store.salts()
    with store.reading() as reader:
        fingerprints: dict[str, list[Fingerprint]] = {}
        for each in reader.fingerprints():
            fingerprints.setdefault(each.context_hash, []).append(each)
        contexts = {
            hash_: content
            for hash_ in (context.context_hash for context in reader.contexts())
            if (only is None or hash_ in only)
            and (content := _gather_context(reader, hash_, fingerprints.get(hash_, []), origin))
        }
        return Bundle(
            reader.vectors.pipeline(), contexts, (salts.own, *sorted(salts.imported)) if salts else ()
        )


def _gather_context(
    reader: Reader, context_hash: str, fingerprints: Iterable[Fingerprint], origin: str
) -> ContextKnowledge | None:
    found, space = reader.vectors.edition(context_hash), reader.vectors.space(context_hash)
    if found is None or space is None:
        return None
    (context, (_, revision)), entries = found, reader.vectors.knowledge(context_hash)
    (standing,) = (each for each in entries.values() if isinstance(each, Standing))
    provenances = {id_: each for id_, each in entries.items() if isinstance(each, Provenance)}
    vectors = {point.id: point.vector for point in reader.vectors.points(context_hash)}
    shared = (provenances[each.id].share(each, vectors[each.id], origin) for each in fingerprints)

    reports = {each.origin: each.report for each in entries.values() if isinstance(each, HeardReport)}
    if edition := revision - standing.idle_turns:
        precedents = frozenset(each.precedent for each in entries.values() if isinstance(each, OwnPrecedent))
        patterns = frozenset(_own_parts(reader.patterns.learned(context_hash)))
        reports[origin] = Report(edition, precedents, patterns)
    knowledge = Knowledge(
        fingerprints={each.key: each for each in shared}, reports=reports, calibration=standing.calibration
    )
    kept = merge(knowledge, Knowledge(tombstones=standing.tombstones))
    return ContextKnowledge(
        context.context, space.vector_length, kept, reader.vectors.pipeline_of(context_hash)
    )


def _own_parts(patterns: Iterable[Learned]) -> Iterator[Learned]:
    """Further examples stay behind: nothing says whose they are, so `forget` could not follow them."""
    for learned in patterns:
        pattern = learned.pattern
        if occurrences := pattern.occurrences - pattern.imported_occurrences:
            own = replace(
                pattern,
                occurrences=occurrences,
                session_count=pattern.session_count - pattern.imported_sessions,
                imported_occurrences=0,
                imported_sessions=0,
                examples=(),
            )
            yield replace(learned, pattern=own)


def inventory(bundle: Bundle) -> set[Item]:
    """Name each thing in a bundle by its kind, and by what stays the same while its counts grow."""
    items: set[Item] = set()
    for hash_, content in bundle.contexts.items():
        knowledge = content.knowledge
        items.update(("fingerprint", (hash_, key)) for key in knowledge.fingerprints)
        items.update(("tombstone", user) for user in knowledge.tombstones)
        for origin, report in knowledge.reports.items():
            items.update(("pattern", (hash_, each.pattern.id)) for each in report.patterns)
            for each in report.precedents:
                gap = hash_, origin, each.gap_id
                if each.ruling:
                    items.add(("decision", (gap, each.ruling, each.ruled_at)))
                if each.name:
                    items.add(("decision", (gap, each.name)))
                items.update(("solution result", (gap, trial.action, trial.helped)) for trial in each.trials)
    return items
