"""Whether a correction only refines the request in hand, and so teaches nothing about the next one."""

from functools import lru_cache

import regex

from openworld.operators.patterns import claims

# Words that make a wish outlast the request, or that are about how an answer is worded.
_LASTING = regex.compile(
    r"(?i)\b(?:always|never|from now on|next time|in (?:the )?future|by default|every time"
    r"|(?:don't|do not|stop) (?:us|includ|add|put|writ)\w*"
    r"|simpler?|plain(?:er)?|clearer|polite|technical|list|steps?|words|sentences?)\b"
)
# The same words name a dinner, a cuisine or a trip more often than a layout, a language or a length.
_NO_CHOICE = regex.compile(
    r"(?i)\btable (?:for|at)\b|\blong(?:er)? (?:stay|trip)\b"
    r"|(?<!\b(?:in|into|to|use) )\b(?:\w+(?:ish|ian|ese)|french|german|korean|american)\b(?! spelling)"
)
_VALUE = regex.compile(
    r"\d|(?<=\p{Ll} )\p{Lu}\p{Ll}+\b|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|noon|today"
    r"|tonight|tomorrow|week(?:end)?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:an)?other|different|else)\b)"
)
_RESTATES = regex.compile(r"(?i)\bi (?:meant|said|asked for)\b")
_CHANGES = regex.compile(
    r"(?i)(?:let's |(?:can|could) you )?(?:make|change|move|switch|put|keep|book|set|show|give|find|get|try"
    r"|i(?:'d| would| only| just)? (?:want|wanted|need|like|changed)|i(?:'ll| will)|how|what|when"
    r"|(?:in|on|at|for|from)(?!\b.*\b(?:is|are)\b)|not|use (?:my|the other|an?other|a different))\b"
)
_OBJECTION = regex.compile(r"(?i)^(?:no|nope|that(?:'s| is) (?:wrong|incorrect|not (?:right|correct)))\b\W*")
_SENTENCE = regex.compile(r"(?i)[.?!]\s+(?=i\b|can\b)|\bbecause\s+")
_CHANGES_MIND = regex.compile(r"(?i)\W*(?:no\W+)?actually\W+(?:please )?use (?:the|an?)\b")
_COMPLAINT = frozenset({"try", "incorrect", "correct", "still", "misunderstood"})  # and no wish


@lru_cache(maxsize=2_048)
def is_refinement(text: str) -> bool:
    """Say yes to "make it for 4", "I meant Boston" and "that's wrong", and no to "make it shorter"."""
    text = text.replace("’", "'")
    wish, claim = claims.without_preamble(_OBJECTION.sub("", text)), claims.read_claim(text)
    manner = _NO_CHOICE.sub("", wish)
    if _LASTING.search(wish) or claims.makes_choice(manner):
        return False
    if (claim.wanted | claim.refused) <= _COMPLAINT:
        return True
    changes = any(map(_CHANGES.match, _SENTENCE.split(wish))) or bool(_CHANGES_MIND.match(text))
    if _VALUE.search(text):
        return changes or bool(_RESTATES.search(text))
    return changes and claims.subject(manner) is None
