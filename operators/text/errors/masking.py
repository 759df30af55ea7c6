"""An error without the values that vary between its occurrences. Its codes and exception types stay."""

import re
from http import HTTPStatus

from openworld.operators.text.errors.headline import headline

MASK = "#"
TEMPLATE_LENGTH = 120

# Listed here, because what `HTTPStatus` holds depends on the version of Python.
_STATUS = r"(?:40\d|41[0-8]|42[1-9]|431|451|499|50[0-8]|511|52\d)"
_PHRASES = "|".join(HTTPStatus(n).phrase for n in (200, 201, 202, 204, 301, 302, 303, 304, 307, 308))
_REASON = (
    r"(?i:bad |unauth|payment req|forbidden|method not|conflict|gone|unprocessable|too many|internal"
    r"|(?:client|server|http) error|error\b|status\b|response\b|service |gateway|rate.limit|overloaded)"
    r"|Not [A-Z]|Request |Payload |Unsupported "
)
_UNIT = r"(?i: ?(?:m?s|(?:milli)?sec\w*|min\w*|[kmg]i?b|bytes|tokens|char\w*|rows|items|results|records)\b|%)"
_END = rf"(?![\w/-]|[.,:]\d|{_UNIT})"
_SIGN = r"[ :=(]{1,3}"
# A number is a code only where the words around it say so.
_CODE = (
    r"(?i:(?:http(?:/[\d.]{1,3})?|status|errno|winerror|sqlstate|signal|exited with|exit"
    r"|(?:error|status|exit|return|response|with|http)[ _]?code|(?<!\w )code)"
    rf"{_SIGN}-?(?:\d{{1,6}}|\d\d[a-z\d]{{3}}|0x[\da-f]{{8}})){_END}"
    rf"|(?:(?i:error) |ERROR )-?\d{{3,5}}{_END}"
    rf"|(?i:returned|respon(?:ded|se)|answered|received|(?:failed|responded|replied) with|upstream)"
    rf"(?: an?)?{_SIGN}{_STATUS}{_END}|(?i:http|status|error)_?{_STATUS}{_END}"
    rf"|(?i:(?<=api )|(?<=unauthorized )|(?<=forbidden )|(?<=unavailable )|(?<=gateway )){_STATUS}{_END}"
    rf"|(?i:(?<=got )|(?<=got a )){_STATUS}(?= from )"
    rf"|(?:^|(?<=[(\[])|(?<=: )(?<!KeyError: )(?<!(?i:id): )|(?<=- )|(?<=\| )|(?<=-> ))"
    rf"{_STATUS}{_END}(?! is )"
    rf"|{_STATUS}(?= (?:{_REASON}))|[23]0\d(?= (?:{_PHRASES}))"
    r"|(?:^|(?<=: )|(?<=(?i:error)[ \[])|(?<=code ))[A-Z]{1,6}-?\d{3,5}(?=[:\]])"
)
_TYPE = r"[A-Z]\w{0,60}(?:Error|Exception|Timeout|Warning)\b"
MARK = re.compile(rf"(?<![\w.#-])(?:{_CODE}|{_TYPE})")

_MODULE = re.compile(rf"(?<![\w./])(?:[a-z_]\w{{0,30}}\.)(?:\w{{1,30}}\.){{0,7}}(?={_TYPE})")
# Quotes that hold the message itself, and no value.
_QUOTED_MESSAGE = re.compile(
    r"(?:^|(?<=[a-z]\()(?<!KeyError\()|(?<=\d, )|(?<=(?i:error|ption|ailed|ssage|eason)[:=] )(?<!KeyError: )"
    r"""|(?<=(?:ssage|eason|error)=)|(?=['"]\d{3} [A-Z]))(['"])((?=[^'" ]{1,60} )(?:(?!\1).){1,400})\1"""
)
_ENCLOSED = re.compile(
    r"""'\[.{0,400}?\]'|(?<!\w)b?(?:'(?:[^'\\]|\\.|'(?=\w)){0,400}'|"(?:[^"\\]|\\.){0,400}")(?!\w)"""
    r"""|`[^`']{0,400}[`']|[“‘«][^”’»]{0,400}[”’»]"""
    r"|\b[a-z][a-z+]{1,12}://[^\s'\"<>]*[^\s'\"<>.,:;)]|<[\w.]{1,99}(?: object)? at 0x\w+>"
)
_COLLECTION = re.compile(r"\{[^{}]*\}|\[(?:[^\[\],]*,[^\[\]]*|[a-z_# ]*)\]|\([^(),\s]*(?:, ?[^(),\s]*)+\)")
_CUT_OFF = re.compile(r"""(?:[{\[]#[:,].*|(?<=[ (=])['"]\w[^'"]*)$""")
_UNSPACED = "\u3000-\u9fff\uff00-\uffef"  # Chinese and Japanese, where no space sets a value apart
_PART = re.compile(
    rf"(?<!\w)(?:(?<![.#-])(?:{_CODE})"
    r"|(?<=\w=)(?<!code=)(?<!type=)(?<!reason=)(?<!error=)(?<!status=)(?P<value>[^\s,;()\[\]]+)"
    r"|(?![A-Za-z]{1,7}[ ,])"  # for speed: a short plain word never varies
    rf"(?P<word>(?:[^\s,;:()\[\]{{}}<>=|{_UNSPACED}]|:(?=[\d\\/#])){{0,400}}[\w#/\\*%]))",
    re.ASCII,
)
_VARIES = re.compile(
    r"[\d#/\\@]|\w\.[a-z]|^[a-f]{8,}$|^(?:[a-z]{1,8}_)?(?:[a-z]*[A-Z]+[a-z]{1,2}){4,}[A-Z]*$"
)
_TERM = re.compile(
    rf"{_TYPE}|(?i:s3|ec2|k8s|utf-?\d+|(?:u?int|float|base|sha|md|ipv|oauth|sqlite|psycopg|urllib)\d{{1,3}}"
    r"|[a-z_.]{1,40}(?:error|timeout|missing|invalid|denied|failed|found|exceeded)|x509|i/o|input/output|and/or|e\.g|i\.e)"
)
_DATE = re.compile(
    r"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? (?:# )?)?"
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?"
    r"|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?) #|# (?:[AP]M|UTC|GMT)\b"
)
# Words that say what went wrong, and so are never taken for a name.
MEANING = re.compile(
    r"(?i:no|not|non|never|cannot|\w+n't|too|already|only|must|should|is|are|was|has|to|from|for|in|on|of"
    r"|before|after|above|below|more|less|(?:min|max)(?:imum)?|long|short|large|small|high|low|many|few"
    r"|read|write|open|close|create|update|delete|insert|connect|send|parse|get|put|post|input|output"
    r"|found|missing|unknown|invalid|valid|empty|full|busy|down|reset|lost|broken|timeout|failure|error"
    r"|string|list|integer|number|boolean|object|array|null|positive|negative|unique|foreign"
    r"|\w{3,}(?<!e)ed|(?:un|in)\w+(?:able|ible|ent)|\w+_(?:error|exceeded|found|failed|denied)|invalid_\w+)"
    r"|E[A-Z]{4,}|SIG[A-Z]+|[A-Z]+_[A-Z_]+"
)
# The commonest ways to name a thing without quotes. `learning.py` finds the others.
_THING = (
    r"\b(?i:user|table|column|channel|file|key|field|model|tool|function|module|package|bucket|index|queue"
    r"|topic|database|branch|role|host|command|project|variable)"
)
_NAME = rf"(?!(?:{MEANING.pattern}|does|name|id|type|value)\b)[\w#-]+(?: [A-Z][a-z]+){{0,2}}"
_NAMED = re.compile(
    rf"({_THING} ){_NAME}(?= (?:(?:is |was )?not |does not |doesn't |already |has no ))"
    rf"|(\b(?i:no such|unknown|undefined|unsupported|unrecognized|duplicate|ambiguous)"
    rf"(?: (?!error)[\w-]+){{1,3}}: "
    rf"|{_THING} not found: |\b(?:NoSuch|Unknown|Unsupported|\w{{1,20}}NotFound)\w{{0,30}}: ){_NAME}$"
    rf"|(^|: ){_NAME}(?=: (?:command not found|not found|No such file)| is not (?:defined|a function))"
)
_ID = re.compile(r"\b(?![A-Z]{1,6}-?\d{1,5}\b)(?=[\w-]{0,64}\d)[\w-]+")
_HINT = re.compile(r"[.,]? \(?(?:Did you mean|Perhaps you meant)\b.*", re.IGNORECASE)
_RUN = re.compile(r"#(?:(?:, ?| )?(?:and |or )?#|\.\w+)+")


def error_template(error: str) -> str:
    """Return the line that names an error, with `#` for each value.

    >>> error_template("HTTP 401 for request 8f3a2b91 of user 'ada'")
    'HTTP 401 for request # of user #'
    """
    said = headline(error)
    line = _MODULE.sub("", _HINT.sub("", said))
    for _ in range(2):  # the repr of an exception may hold another's
        line = _QUOTED_MESSAGE.sub(r"\2", line)
    line = _PART.sub(_masked, _ENCLOSED.sub(MASK, line))
    for _ in range(4):  # levels of nesting
        line = _COLLECTION.sub(_masked_collection, line)
    line = _DATE.sub(MASK, _CUT_OFF.sub(MASK, line))
    line = _NAMED.sub(lambda named: "".join(named.groups("")) + MASK, line)
    line = _RUN.sub(MASK, line)
    return _shortened(_ID.sub(MASK, said) if line == MASK else line)  # a lone word is the error's name


def _masked(part: re.Match[str]) -> str:
    word = part["word"]
    return MASK if part["value"] or (word and _VARIES.search(word) and not _TERM.fullmatch(word)) else part[0]


def _masked_collection(collection: re.Match[str]) -> str:
    text = collection[0]
    if MARK.search(text, 1) or (text[0] != "{" and any(map(MEANING.fullmatch, re.findall(r"\w+", text)))):
        return text  # a remark, and no list of values
    return f"({MASK})" if text[0] == "(" else MASK


def _shortened(line: str) -> str:
    """Cut a line between words. The last codes and types of the part that is lost follow the cut."""
    if len(line) <= TEMPLATE_LENGTH:
        return line
    marks = list(MARK.finditer(line))
    end = TEMPLATE_LENGTH
    while True:
        end = max(line.rfind(" ", 0, end), end - 20)
        lost = dict.fromkeys(mark[0] for mark in marks if mark.end() > end and mark[0] not in line[:end])
        short = f"{line[:end]}… {' '.join(lost)[-TEMPLATE_LENGTH // 2 :]}".rstrip()
        if len(short) <= TEMPLATE_LENGTH:
            return short
