"""Words, in any script."""

import re

import regex

# Scripts written without spaces: each character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[\w--[{_UNSPACED}]]+(?:['’.-][\w--[{_UNSPACED}]]+)*", regex.V1)
ASCII_WORD = re.compile(r"\w+(?:['.-]\w+)*", re.ASCII)  # the same for ASCII text, and faster
UNSPACED = regex.compile(rf"[{_UNSPACED}]")
CUT = " … "  # where a template was taken out of a request. The model does not read it
DIGIT = re.compile(r"\d")

# Function words and pleasantries, which say nothing of a request's topic.
COMMON_WORDS = frozenset(
    """a about all also am an and any are as at be been but by can can't could did do does don't for
    from get had has have hello help hey hi how i i'd i'm i've if in into is it it's its just know like
    me my need no not of on or our out please should so some tell thanks that the their them then there
    these this to up us want was we were what what's when where which who why will with would you your
    au ce de des du el en est et je la las le les los ma mes mi mon para por pour que un una une y
    das dem den der die ein eine ich ist kann mein meine und wie zu
    في من على إلى عن أن هل ما كيف أريد
    的 了 吗 我 是 请 の は を が に で す ま か と て い し""".split()  # noqa: SIM905
)

# Greetings and the "I would like to" that comes before what is asked.
LEAD_WORDS = frozenset(
    """hi hello hey there dear good morning afternoon evening thanks thank ok okay well um sorry please
    kindly i i'd i'm im am we we'd can could would will you like love want wanted wanna need needs looking
    hoping trying wondering was just also really to help me us with know tell let if go ahead and
    bonjour je veux voudrais hola quiero hallo bitte أريد 请 帮 我 想""".split()  # noqa: SIM905
)

# Prepositions and conjunctions: what comes before one can usually stand alone.
LINK_WORDS = frozenset(
    """about according after although and as at because before between but by during for from if in into
    on since so that though through to under unless until using when where whether which while who with
    without""".split()  # noqa: SIM905
)

# Words that a request on any subject may use, so that no title rests on them.
GENERAL_WORDS = (COMMON_WORDS | LINK_WORDS).union(
    """able above actually again against already always among another answer anything assist assistance
    assume back based being below best both called cannot certain choose come comes concerning consider
    correct correctly currently define describe describes determine didn't different doesn't doing done
    down due each either else even ever every example except explain few find first five following four
    further give given go going good got having he her here him himself his hoping however i'll id im
    information isn't kindly later least less let likely looking made make makes making many may might
    more most much must never new next none now off often once one only option options other over own
    per possible question questions rather really recently refer refers regarding right said same second
    see select several shall she show something statement statements still such suppose sure take than
    thank they thing things think those three thus too took total true try trying two upon use used user
    uses various very wanna wanted way ways well whom whose within won't wondering yet you're""".split()  # noqa: SIM905
)


def fold(text: str) -> str:
    return text.casefold().replace("’", "'")


def words_of(text: str) -> list[str]:
    """Return a text's words, folded to lower case."""
    text = fold(text)
    return (ASCII_WORD if text.isascii() else WORD).findall(text)


def has_digit(word: str) -> bool:
    return not word.isalpha() and bool(DIGIT.search(word))


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
