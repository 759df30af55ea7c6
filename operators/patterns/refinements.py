"""Whether a correction only refines the request in hand, and so teaches nothing about the next one."""

from functools import lru_cache

import regex

from openworld.operators.patterns import claims

# The patterns are slow to compile and most runs need none, so `regex` compiles each on its first use.

# Words that make a wish outlast the request, or that are about how an answer is worded.
_LASTING = (
    r"(?i)\b(?:always|never|from now on|next time|in (?:the )?future|by default|every time"
    r"|(?:don't|do not|stop) (?:us|includ|add|put|writ)\w*"
    r"|simpler?|plain(?:er)?|clearer|polite|technical|list|steps?|words|sentences?)\b"
)
# The same words name a dinner, a cuisine or a trip more often than a layout, a language or a length.
_NO_CHOICE = (
    r"(?i)\btable (?:for|at)\b|\blong(?:er)? (?:stay|trip)\b"
    r"|(?<!\b(?:in|into|to|use) )\b(?:\w+(?:ish|ian|ese)|french|german|korean|american)\b(?! spelling)"
)
_VALUE = (
    r"\d|(?<=\p{Ll} )\p{Lu}\p{Ll}+\b|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|noon|today"
    r"|tonight|tomorrow|week(?:end)?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:an)?other|different|else)\b)"
)
_RESTATES = r"(?i)\bi (?:meant|said|asked for)\b"
_CHANGES = (
    r"(?i)(?:let's |(?:can|could) you )?(?:make|change|move|switch|put|keep|book|set|show|give|find|get|try"
    r"|i(?:'d| would| only| just)? (?:want|wanted|need|like|changed)|i(?:'ll| will)|how|what|when"
    r"|(?:in|on|at|for|from)(?!\b.*\b(?:is|are)\b)|not|use (?:my|the other|an?other|a different))\b"
)
_OBJECTION = r"(?i)^(?:no|nope|that(?:'s| is) (?:wrong|incorrect|not (?:right|correct)))\b\W*"
_SENTENCE = r"(?i)[.?!]\s+(?=i\b|can\b)|\bbecause\s+"
_CHANGES_MIND = r"(?i)\W*(?:no\W+)?actually\W+(?:please )?use (?:the|an?)\b"
_COMPLAINT = frozenset({"try", "incorrect", "correct", "still", "misunderstood"})  # and no wish


@lru_cache(maxsize=2_048)
def is_refinement(text: str) -> bool:
    """Say yes to "make it for 4", "I meant Boston" and "that's wrong", and no to "make it shorter"."""
    text = text.replace("’", "'")
    wish, claim = claims.without_preamble(regex.sub(_OBJECTION, "", text)), claims.read_claim(text)
    manner = regex.sub(_NO_CHOICE, "", wish)
    if regex.search(_LASTING, wish) or claims.makes_choice(manner):
        return False
    if (claim.wanted | claim.refused) <= _COMPLAINT:
        return True
    changes = any(regex.match(_CHANGES, each) for each in regex.split(_SENTENCE, wish))
    changes = changes or bool(regex.match(_CHANGES_MIND, text))
    if regex.search(_VALUE, text):
        return changes or bool(regex.search(_RESTATES, text))
    return changes and claims.subject(manner) is None
