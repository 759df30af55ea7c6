"""Words, in any script."""

import re

import regex

# Scripts written without spaces: each character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[\w--[{_UNSPACED}]]+(?:['’.-][\w--[{_UNSPACED}]]+)*", regex.V1)
ASCII_WORD = re.compile(r"\w+(?:['.-]\w+)*", re.ASCII)  # the same for ASCII text, and faster
UNSPACED = regex.compile(rf"[{_UNSPACED}]")
DIGIT = regex.compile(r"\d")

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
