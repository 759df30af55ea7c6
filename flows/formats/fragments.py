"""Fragments: small Markdown notes with a Source line and Observation, Implication and Related sections."""

from datetime import date

import regex
from msgspec.structs import replace

from openworld.flows.formats.observations import first_group, named_tools, named_user, pattern_type
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.schemas.base import derive_id
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Outcome, OutcomeRecord
from openworld.schemas.pattern import Fragment, PatternType

MAX_RELATED = 4
_NAME_LENGTH = 80
_LOOKED_AT = 2_000  # characters of a section, in which its type and its names are looked for

_SECTIONS = ("observation", "implication", "related")
_LABELS = "|".join((*_SECTIONS, "source", "type", "user(?:_id)?", "session(?:_id)?", "tools", "context"))
# "## Name", "**Name**: value", "- Name: value" and front matter all give a field.
_HEADING = regex.compile(rf"(?i)(?:#{{1,6}}\s*+|(?=[*_]))[*_]*+({_LABELS})s?[*_:]*+\s*+#*+")
_FIELD = regex.compile(rf"(?i)[-*#>_\s]*+({_LABELS})s?[*_]*+\s*+:[*_]*+\s*+(.*)")
_OTHER_HEADING = regex.compile(r"#{1,2}\s|---\s*$")
_LINK = regex.compile(r"\[\[([^\]|#]++)[^\]]*+\]\]")

_ID = r"[\"'`]?([\w@+-]++(?:\.[\w@+-]++)*+)"
_SESSION = regex.compile(rf"(?i)\bsession(?:[ _]id)?[\s:=#]++(?!(?:with|on|of|log|transcript)\b){_ID}")
_USER = regex.compile(rf"(?i)\b(?:user(?:[ _]id)?[\s:=]++|with\s++(?!(?:the|an?|user)\b)){_ID}")
_NOTHING = ("", "none", "nothing", "n/a", "tbd", "-")


def read_fragment(text: str, day: date, name: str, reading: Reading) -> Outcome:
    """Return an unscored outcome whose text is the observation, or raise `BadRecordError`."""
    fields = _fields(text)
    if not fields.get("observation"):
        raise BadRecordError("the fragment has no Observation section, or it is empty")
    observation, implication = " ".join(fields["observation"].split()), fields.get("implication", "")
    source, start = fields.get("source", "")[:_LOOKED_AT], observation[:_LOOKED_AT]
    user_id = fields.get("user") or first_group(_USER.search(source)) or named_user(start)
    tools = _tools(fields.get("tools", "")) or named_tools(start)
    given = fields.get("type", "").lower()
    type_ = PatternType(given) if given in tuple(PatternType) else pattern_type(start, tools, user_id)
    record = OutcomeRecord(
        text=observation,
        id=derive_id(day, name, observation, implication),
        time=day.isoformat(),
        context=dict(regex.findall(r"([\w.-]++)\s*+=\s*+([^,\s]++)", fields.get("context", "")[:_LOOKED_AT])),
        # A source such as "chat" names no session, so each day's is taken as one.
        session_id=fields.get("session") or first_group(_SESSION.search(source)) or f"{day} {source}".strip(),
        user_id=user_id,
        tools=tools if type_ is PatternType.WORKFLOW and len(tools) > 1 else None,
    )
    fallback = observation if type_ is PatternType.CORRECTION else None
    claim = " ".join(implication.split()) if _says_something(implication) else fallback
    outcome = make_outcome(record, b"", reading)
    return replace(outcome, fragment=Fragment(type_, claim, _related(fields.get("related", ""))))


def _fields(text: str) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    lines: list[str] = []  # of the section in hand
    for line in map(str.strip, text.splitlines()):
        heading = _HEADING.fullmatch(line)
        match = heading or _FIELD.fullmatch(line)
        label = match[1].lower().removesuffix("_id") if match else ""
        # Inside a section, "User: ..." is a line of dialogue.
        in_prose = not heading and label == "user" and any(lines is found.get(each) for each in _SECTIONS)
        if match and not in_prose and label not in found:
            found[label] = [] if heading else [match[2] if label in _SECTIONS else match[2].strip("\"'`* ")]
            lines = found[label] if heading or label in _SECTIONS else []
        elif _OTHER_HEADING.match(line):
            lines = []
        else:
            lines.append(line)
    return {label: "\n".join(its).strip() for label, its in found.items()}


def _tools(given: str) -> tuple[str, ...]:
    return tuple(regex.findall(r"[\w.:/]++(?:-\w++)*+", given[:_LOOKED_AT]))


def _related(section: str) -> tuple[str, ...]:
    section = section[:_LOOKED_AT]
    names = _LINK.findall(section) or [line.lstrip("-* ") for line in section.split("\n")]
    kept = (name.strip() for name in names if _says_something(name))
    return tuple(dict.fromkeys(name for name in kept if len(name) <= _NAME_LENGTH))[:MAX_RELATED]


def _says_something(text: str) -> bool:
    return text.strip().rstrip(".").lower() not in _NOTHING
