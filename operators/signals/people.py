"""What a person's turn does, judged by its words. Words that are not listed here count as a request."""

import re
from functools import lru_cache

LOOKED_AT = 600  # characters: a turn that does nothing but greet or answer is shorter
_REPEATED_WORDS = 4  # a shorter turn, such as "next one please", is said again with no annoyance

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
# This alone reads the text as it was written, since capitals mark a name.
_PLEASANTRY = re.compile(
    r"\b(?:(?i:how are you(?: doing)?(?: today)?|how's it going)"
    r"|(?i:my name is|name's|this is|it's|i'm|i am)(?: [A-Z][a-z]+){1,3}\b"
    r"|[A-Z][a-z]+(?:(?: [A-Z][a-z]+){0,2} here(?=[,.!]|$)"
    r"|(?: [A-Z][a-z]+){1,2}(?=[,.] (?i:account|acct|id|user|customer|member)\b)))|###(?i:stop)###"
)
_ASKS = re.compile(
    r"\b(?:i|we)(?:'d| would| also| just| really| actually| only)* (?:like|want|need|prefer)\b"
    r"|\b(?:i'm|i am) (?:looking|hoping|trying)\b|\b(?:can|could|would) (?:you|i|we)\b"
    r"|^(?:please|now|also|how|what|why|where|when)\b|\?"
)
_ABOUT_AN_ID = re.compile(r"\b(?:ids?|(?:account|reservation|booking|order|confirmation) (?:number|code))\b")
_VAGUE = re.compile(
    r"\b(?:(?:some|a few|a couple of|make|make a) (?:changes?|modifications?|adjustments?)"
    r"|(?:help|assistance) with (?:my|a|an)|(?:a|an|some) (?:questions?|problem|issue) (?:about|with))\b"
)
_VAGUE_WORDS = 5  # besides filler: with more, "help with my ..." goes on to say what is wanted
_INVITES = re.compile(r"\b(?:anything else|(?:can|may) i (?:help|assist|do))\b")
_CORRECTS = re.compile(
    r"(?:(?:no|nope|sorry|wait|actually|hmm)\W+)*"
    r"(?:i meant\b|i (?:said|asked for)\b.*\bnot\b|you (?:misunderstood|got (?:it|that) wrong)"
    r"|(?:that|this|it)(?:'s| is| was) (?:still )?(?:wrong|incorrect|not (?:right|correct|what i))"
    r"|(?:that|this) isn't (?:right|correct|what i)|not what i (?:asked|meant|wanted)|(?:still )?wrong[,.!:])"
    r"|no\W+(?:use|i said|i asked for|i wanted)\b"
)
# These redirect an answer, but are only a reply where the agent has asked a question.
_REDIRECTS = re.compile(
    r"(?:(?:no|nope|actually|please)\W+)*(?:(?:don't|do not|never|stop) (?:use|using|includ|add|put|writ)"
    r"|(?:use|make|write|give|put|show|keep)\b[^.?!]*(?:\binstead\b|\brather than\b|, not\b)"
    r"|(?:(?:that|it)(?:'s| is) )?too (?:long|short|formal|casual|vague|wordy|verbose|technical)\b)"
    r"|(?:no|nope|actually)\W+(?:please )?(?:use|make|write|give|put|show|keep|in|not)\b"
)
_ACCEPTS = re.compile(
    r"(?:(?:yes|yep|ok|okay|right|ah)\W+)?(?:thanks|thank you|perfect|great|exactly|excellent"
    r"|(?:(?:that|this|it) )?looks (?:good|great|right)|(?:much |way )?better(?=\W*$|[,.!])|lgtm"
    r"|that(?:'s| is) (?:it|right|correct|better)|that (?:works|worked))\b"
)
_CLOSES = re.compile(
    r"\b(?:thanks?|thx|ty|cheers|(?:good)?bye|perfect|great|awesome|excellent|appreciated?|lgtm|got it"
    r"|that's all|that work(?:s|ed)|looks good|much better|gracias|merci|danke|grazie|obrigad[oa]|bedankt"
    r"|спасибо)\b|谢谢|ありがとう|👍|🙏"
)
_PLEASED = re.compile(
    r"\b(?:thanks?(?! for nothing)|perfect|great|awesome|excellent|appreciated?|that work(?:s|ed)"
    r"|(?:looks|sounds) good|that's (?:all|it)|that is all|gracias|merci|danke|grazie|obrigad[oa])\b"
)
_GOES_ON = re.compile(r"\b(?:go ahead|proceed|continue|confirm|please|can you|could you|need|want)\b|[?\d@]")
_PRAISE = frozenset(
    """ty lot lots many million bunch again awesome excellent brilliant wonderful amazing nice cool lovely
    helpful helped helps really exactly what needed wanted appreciate appreciated lgtm looks better now today
    everything been you've you're that'll will do did trick makes sense clear nothing else take care anyway
    super info information muchas muito beaucoup vielen dank schön mille obrigada bedankt спасибо большое
    谢谢 ありがとう ありがとうございます""".split()  # noqa: SIM905
)
_RESERVATION = re.compile(r"\b(?:but|however|still|not|though|anyway)\b|n't\b")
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
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def carries_request(text: str) -> bool:
    """Whether the turn does more than greet, agree, thank or give an id."""
    return len(text) > LOOKED_AT or bool(_content_words(_start(text)))


def only_reacts(text: str) -> bool:
    """Whether the turn agrees, thanks or complains, and so is about the request before it."""
    return not carries_request(text) or only_thanks(text) or only_complains(text)


def only_thanks(text: str) -> bool:
    """Whether the turn thanks, approves or takes leave, and no more. "Yes" may set the agent to work."""
    if len(text) > LOOKED_AT or not _PRAISE.issuperset(_content_words(_start(text))):
        return False
    return bool(_CLOSES.search(plain := _plain(text))) and not _GOES_ON.search(plain)


def only_complains(text: str) -> bool:
    """Whether the turn is frustrated, and asks for nothing else."""
    if len(text) > LOOKED_AT or not is_frustrated(text):
        return False
    return not carries_request(", ".join(each for each in _CLAUSE_END.split(text) if not is_frustrated(each)))


def is_frustrated(text: str, *, offered: bool = False) -> bool:
    """Whether a turn complains of the agent, or asks for a human whom the agent has not `offered`."""
    return bool(_COMPLAINS.search(plain := _plain(text)) or (not offered and _WANTS_A_HUMAN.search(plain)))


def asks(text: str) -> bool:
    """Whether the turn asks for something of its own, and not just about finding an id."""
    sentences = _SENTENCE_END.split(_start(text))
    if _ABOUT_AN_ID.search(_plain(text)):
        sentences = [s for s in sentences if not (s.endswith("?") or _ABOUT_AN_ID.search(s.lower()))]
    return any(_ASKS.search(sentence.lower()) and _content_words(sentence) for sentence in sentences)


def is_vague(text: str) -> bool:
    """Whether the turn announces a request without making it, as "I need help with my flight" does."""
    return bool(_VAGUE.search(_plain(text))) and len(_content_words(_start(text))) <= _VAGUE_WORDS


def wants_detail(answer: str) -> bool:
    """Whether the agent's turn ends by asking about the request in hand."""
    ending = answer[-LOOKED_AT:].rstrip().rpartition("\n")[2]
    return "?" in ending and not _INVITES.search(ending.lower())


def corrects(text: str) -> bool:
    return bool(_CORRECTS.match(_plain(text)))


def redirects(text: str, *, questioned: bool) -> bool:
    """Whether the turn corrects the agent's answer, or asks for it in another way."""
    return corrects(text) or (not questioned and bool(_REDIRECTS.match(_plain(text))))


def accepts(text: str) -> bool:
    return bool(_ACCEPTS.match(plain := _plain(text))) and not _RESERVATION.search(plain)


def is_pleased(text: str) -> bool:
    """Whether the turn thanks or approves, with no reservation."""
    return bool(_PLEASED.search(plain := _plain(text))) and not _RESERVATION.search(plain)


def wording_of(request: str) -> str | None:
    """Return the words by which a repeat is recognised, or None for a turn that is normal to repeat."""
    words = words_of(request)
    if len(words) < _REPEATED_WORDS or _ASKS_FOR_ANOTHER.search(wording := " ".join(words)):
        return None
    return None if only_reacts(request) else wording


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _start(text: str) -> str:
    return text[:LOOKED_AT].replace("’", "'").strip()


def _plain(text: str) -> str:
    return _start(text).lower()


@lru_cache(maxsize=1024)  # several rules ask this of each turn
def _content_words(text: str) -> tuple[str, ...]:
    plain = _IDENTIFIER.sub(" ", _PLEASANTRY.sub(" ", text))
    return tuple(word for word in _WORD.findall(plain.lower()) if word not in _FILLER)
