"""Which column, or which path into a JSON object, holds each field of the record, or is likely to."""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from openworld.flows.formats.jsonl import load_json
from openworld.schemas.errors import BadRecordError, UsageError

# Beside a field's own name, which always wins. Letter case, spaces and punctuation do not count.
_USUAL = {
    "text": "prompt query input question request message utterance instruction user_input user_message "
    "user_query user_prompt user_question user_request user_text input_text prompt_text query_text "
    "request_text message_text",
    "id": "outcome_id request_id trace_id run_id event_id uuid",
    "time": "timestamp event_time created_at start_time started_at datetime ts created logged_at date",
    "session_id": "session conversation_id thread_id chat_id",
    "user_id": "user customer_id",
    "release": "version app_version agent_version",
    "url": "link trace_url",
    "success": "passed pass ok succeeded successful is_success correct is_correct resolved",
    "failed": "failure is_failure is_failed is_error",
    "error": "error_message error_type exception err",
    "tools": "tool tool_names tools_called tools_used tool_calls",
    "embedding": "vector",
    # Beside any of the others, `answer` is the expected one.
    "response": "completion output reply final_answer agent_response assistant_response model_response "
    "response_text output_text actual_output model_output model_answer prediction answer",
    "tokens": "total_tokens",
    "seconds": "duration_seconds duration_s latency_seconds latency_s",
    "error_tool": "failed_tool",
    "attributes.model": "model model_name model_id llm",
    "attributes.provider": "provider model_provider llm_provider",
    "attributes.prompt": "prompt_version prompt_id prompt_name",
}
_PARTS = {
    "outcome": ("value", "confidence"),
    "learning": ("id", "category"),
    "attribution": ("value", "activated", "withheld"),
    "extraction": ("confidence", "failed"),
    "correction": ("text", "response", "accepted"),
}
_WITHOUT_OTHER_NAMES = ("score", "strategy", "context", "steps", "turns", "signals", "attributes", *_PARTS)
FIELDS = (
    *_USUAL,
    *_WITHOUT_OTHER_NAMES,
    *(f"{name}.{part}" for name, parts in _PARTS.items() for part in parts),
)
FINISH_REASONS = ("finishreason", "stopreason")
_VERDICTS = ("success", "failed", "score")
_MAPS = ("context.", "attributes.")  # a column may fill any key of these
_LISTS = ("tools", "embedding")
_NO_GUESSING = ("text", "success", "failed")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_SHOWN_NAMES = 20
_DEPTH, _MOST_VALUES = 4, 200
_ASKING = ("user", "task", "goal", "problem", "ask", "quest", "quer", "prompt", "request", "instruct", "said")


class MappingError(BadRecordError):
    """The columns do not say where a field is."""


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """Return a name without what does not count: letter case, spaces and punctuation."""
    return _NOT_A_LETTER.sub("", name).casefold()


_ALIASES = {field: [plain_name(name) for name in _USUAL.get(field, "").split()] for field in FIELDS}
_TEXT_NAMES = {"text", "messages", *_ALIASES["text"]}
_KNOWN_NAMES = _TEXT_NAMES.union(map(plain_name, FIELDS), *_ALIASES.values())


@lru_cache(maxsize=64)
def parse_map(entries: tuple[str, ...]) -> dict[str, str]:
    """Read FIELD=PATH entries. A later one for the same field wins, and an empty path turns it off."""
    mapped = {}
    for entry in entries:
        field, equals, path = (part.strip() for part in entry.partition("="))
        if not equals:
            raise UsageError(f"cannot map {entry!r}: write FIELD=COLUMN, such as text=question")
        if field not in FIELDS and not (field.startswith(_MAPS) and field not in _MAPS):
            nearest = difflib.get_close_matches(field.lower(), FIELDS, 1, 0)[0]
            raise UsageError(f"cannot map {entry!r}: there is no field {field!r}; did you mean {nearest}?")
        mapped[field] = path
    return mapped


def count_known(names: Sequence[str], mapped: Mapping[str, str]) -> int:
    """Count the names that mean something. A row is no header without the text or two others."""
    given = {plain_name(part) for path in mapped.values() if path for part in (path, path.split(".")[0])}
    known = set(map(plain_name, names)) & (_KNOWN_NAMES | given)
    return len(known) if len(known) > 1 or known & (_TEXT_NAMES | given) else 0


def choose_columns(row: Mapping[str, object], entries: tuple[str, ...], *, table: bool) -> dict[str, str]:
    """Return the path of each field that `row` has, or raise `MappingError` where it would take a guess."""
    if table:
        return _choose(tuple(row), (), entries, table)
    nested = tuple([name for name, value in row.items() if isinstance(value, (dict, list))])
    names = tuple([name for name, value in row.items() if value is not None or name == "text"])
    return _choose(names if "text" in names else tuple(row), nested, entries, table)


@lru_cache(maxsize=64)
def _choose(
    names: tuple[str, ...], nested: tuple[str, ...], entries: tuple[str, ...], table: bool
) -> dict[str, str]:
    mapped = parse_map(entries)
    free: dict[str, list[str]] = {}
    for name in names:
        if name not in mapped.values():
            free.setdefault(plain_name(name), []).append(name)
    chosen = {name: name for name in names if name.startswith(_MAPS)}
    for field in FIELDS:
        if field in mapped or (field in _VERDICTS and not mapped.keys().isdisjoint(_VERDICTS)):
            continue
        usual = [name for alias in _ALIASES[field] for name in free.get(alias, ())]
        own = [field] if field in names and not table else free.get(plain_name(field))
        found = own or [name for name in usual if field in _LISTS or name not in nested]
        if len(found) > 1 and field in _NO_GUESSING:
            raise MappingError(
                f"{' and '.join(map(repr, found))} could each be `{field}`: choose with --map {field}=NAME"
            )
        if found and field != "score":  # a score is read with the other verdict columns, unless mapped
            chosen[field] = found[0]
    if "context_hash" in names and "novelty" in names and "context" not in chosen:  # openworld's own export
        chosen["context.hash"] = "context_hash"
    if "time" in free and "date" in free and "time" not in mapped:
        chosen["date"] = free["date"][0]
    return {field: path for field, path in (chosen | mapped).items() if path}


def missing_column(row: Mapping[str, object], field: str, path: str | None) -> MappingError:
    names = ", ".join([*row][:_SHOWN_NAMES]) + (", ..." if len(row) > _SHOWN_NAMES else "")
    if path is None:
        likely = likely_text(row) if field == "text" else None
        hint = f", such as --map {shlex.quote(f'text={likely}')}" if likely else ""
        return MappingError(
            f"{field} is missing: name its place with --map {field}=NAME{hint}. There are: {names}"
        )
    return MappingError(f"{field} is missing: --map {field}={path} finds nothing. There are: {names}")


def has_column(row: Mapping[str, object], path: str) -> bool:
    return path in row or _step(row, path) is not None


def look_up(value: object, path: str) -> object:
    """Follow a dotted path through objects, arrays and JSON inside strings. A name may itself hold dots."""
    if isinstance(value, dict) and path in value:
        return value[path]
    with suppress(BadRecordError, ValueError, IndexError):
        value = load_json(value) if isinstance(value, str) else value
        if isinstance(value, list):
            index, _, rest = path.partition(".")
            return look_up(value[int(index)], rest) if rest else value[int(index)]
        if isinstance(value, dict) and (step := _step(value, path)):
            return look_up(value[step[0]], step[1]) if step[1] else value[step[0]]
    return None


def _step(row: Mapping[str, object], path: str) -> tuple[str, str] | None:
    """Return the name in `row` that takes up most of `path`, and the rest of the path."""
    parts = path.split(".")
    splits = [(".".join(parts[:count]), ".".join(parts[count:])) for count in range(len(parts), 0, -1)]
    if exact := [(start, rest) for start, rest in splits if start in row]:
        return exact[0]
    names = {plain_name(name): name for name in row}
    return next(((names[key], rest) for start, rest in splits if (key := plain_name(start)) in names), None)


def likely_text(row: object) -> str | None:
    """Return the path of the first sentence, unless another's name says that it was asked."""
    sentences = [path for path, value in leaves(row) if isinstance(value, str) and value.count(" ") > 1]
    return min(sentences, key=lambda path: not any(word in path.lower() for word in _ASKING), default=None)


def leaves(value: object, path: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, object]]:
    """Yield the paths that `--map` could name, with their values."""
    if not isinstance(value, dict | list):
        yield path[1:], value
    elif depth:
        parts = value.items() if isinstance(value, dict) else enumerate(value[:1])
        for key, each in islice(parts, _MOST_VALUES):
            yield from leaves(each, f"{path}.{key}", depth - 1)
