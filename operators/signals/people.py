"""What a person's turn says of the answer before it."""

import re

from openworld.operators.signals import wording

_LOOKED_AT = 600  # characters
_REPEATED_WORDS = 4  # a shorter turn, such as "next one please", is said again with no annoyance

_BAD = (
    r"(?:useless|unhelpful|not help(?:ful|ing)|no help|ridiculous|pointless|hopeless|stupid|garbage|rubbish"
    r"|nonsense|a waste of|a joke|terrible|awful|wrong|incorrect|not (?:right|correct|listening|what i))"
)
_COMPLAINTS = (
    r"(?:this|that|you|your (?:answer|reply))(?:'s|'re| is| are| was| were) "
    rf"(?:(?:\w+ly|so|just|still|being) )*{_BAD}",
    r"^(?:useless|wrong|unhelpful|not helpful|wtf|ugh)(?:[,.!]|$)",
    r"(?:useless|stupid|dumb) (?:bot|assistant|ai)\b",
    r"(?:that|this|you)(?: still)? (?:did not|didn't|does not|doesn't|isn't|aren't) (?:help|answer|listen)",
    r"^(?:no\W+)?(?:that|it)(?: still)? (?:did not|didn't|does not|doesn't) work(?! for)",
    r"(?:not|isn't) what i (?:asked|meant|wanted)",
    r"i(?:'ve| have)? (?:already|just) (?:told you|asked you|said that)|how many times (?:do|must) i\b",
    r"for the (?:second|third|last) time[,:!]|you (?:don't|do not) understand|you misunderstood",
    r"(?:esto es|isso é|c'est|è) (?:inútil|inutile)|ist nutzlos",
)
_CALLS_FOR_A_HUMAN = (
    r"(?:talk|speak|chat|connect me|transfer me|put me through) (?:to|with) (?:an? |your |some )?"
    r"(?:(?:real|actual|live) \w+|human(?! res)|person|representative|operator|agent\b)",
    r"(?:get me|give me|i want|i need) (?:an? )?(?:real person|live agent|human(?: agent)?(?:$|[,.!]| now))",
    r"^(?:human|agent|operator|representative)(?: please)?\W*$",
    r"(?:hablar con|falar com|parler à|parlare con) u[nm][ae]? (?:huma|person|pessoa|agente|conseil|operat)",
    r"mit einem (?:menschen|mitarbeiter) (?:sprechen|reden)",
)
_COMPLAINS, _WANTS_A_HUMAN = (re.compile(rf"\b(?:{'|'.join(p)})") for p in (_COMPLAINTS, _CALLS_FOR_A_HUMAN))
# "Find me someone else" asks for something new each time that it is said.
_ASKS_FOR_ANOTHER = re.compile(
    r"\b(?:(?:some|any)(?:one|body|thing|where) else|another|(?:one|any|some|me|few) more|next"
    r"|(?:a|something) different|other (?:one|option|suggestion|choice)s?)\b"
)
_CLAUSE_END = re.compile(r"[,.;:!?\n]+")
_WORD = re.compile(r"\w+")


def is_frustrated(text: str, *, offered: bool = False) -> bool:
    """Whether a turn complains of the agent, or asks for a human whom the agent has not `offered`."""
    plain = _plain(text)
    return bool(_COMPLAINS.search(plain) or (not offered and _WANTS_A_HUMAN.search(plain)))


def only_complains(text: str) -> bool:
    """Whether the turn is frustrated, and asks for nothing else."""
    if len(text) > _LOOKED_AT or not is_frustrated(text):
        return False
    others = (clause for clause in _CLAUSE_END.split(text) if not is_frustrated(clause))
    return not wording.carries_request(", ".join(others))


def only_reacts(text: str) -> bool:
    """Whether the turn agrees, thanks or complains, and so is about the request before it."""
    return not wording.carries_request(text) or wording.only_thanks(text) or only_complains(text)


def wording_of(request: str) -> str | None:
    """Return what two turns share if one asks the same again, or None if repeating it shows nothing."""
    words = words_of(request)
    if _ASKS_FOR_ANOTHER.search(" ".join(words)):
        return None
    return " ".join(words) if len(words) >= _REPEATED_WORDS and not only_reacts(request) else None


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _plain(text: str) -> str:
    return text[:_LOOKED_AT].lower().replace("’", "'").strip()
