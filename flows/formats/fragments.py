"""Fragments: small Markdown notes with a Source line and Observation, Implication and Related sections."""

import time
from datetime import date
from pathlib import Path

import regex
from msgspec.structs import replace

from openworld.flows.formats.encodings import read_text
from openworld.flows.formats.frames import too_long
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.rejects import reject
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Outcome, OutcomeRecord
from openworld.schemas.pattern import Fragment, PatternType
from openworld.schemas.records import Record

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

# What an observation describes, by its English wording: a type of pattern, a person, tools.
_OFTEN = r"(?:always|usually|often|again|never|repeatedly|consistently|typically|regularly)"
_DOES = (
    rf"(?:{_OFTEN} \w+(?:s|ed)|(?:{_OFTEN} )?"
    r"(?:prefers?|preferred|likes|wants|wanted|keeps|asks|asked|says|said|told|corrected|insists|tends))"
)
_NOT_A_NAME = r"(?:Users?|Agent|Assistant|Customer|Someone|Nobody|Everyone|They|He|She|It|We|I|This|That)"
_NAMED = regex.compile(
    rf"(?:^|[,.;:] )(?:(?:[Tt]he u|[Uu])ser (?!{_OFTEN}\b|\w+ly\b|then\b|also\b)([\w@.+-]++)"
    rf"|(?!{_NOT_A_NAME}\b|\w+ly\b)(\p{{Lu}}[\w.-]++(?: \p{{Lu}}\p{{Ll}}++)?)) {_DOES}\b"
)
_TOOL = regex.compile(r"`([\w.:/-]++)(?:\(\))?`|\b([a-z][a-z\d]*+(?:_[a-z\d]++)++)\b")

_CORRECTED = regex.compile(
    r"(?i)\b(?:correct(?:ed|s|ion)|redirect(?:ed|s)|pushed back|(?:said|replied)[,:]? [\"“']?no\b"
    r"|(?:told|said|replied|asked (?:it|the \w+|for))\b[^.]{0,200}\binstead\b"
    r"|(?:accepted|approved) the (?:revis|rewrit)\w+|(?:revision|rewrite) was (?:accepted|approved))"
)
_UNSETTLED = regex.compile(
    r"(?i)(?:\bnot|\bnever|n't) (?:accept|approv)|\b(?:rejected|refused) the (?:revis|rewrit)|\bgave up"
)
_UNSEEN = regex.compile(
    r"(?i)\b(?:no (?:user|person|human|one)|nobody) (?:ever )?(?:sees|saw|notices|is involved)"
    r"|\b(?:invisible|(?:not|never) (?:visible|shown)) to|\bnot user-facing|\bplumbing\b"
)
_MACHINERY = regex.compile(r"(?i)\b(?:internal(?:ly)?|heartbeat|health.?check|daemon|cron|housekeeping)\b")
_HABIT = regex.compile(rf"(?i)\b(?:{_OFTEN}|prefer\w*|habit\w*|tends? to|likes|every|keeps|whenever)\b")
_PERSON = regex.compile(r"(?i)\b(?:user|person|customer|they|he|she)s?\b")
_SEQUENCE = regex.compile(r"(?i)\b(?:workflow|sequence|then|followed by|in (?:this |that )?order\W)|→|->")
_AGENT = regex.compile(r"(?i)\b(?:agent|assistant)\b")
_OCCASION = regex.compile(r"(?i)^(?:when(?:ever)?|if|after|each time)\b[^,]*+,")
_FAILED = regex.compile(r"(?i)\b(?:fail(?:ed|s)|crashed|timed out|could(?: not|n't))\b")


def read_note(path: str, source: str, day: date, config: Config) -> list[Record]:
    """Read a file as one fragment. It gets no bookmark: the same words on another day are new evidence."""
    origin, limit, now = Origin(source, 1), config.limits.record_bytes, time.time()
    with Path(path).open("rb") as file:
        content = file.read(limit + 1)
    try:
        if len(content) > limit:
            raise BadRecordError(too_long("fragment", limit, "record_bytes"))
        text = read_text(content, source, config.input.encoding, "give --encoding")
        reading = Reading(origin, now, now, config)
        return [read_fragment(text, day, Path(source).name, reading)] if text.strip() else []
    except UnicodeError as error:
        return [reject(origin, f"the fragment cannot be read as text ({error}): give --encoding", content)]
    except BadRecordError as error:
        return [reject(origin, str(error), content)]


def read_fragment(text: str, day: date, name: str, reading: Reading) -> Outcome:
    """Return an unscored outcome whose text is the observation, or raise `BadRecordError`."""
    fields = _fields(text)
    if not fields.get("observation"):
        raise BadRecordError("the fragment has no Observation section, or it is empty")
    observation, implication = " ".join(fields["observation"].split()), fields.get("implication", "")
    source, start = fields.get("source", "")[:_LOOKED_AT], observation[:_LOOKED_AT]
    user_id = fields.get("user") or _first_group(_USER.search(source)) or _first_group(_NAMED.search(start))
    tools = _tools(fields.get("tools", "")) or tuple(filter(None, map(_first_group, _TOOL.finditer(start))))
    given = fields.get("type", "").lower()
    type_ = PatternType(given) if given in tuple(PatternType) else _pattern_type(start, tools, user_id)
    record = OutcomeRecord(
        text=observation,
        id=derive_id(day, name, observation, implication),
        time=day.isoformat(),
        context=dict(regex.findall(r"([\w.-]++)\s*+=\s*+([^,\s]++)", fields.get("context", "")[:_LOOKED_AT])),
        # A source such as "chat" names no session, so each day's is taken as one.
        session_id=fields.get("session")
        or _first_group(_SESSION.search(source))
        or f"{day} {source}".strip(),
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


def _pattern_type(observation: str, tools: tuple[str, ...], user_id: str | None) -> PatternType | None:
    """Return None for a failure, for plumbing, and for a note on no person or agent."""
    personal = bool(user_id or _PERSON.search(observation))
    if _CORRECTED.search(observation):
        return None if _UNSETTLED.search(observation) else PatternType.CORRECTION
    if _UNSEEN.search(observation) or (_MACHINERY.search(observation) and not personal):
        return None
    if _FAILED.search(_OCCASION.sub("", observation)):  # "When a build fails, ..." is a trigger
        return None
    in_sequence, by_agent = _SEQUENCE.search(observation), _AGENT.search(observation)
    if len(tools) > 1 and (in_sequence or by_agent):
        return PatternType.WORKFLOW
    if personal and _HABIT.search(observation):
        return PatternType.PERSON
    if in_sequence and by_agent:
        return PatternType.WORKFLOW
    return PatternType.PERSON if personal else None


def _first_group(match: "regex.Match[str] | None") -> str | None:
    return next(filter(None, match.groups()), None) if match else None
