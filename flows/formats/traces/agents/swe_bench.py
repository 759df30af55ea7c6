"""SWE-bench's reports, which hold the verdicts of runs that are logged elsewhere."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.scores import verdict_of
from openworld.flows.formats.traces.values import Fields, list_of, short_name
from openworld.schemas.records import Record

_RESOLVED = ("resolved_ids", "resolved")
# An instance in one of these lists has failed, unless it is resolved. The first ones leave out no failure.
_COMPLETE = ("unresolved_ids", "submitted_ids", "completed_ids", "unresolved", "generated")
_TRIED = (*_COMPLETE, "error_ids", "empty_patch_ids", "no_generation", "no_logs")


def matches(document: Fields) -> bool:
    only_lists = "resolved" in document and all(isinstance(each, list) for each in document.values())
    return only_lists or "resolved_ids" in document or 0 < len(_reports(document)) == len(document)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    verdicts = _reports(document)
    for keys, resolved in ((_TRIED, False), (_RESOLVED, True)):
        verdicts |= {short_name(id_): resolved for key in keys for id_ in list_of(document.get(key))}
    only = any(map(document.get, _RESOLVED)) and not any(key in document for key in _COMPLETE)
    return (
        replace(verdict_of(id_, resolved, reading), lists_successes=only)
        for id_, resolved in verdicts.items()
    )


def _reports(document: Fields) -> dict[str | None, bool]:
    """A report may also hold an object for each instance."""
    objects = ((id_, each) for id_, each in document.items() if isinstance(each, dict))
    return {short_name(id_): each["resolved"] is True for id_, each in objects if "resolved" in each}
