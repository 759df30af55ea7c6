"""What a correction asks for, and whether two agree, told by their words.

Embeddings cannot tell: "tabs, not spaces" and "spaces, not tabs" have nearly one vector.
"""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from openworld.operators.text.words import fold, words_of

AGREEING = 0.5  # of the shorter claim's words, that the other must have too

# Choices that exclude one another. A slash joins the words for one choice.
_CHOICES = {
    "units": "metric/celsius/kilometre/kilometer/km/kg/kilogram/litre/liter/gram "
    "imperial/fahrenheit/mile/lb/ounce/gallon",
    "length": "short/shorter/brief/briefer/concise/terse long/longer/detail/detailed/verbose/elaborate",
    "tone": "formal/professional/stiff casual/informal/friendly/friendlier/warm/warmer/relaxed",
    "layout": "bullet/bulleted numbered table/tabular prose/paragraph/narrative chart/graph",
    "format": "json yaml xml csv pdf markdown html excel/xlsx/spreadsheet docx",
    "language": "english spanish french german italian portuguese dutch japanese chinese korean arabic",
    "currency": "dollar/usd euro/eur sterling/gbp yen/jpy",
    "order": "ascending/oldest descending/newest",
    "indent": "tab space",
    "seat": "window aisle",
    "dates": "iso/yyyymmdd ddmmyyyy mmddyyyy",
    "spelling": "british american",
    "naming": "snakecase camelcase pascalcase kebabcase",
}
# What else a correction is often about. These only name a dossier.
_SUBJECTS = """citation source link emoji signature greeting subject title summary total tax price date
timezone name address email commit branch test comment log query database code file heading example"""
_COMPOUND = regex.compile(r"(?<=\b(?:snake|camel|pascal|kebab))[ _-](?=case)|(?<=dd|mm|yy)[/.-](?=dd|mm|yy)")
_FILLER = frozenset(
    """a actually again all also always am an and answer any are as ask asked at be but by can could did do
    for format from future give go got hey i i'd i'm in instead into is it it's just keep like make me mean
    meant my need next now of ok okay on one only or our please point prefer put rather really reply right
    said say should show so sorry switch than thank thanks that that's the them then there these they this
    time to told us use used user using want wanted was way we what when will with would write wrong you
    your""".split()  # noqa: SIM905
)
_ADDING = frozenset({"add", "include", "mention", "attach", "cite", "also", "remove", "omit", "exclude"})
_CLAUSE = regex.compile(
    r"[,;:.!?，。；！？—–]+(?!\d)|\s-\s|\b(?:but|and)\b|(?<=\w )(?=use\b)(?<!(?:n't|not|never|to) )"
)
_NEGATION = regex.compile(
    r"\b(?:not|no|never|don'?t|without|avoid|stop|skip|drop|omit|remove|too|instead of|rather than"
    r"|exclude|leave out|(?:less|fewer)(?! than))\b"
)
_OPENING = regex.compile(r"^(?:\W*(?:no|nope)\b(?=\W*(?:[,.!:;—–-]|i\b|use\b|please\b|make\b|give\b|$)))+")
_PREAMBLE = regex.compile(
    r"(?i)^(?:(?:(?:no|nope|wrong|sorry|wait|hmm|that['’]s (?:wrong|not [^,.]{1,20}))[,.!:;—–-]++"
    r"|(?:actually|please|i (?:said|meant))\b[,:]?)\s*+)++|(?:,? please)?[.!]*+$"
)

# These tell a refinement. They are slow to compile and most runs need none, so each waits for its first use.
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


class Relation(Enum):
    AGREES = auto()
    DISAGREES = auto()
    UNRELATED = auto()


class Claim(NamedTuple):
    wanted: frozenset[str]
    refused: frozenset[str]
    adds: bool  # it asks for one more thing, which excludes no other


def _stem(word: str) -> str:
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


_OPTIONS = {
    _stem(word): f"{kind}={number}"
    for kind, choices in _CHOICES.items()
    for number, choice in enumerate(choices.split())
    for word in choice.split("/")
}
# Of two choices, to refuse one is to want the other: "too long" asks for shorter.
_OPPOSITES = {f"{kind}={number}": f"{kind}={1 - number}" for kind in ("length", "tone") for number in (0, 1)}


@lru_cache(maxsize=2_048)
def read_claim(text: str) -> Claim:
    plain = _OPENING.sub("", _COMPOUND.sub("", fold(text)))
    wanted: set[str] = set()
    refused: set[str] = set()
    for clause in _CLAUSE.split(plain):
        before, *after = _NEGATION.split(clause)
        wanted |= _terms(before)
        refused |= _terms(" ".join(after))
    wanted |= {_OPPOSITES[term] for term in refused - wanted if term in _OPPOSITES}
    adds = not _ADDING.isdisjoint(words_of(plain))
    return Claim(frozenset(wanted), frozenset(refused - wanted), adds)


def relate(text: str, other_text: str) -> Relation:
    one, other = read_claim(text), read_claim(other_text)
    if one[:2] == other[:2]:
        same = one.wanted or one.refused or text.casefold() == other_text.casefold()
        return Relation.AGREES if same else Relation.UNRELATED
    if _refuses(one, other) or _refuses(other, one) or _chooses_otherwise(one, other):
        return Relation.DISAGREES
    if _options(one.wanted & other.wanted) or _options(one.refused & other.refused):
        return Relation.AGREES
    if _substitutes(one, other):
        return Relation.UNRELATED if one.adds or other.adds else Relation.DISAGREES
    overlap = max(_overlap(one.wanted, other.wanted), _overlap(one.refused, other.refused))
    return Relation.AGREES if overlap >= AGREEING else Relation.UNRELATED


@lru_cache(maxsize=2_048)
def is_refinement(text: str) -> bool:
    """Whether a correction only refines the request in hand, and so teaches nothing about the next one.

    "Make it for 4", "I meant Boston" and "that's wrong" do. "Make it shorter" does not.
    """
    text = text.replace("’", "'")
    wish, claim = without_preamble(regex.sub(_OBJECTION, "", text)), read_claim(text)
    manner = regex.sub(_NO_CHOICE, "", wish)
    choices = read_claim(manner)
    if regex.search(_LASTING, wish) or _options(choices.wanted | choices.refused):
        return False
    if (claim.wanted | claim.refused) <= _COMPLAINT:
        return True
    changes = any(regex.match(_CHANGES, each) for each in regex.split(_SENTENCE, wish))
    changes = changes or bool(regex.match(_CHANGES_MIND, text))
    if regex.search(_VALUE, text):
        return changes or bool(regex.search(_RESTATES, text))
    return changes and subject(manner) is None


def refuses_tool(text: str, tool: str) -> bool:
    name = _terms(tool)
    return bool(name) and name <= read_claim(text).refused


def subject(text: str) -> str | None:
    """Name the kind of choice that a claim makes, in a word that is ours and not its user's."""
    claim = read_claim(text)
    terms = claim.wanted | claim.refused
    kinds = sorted(option.partition("=")[0] for option in _options(terms))
    return next((word for word in (*kinds, *_SUBJECTS.split()) if word in kinds or word in terms), None)


def without_preamble(text: str) -> str:
    """Return a correction from where it says what is wanted: "No, I said km, please." gives "km"."""
    return str(_PREAMBLE.sub("", text)) or text


def _terms(text: str) -> set[str]:
    stems = (_stem(word) for word in words_of(text.replace("_", " ")) if word not in _FILLER)
    return {_OPTIONS.get(stem, stem) for stem in stems if stem not in _FILLER and stem not in _ADDING}


def _options(terms: frozenset[str]) -> set[str]:
    return {term for term in terms if "=" in term}


def _refuses(one: Claim, other: Claim) -> bool:
    """Sharing a word is not enough: "no imperial units" does not refuse "metric units"."""
    if _options(one.refused):
        return not _options(one.refused).isdisjoint(other.wanted)
    return _overlap(one.refused, other.wanted) > AGREEING


def _chooses_otherwise(one: Claim, other: Claim) -> bool:
    ours, theirs = _options(one.wanted), _options(other.wanted)
    kinds = [{option.partition("=")[0] for option in each} for each in (ours, theirs, ours & theirs)]
    return bool(kinds[0] & kinds[1] - kinds[2])


def _substitutes(one: Claim, other: Claim) -> bool:
    """One word stands in the place of another, as in "use pnpm" and "use yarn"."""
    ours, theirs = one.wanted - other.wanted, other.wanted - one.wanted
    return len(ours) == len(theirs) == 1 and not _options(ours | theirs)


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / max(1, min(len(one), len(other)))
