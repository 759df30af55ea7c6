"""What a fragment's observation describes, by its English wording: a type of pattern, a person, tools."""

import regex

from openworld.schemas.pattern import PatternType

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


def named_user(observation: str) -> str | None:
    return first_group(_NAMED.search(observation))


def named_tools(observation: str) -> tuple[str, ...]:
    return tuple(filter(None, map(first_group, _TOOL.finditer(observation))))


def pattern_type(observation: str, tools: tuple[str, ...], user_id: str | None) -> PatternType | None:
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


def first_group(match: "regex.Match[str] | None") -> str | None:
    return next(filter(None, match.groups()), None) if match else None
