"""What a person's turn does, judged by its words. Words that are not listed here count as a request."""

import re
from functools import lru_cache

LOOKED_AT = 600  # characters: a turn that does nothing but greet or answer is shorter

_FILLER = frozenset(
    """hi hello hey hiya howdy yo greetings good morning afternoon evening day there dear team support
    hola bonjour salut hallo ciao olá buenos buenas días tardes guten tag morgen привет здравствуйте 你好 您好
    こんにちは 안녕하세요 gracias merci danke grazie obrigado sí oui ja non nein
    yes yeah yep yup no nope ok okay sure certainly absolutely course alright right fine great perfect correct
    please pls thanks thank thx cheers bye goodbye sorry oh um well so much very go ahead proceed continue
    confirm confirmed sounds works worked all that that's it it's its is was are am be this here here's
    i i'm i'd me my our you your a an the and or of to for with on in as just also
    can could would need want like have got some help assist assistance question quick anyone someone
    id number no num code name email e mail address phone account acct user username customer member
    order booking reservation confirmation reference ref ticket zip postcode postal pin""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_IDENTIFIER = re.compile(r"(?a)(?<![\w.+#@-])[A-Za-z_.+#-]*+[\d@][\w.+#@-]*+")
_PLEASANTRY = re.compile(
    r"(?i:\bhow are you(?: doing)?(?: today)?|\bhow's it going|###stop###)"
    r"|\b(?i:my name is|name's|this is|it's|i'm|i am)(?: [A-Z][a-z]+){1,3}\b"
    r"|\b[A-Z][a-z]+(?: [A-Z][a-z]+){0,2} here(?=[,.!]|$)"
    r"|\b[A-Z][a-z]+(?: [A-Z][a-z]+){1,2}(?=[,.] (?i:account|acct|id|user|customer|member)\b)"
)
_ASKS = re.compile(
    r"\b(?:i|we)(?:'d| would| also| just| really| actually| only)* (?:like|want|need|prefer)\b"
    r"|\b(?:i'm|i am) (?:looking|hoping|trying)\b|\b(?:can|could|would) (?:you|i|we)\b"
    r"|^(?:please|now|also|how|what|why|where|when)\b|\?",
    re.I,
)
_ABOUT_AN_ID = re.compile(
    r"\b(?:ids?|(?:account|reservation|booking|order|confirmation) (?:number|code))\b", re.I
)
_VAGUE = re.compile(
    r"\b(?:(?:some|a few|a couple of|make|make a) (?:changes?|modifications?|adjustments?)"
    r"|(?:help|assistance) with (?:my|a|an)|(?:a|an|some) (?:questions?|problem|issue) (?:about|with))\b",
    re.I,
)
_VAGUE_WORDS = 5  # besides filler: with more, "help with my ..." goes on to say what is wanted
_INVITES = re.compile(r"\b(?:anything else|(?:can|may) i (?:help|assist|do))\b", re.I)
_CORRECTS = re.compile(
    r"(?:(?:no|nope|sorry|wait|actually|hmm)\W+)*"
    r"(?:i meant\b|i (?:said|asked for)\b.*\bnot\b|you (?:misunderstood|got (?:it|that) wrong)"
    r"|(?:that|this|it)(?:'s| is| was) (?:still )?(?:wrong|incorrect|not (?:right|correct|what i))"
    r"|(?:that|this) isn't (?:right|correct|what i)|not what i (?:asked|meant|wanted)|(?:still )?wrong[,.!:])"
    r"|no\W+(?:use|i said|i asked for|i wanted)\b",
    re.I,
)
# These redirect an answer, but are only a reply where the agent has asked a question.
_REDIRECTS = re.compile(
    r"(?:(?:no|nope|actually|please)\W+)*(?:(?:don't|do not|never|stop) (?:use|using|includ|add|put|writ)"
    r"|(?:use|make|write|give|put|show|keep)\b[^.?!]*(?:\binstead\b|\brather than\b|, not\b)"
    r"|(?:(?:that|it)(?:'s| is) )?too (?:long|short|formal|casual|vague|wordy|verbose|technical)\b)"
    r"|(?:no|nope|actually)\W+(?:please )?(?:use|make|write|give|put|show|keep|in|not)\b",
    re.I,
)
_ACCEPTS = re.compile(
    r"(?:(?:yes|yep|ok|okay|right|ah)\W+)?(?:thanks|thank you|perfect|great|exactly|excellent"
    r"|(?:(?:that|this|it) )?looks (?:good|great|right)|(?:much |way )?better(?=\W*$|[,.!])|lgtm"
    r"|that(?:'s| is) (?:it|right|correct|better)|that (?:works|worked))\b",
    re.I,
)
_CLOSES = re.compile(
    r"\b(?:thanks?|thx|ty|cheers|(?:good)?bye|perfect|great|awesome|excellent|appreciated?|lgtm|got it"
    r"|that's all|that work(?:s|ed)|looks good|much better|gracias|merci|danke|grazie|obrigad[oa]|bedankt"
    r"|спасибо)\b|谢谢|ありがとう|👍|🙏",
    re.I,
)
_PLEASED = re.compile(
    r"\b(?:thanks?(?! for nothing)|perfect|great|awesome|excellent|appreciated?|that work(?:s|ed)"
    r"|(?:looks|sounds) good|that's (?:all|it)|that is all|gracias|merci|danke|grazie|obrigad[oa])\b",
    re.I,
)
_GOES_ON = re.compile(
    r"\b(?:go ahead|proceed|continue|confirm|please|can you|could you|need|want)\b|[?\d@]", re.I
)
_PRAISE = frozenset(
    """ty lot lots many million bunch again awesome excellent brilliant wonderful amazing nice cool lovely
    helpful helped helps really exactly what needed wanted appreciate appreciated lgtm looks better now today
    everything been you've you're that'll will do did trick makes sense clear nothing else take care anyway
    super info information muchas muito beaucoup vielen dank schön mille obrigada bedankt спасибо большое
    谢谢 ありがとう ありがとうございます""".split()  # noqa: SIM905
)
_RESERVATION = re.compile(r"\b(?:but|however|still|not|though|anyway)\b|n't\b", re.I)


def carries_request(text: str) -> bool:
    """Say no to a turn that only greets, agrees, thanks or gives an id."""
    return len(text) > LOOKED_AT or bool(_content_words(text))


def only_thanks(text: str) -> bool:
    """Whether the turn thanks, approves or takes leave, and no more. "Yes" may set the agent to work."""
    plain = _plain(text)
    closes = bool(_CLOSES.search(plain)) and len(text) <= LOOKED_AT and not _GOES_ON.search(plain)
    return closes and all(word in _PRAISE for word in _content_words(plain))


def asks(text: str) -> bool:
    """Whether the turn asks for something of its own, and not just about finding an id."""
    sentences = re.split(r"(?<=[.!?])\s+", _plain(text))
    about_an_id = any(_ABOUT_AN_ID.search(sentence) for sentence in sentences)
    return any(
        _ASKS.search(sentence) and _content_words(sentence)
        for sentence in sentences
        if not (about_an_id and (sentence.endswith("?") or _ABOUT_AN_ID.search(sentence)))
    )


def is_vague(text: str) -> bool:
    """Whether the turn announces a request without making it, as "I need help with my flight" does."""
    return bool(_VAGUE.search(_plain(text))) and len(_content_words(text)) <= _VAGUE_WORDS


def wants_detail(answer: str) -> bool:
    """Whether the agent's turn ends by asking about the request in hand."""
    ending = answer[-LOOKED_AT:].rstrip().rpartition("\n")[2]
    return "?" in ending and not _INVITES.search(ending)


def corrects(text: str) -> bool:
    return bool(_CORRECTS.match(_plain(text)))


def redirects(text: str, *, questioned: bool) -> bool:
    """Whether the turn corrects the agent's answer, or asks for it in another way."""
    return corrects(text) or (not questioned and bool(_REDIRECTS.match(_plain(text))))


def accepts(text: str) -> bool:
    return bool(_ACCEPTS.match(_plain(text))) and not _RESERVATION.search(_plain(text))


def is_content(text: str) -> bool:
    """Whether the turn thanks or approves, with no reservation."""
    plain = _plain(text)
    return bool(_PLEASED.search(plain)) and not _RESERVATION.search(plain)


def _plain(text: str) -> str:
    return text[:LOOKED_AT].replace("’", "'").strip()


def _content_words(text: str) -> tuple[str, ...]:
    return _without_filler(_plain(text))


@lru_cache(maxsize=1024)  # several rules ask this of each turn
def _without_filler(text: str) -> tuple[str, ...]:
    plain = _IDENTIFIER.sub(" ", _PLEASANTRY.sub(" ", text))
    return tuple(word for word in _WORD.findall(plain.lower()) if word not in _FILLER)
