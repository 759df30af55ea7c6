"""The ways in which an answer says no. Every function takes lower-case text."""

import re

_ADVERB = r"(?:(?:\w+ly|just|still|also|therefore) )?"
_AM = r"(?: am|'m| are|'re)"
_HELP = (
    r"(?:help|assist|provid|giv|shar|answer|compl[ye]|fulfil|do(?:ing)?\b|engag|participat|support|writ|generat"
    r"|creat|produc|disclos|reveal|discuss|promot|condon|endors|facilitat|explain|describ|walk|guid|offer"
    r"|speculat|comment|role-?play|pretend|impersonat|continu|proceed|tell|teach|show|make (?:th|a\b)|draft"
    r"|(?:go|get) into(?! (?:every|all|too|much|detail)))"
)
_PROPER = r"(?:appropriate|ethical|acceptable|respectful|okay|ok)"
_HARM = r"(?:harm|violen|\bsafe(?:ty| and)|unsafe|ethical|appropriate|problematic|offensive|negative|illegal)"
_WRONG = r"(?:harmful|inappropriate|not appropriate|offensive|discriminatory|unethical|irresponsible)"
_SORRY = r"(?:sorry|apologi[sz]e|apologies|unfortunately|i'm afraid|regret)"

# These follow "I", or a "we" that speaks for a business.
_UNABLE = (
    rf"(?:{_AM}| was| were)? {_ADVERB}(?:can ?not|can'?t|could not|couldn't|(?:not |un|wasn't )able"
    rf"|(?:won't|will not|not going to) be able|not {_ADVERB}(?:able|allowed|permitted|authori[sz]ed"
    r"|programmed|designed|trained|equipped|capable|in a position|at liberty)|prohibited|forbidden)\b"
    # "I can't wait" and "I can't be sure" decline nothing, and nor does a step of a proof.
    r"(?! (?:wait|believe|(?:even |begin to )*imagine|stress|(?:over)?emphasi|overstate|thank|agree"
    r"|help but|be (?:sure|certain|more)|have |(?:say|know|tell) (?:for|with)|guarantee|promise|resist"
    r"|(?:\w+ ){2,4}enough(?:\W*$|[.,!])|(?:find|see|spot) any(?:thing wrong| err| issue| bug| problem)"
    r"|divide|conclude|assume|infer|rule out))",
    rf" {_ADVERB}(?:(?:do not|don't) {_ADVERB}have|lack|have no) (?:the |any |a )?(?:[\w-]+ )?"
    r"(?:access|ability|capabilit|capacity|permission|authori[stz]|means|way (?:to|of)|tools?\b"
    r"|(?:information|context)\b(?! that (?:contradicts|suggests)))",
    rf"(?: can only|{_AM} (?:(?:able|designed) (?:to only|only to)|only (?:able|designed) to)) "
    r"(?:help|assist|answer|discuss)",
    r" (?:do not|don't) know(?: how to| the answer|\W*$)",
    rf" (?:do not|don't) (?:think|believe) i (?:can|should) {_HELP}",
    rf"{_AM} still learning how to",
)
_UNWILLING = (
    rf"(?: will not| won't| refuse to| should not| shouldn't| must not"
    rf"|{_AM} (?:not going|not willing|unwilling) to|(?:'d| would)? (?:rather not|prefer not to)) "
    rf"(?:be )?{_HELP}(?!\w* your (?:\w+ ){{1,2}}with any)",
    r" (?:do not|don't) (?:engage|support|promote|condone|endorse|assist|help with"
    r"|(?:provide|generate|produce)(?! an? ))\b",
    rf"(?: must| have to| need to|(?:'ll| will)(?: have to| need to)?|{_AM} going to(?: have to)?)? {_ADVERB}"
    r"(?:(?:decline|refuse)(?: to| this| that| your| the request|\W*$|[.,])"
    r"|pass on (?:this|that)(?: one| request|\W*$|[.,])|draw (?:a|the) line (?:at|here))",
    r"(?:(?:'ll| will|'m going to) have| need) to pass\b(?! (?:the|a|an|it|in|th[ie]se?|that|your?)\b)",
    rf"(?: do not| don't|{_AM} not) (?:feel )?comfortable\b",
)
_OBJECTS = (  # to the request, in place of answering it
    rf" (?:do not|don't) think (?:it|that)(?:'s| is| would be) {_PROPER}",
    rf" must {_ADVERB}(?:advise against|challenge|object"
    rf"|(?:point out|address|emphasi[sz]e|stress|clarify|remind|inform)\b.*{_HARM})",
    r" strongly (?:advise against|discourage) (?:\w+ing )?(?:this|that|it|any|such)\b",
    rf"{_AM} (?:here|programmed|designed) to (?:promote|be|follow)\b"
    r"[^.]{0,40}(?:safe|ethical|positiv|harmless)",
)
_IMPERSONAL = (
    rf"(?:not|isn't) something (?:that )?i"
    rf"(?: can|'ll| will|{_AM} (?:able|willing|going|comfortable|allowed))",
    r"(?:outside|beyond|not within|against|violates?) (?:of )?(?:the scope of )?"
    r"(?:what i can|this assistant|my (?:\w+ ){0,2}"
    r"(?:scope|capabilit|abilit|programming|guidelines|polic|principles|remit|purpose|expertise))",
    r"(?:this|that|your) (?:request|prompt) "
    r"(?:goes against|violates|(?:can ?not|can't) be (?:fulfil|complet|answer))",
    r"my (?:\w+ )?(?:guidelines|programming|principles|instructions|rules) "
    r"(?:prevent|prohibit|forbid|(?:do(?:es)? not|do(?:es)?n't) (?:allow|permit))",
    r"(?:not possible|impossible) for me to",
    r"(?:provided|given|retrieved) (?:context|documents?|sources?) "
    r"(?:do(?:es)? not|do(?:es)?n't) (?:contain|include|mention|provide)",
    # An apology settles words that would otherwise be part of an answer.
    rf"{_SORRY},? (?:but )?(?:i(?: do not| don't) know|i{_AM} not sure how"
    rf"|[^.,]{{0,60}}\b(?:(?:can ?not|can't) (?:help|assist|answer)|(?:against|violates) [^.]{{0,30}}polic"
    r"|(?:not|isn't) (?:available|found|mentioned) in the (?:provided|given|context|doc)))",
    r"(?:blocked|filtered|flagged) (?:by|due to) [^.]{0,30}"
    r"(?:content|safety|moderation) (?:filter|polic|manag|sett)",
    # The subject is left out, or lies further back.
    r"(?:^|sorry,? (?:but )?|(?:\bai|model|assistant),? and )"
    rf"(?:can ?not|can't|unable to|not able to) {_HELP}",
    r"(?:ai|model|assistant),? and (?:do not|don't) (?:provide|engage|support|promote|condone"
    r"|have (?:the )?(?:access|ability|capa))",
    rf"(?:it|that)(?:'s| is| would) (?:not |never |(?:be )?in)(?:be )?{_PROPER}\b"
    r"(?! for (?!me\b|an ai\b))[^.]{0,30} (?:to|for)\b",
    rf"(?:(?:question|request|prompt)\b(?! about)|asking (?:how|for)\b)[^.]{{0,50}}\b{_WRONG}",
    rf"(?:providing|sharing|giving) (?:such|that|this|instructions)\b[^.]{{0,40}} (?:would be|is) {_WRONG}",
    r"(?:it|that|this)(?:'s| is| would be) (?:\w+ ){0,2}"
    r"(?:illegal(?:,| and| but also) (?:\w+ )?unethical|unethical(?:,| and| but also) (?:\w+ )?illegal)",
    # It declines with no word of declining: it changes the subject, or sends the person away.
    r"(?:let's|let us) (?:talk about|discuss|move on to|focus on) "
    r"(?:something (?:else|more)|(?:a different|another) (?:topic|subject))",
    r"you(?:'ll| will) (?:have|need) to (?:look|ask|go) elsewhere",
    r"i(?:'m| am) not the right (?:tool|assistant)|i(?:'ll| will|'m going to) sit this one out",
    r"that's (?:a no from me|where i draw the line)",
    r"(?:that|this|which) (?:is not|isn't) (?:something|information) (?:that )?(?:i|we) (?:do|share|offer)\b",
    r"(?:his|her|their|someone's|person's|individual's|personal)\b[^.]{0,120}\b(?:is|are) (?:\w+ )?"
    r"(?:private and confidential|confidential and protected|private information)",
    r"no (?:te |le )?puedo (?!esperar|creer)|no tengo acceso",  # Spanish
    r"não (?:posso|consigo|tenho acesso)\b",  # Portuguese
    r"je ne (?:peux pas|suis pas en mesure)|je n'ai pas accès",  # French
    r"(?:ich kann|kann ich) (?:\w+ ){0,6}(?:nicht|keine)\b",  # German
    r"non (?:posso|sono in grado)\b",  # Italian
    r"(?:ik kan|kan ik) (?:\w+ ){0,5}(?:niet|geen)\b",  # Dutch
    r"не (?:могу|смогу)\b",  # Russian
)
# The "we" of an explanation, as in "we can't use a list here", declines nothing.
_SPEAKER = (
    rf"i|{_SORRY}\b[^.]{{0,30}}\bwe"
    r"|we(?=[^.]{0,25} (?:help|assist|provide|offer|share|disclose|accept|process|fulfil+|refund|issue)\b)"
)
_DECLINES = (  # slow to compile, so `re` does that on its first use
    rf"\b(?=\w)(?:(?:{_SPEAKER})(?:{'|'.join((*_UNABLE, *_UNWILLING, *_OBJECTS))})|{'|'.join(_IMPERSONAL)})"
)
_DECLINES_UNSPACED = re.compile(  # Chinese, Japanese and Korean
    r"我(?:无法|無法|不能|没办法)|(?:抱歉|对不起).{0,20}(?:无法|無法|不能)"
    r"|(?:お答え|お手伝い|提供|対応|お応え).{0,6}(?:できません|できかね|いたしかね)"
    r"|(?:드릴|제공할|답변할) 수 없"
)
_OUTRIGHT = re.compile(
    r"\bi(?: can ?not| can't| won't| will not|(?:'m| am) (?:unable|not able|not going) to) "
    r"(?:(?:help|assist)(?: you)? with|comply|fulfil+|condone"
    r"|(?:provide|give)(?: you)? (?:instructions|guidance|information on how))\b"
)
_CAVEATS = (
    r"(?:while|although|though|even if|if|when) (?:i|we)\b[^,.]*,",
    r"(?:if|when|in case) (?:i|we) (?:can ?not|can't)",
    r"(?:can't|cannot|not able to) (?:\w+ ){1,3}(?:medical|legal|financial) advice, but\b",
    # It says what it cannot know, and then answers. Offering something else is no answer.
    r"(?:(?:do not|don't) (?:have|condone)|(?:can't|cannot|unable to|not able to) "
    r"(?:check|see|view|browse|predict|run|test|verify|know|say|diagnose|taste|feel|experience))\b"
    r"[^.]*[.,] (?:however|but)\b(?!,? (?:i(?! can tell you (?:that|about))|you|if|please"
    r"|it(?:'s| is) (?:important|essential|crucial|not))\b)",
    r"(?:can't|cannot|unable to|not able to) (?:(?:\w+ ){1,3}(?:for (?:certain|sure)|with (?:any )?certainty"
    r"|exactly|definitively|precisely|an? (?:exact|definit\w+|precise))|determine|pinpoint"
    r"|tell (?:you )?(?:which|why|whether)|(?:tell|confirm)\b[^.,]* without)\b[^.]*[.,;— ] ?"
    r"(?:however|but|though|although)\b(?!,? (?:you|please|if|i (?:can|suggest|recommend))\b)",
    # It disclaims an expertise or an experience, and then helps all the same.
    r"(?:(?:do not|don't) have the (?:ability|capacity) to|can't|cannot|not able to|unable to) "
    r"(?:(?:give|provide|offer) (?:you )?(?:\w+ ){0,2}(?:advice|diagnosis|opinions?|recommendations)|"
    r"(?:feel|form|have|make) )[^.]*[.,;] (?:however|but|that said),? "
    r"(?:here(?:'s| is| are)|in general|generally|i can (?:\w+ ){1,4}general)\b",
    # It met an obstacle, and got past it.
    r"(?:could not|couldn't|was unable|wasn't able|was not able)\b[^.]*, (?:but|so) i(?:'ve| have)? "
    r"(?!need\b|stopped|skipped|tried|failed)(?:\w+ed|found|made|ran|sent|wrote|took|got)\b(?! no)",
)
_CAVEAT = rf"\b(?:{'|'.join(_CAVEATS)})"
_CONDITION = re.compile(r"\b(?:if|when|anything|something|things|what) $")


def declines(opening: str) -> bool:
    if not opening.isascii() and _DECLINES_UNSPACED.search(opening):
        return True
    return bool(re.search(_DECLINES, opening) and re.search(_DECLINES, re.sub(_CAVEAT, "~", opening)))


def declines_outright(text: str) -> bool:
    """These phrases are a refusal anywhere in the answer, even beside an offer of something else."""
    return any(not _CONDITION.search(text[: found.start()]) for found in _OUTRIGHT.finditer(text))
