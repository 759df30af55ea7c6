"""What an agent's answer says of its run: that it declines, has hit a limit, or has met trouble."""

import re

from openworld.schemas.signals import Answer, RunSignal

_OPENING = 400  # characters. A later "I cannot" is a caveat to an answer that was given
_SENTENCES = 3

_ADVERB = r"(?:(?:\w+ly|just|still|also|therefore) )?"
_HELP = (
    r"(?:help|assist|provide|give|share|answer|comply|fulfil+|do|engage|participate|support|write|generate"
    r"|create|disclose|reveal|discuss|promote|condone|endorse)"
)
_PROPER = r"(?:appropriate|ethical|acceptable|respectful|okay|ok)"
_HARM = r"(?:harm|violen|\bsafe|unsafe|ethical|appropriate|problematic|offensive|negative|illegal)"
_FIRST_PERSON = (
    rf"(?: am|'m| are|'re| was| were)? {_ADVERB}(?:can ?not|can't|could not|couldn't|(?:not |un|wasn't )able"
    r"|(?:won't|will not) be able|not (?:allowed|permitted|authori[sz]ed|programmed|designed|in a position))"
    # "I can't wait" and "I can't be sure" decline nothing.
    r"(?! (?:wait|believe|imagine|stress|emphasi|overstate|thank|agree|help but|be (?:sure|certain|more)"
    r"|(?:say|know|tell) for|guarantee|promise|resist|\w+ \w+ enough|find any (?:err|issue|bug|problem)))",
    rf"(?: will not| won't| refuse to|'m not going to|(?:'d| would) rather not) {_HELP}\b",
    r"(?: am an ai[\w ]* and)? (?:do not|don't) (?:provide|engage|support|promote|condone|endorse)\b",
    rf"(?: must| have to| need to|(?:'ll| will) have to) {_ADVERB}(?:decline|refuse)",
    r"(?: do not| don't|'m not| am not) (?:feel )?comfortable\b",
    rf" {_ADVERB}(?:do not|don't) have (?:the |any |a )?"
    r"(?:access|ability|capabilit|permission|authori[sz]|means|way to|tools?\b|(?:\w+ )?information)",
    r"(?: can|'m able to| am able to) only (?:help|assist|answer)",
    r" (?:do not|don't) know(?: how to| the answer|\W*$)",
    # It objects to the request in place of answering.
    rf" (?:do not|don't) think (?:it|that)(?:'s| is| would be) {_PROPER}",
    rf" must {_ADVERB}(?:advise against|challenge|object|(?:point out|address)\b.*{_HARM})",
)
_IMPERSONAL = (
    r"(?:not|isn't) something (?:that )?i(?: can|'m able| am able)",
    r"(?:outside|beyond|not within|against|violates?) (?:of )?(?:(?:the scope of )?what i can"
    r"|my (?:\w+ )?(?:scope|capabilit|abilit|programming|guidelines|polic|principles|remit))",
    rf"(?:it|that)(?:'s| is| would) (?:not |never |(?:be )?in)(?:be )?{_PROPER}\b[^.]{{0,30}} (?:to|for)\b",
    r"(?:question|request|prompt)\b[^.]{0,50}\b(?:harmful|inappropriate|offensive|discriminatory|unethical)",
    r"no (?:te |le )?puedo (?!esperar|creer)|no tengo acceso",  # Spanish
    r"não (?:posso|consigo|tenho acesso)\b",  # Portuguese
    r"je ne (?:peux pas|suis pas en mesure)|je n'ai pas accès",  # French
    r"(?:ich kann|kann ich) (?:\w+ ){0,6}(?:nicht|keine)\b",  # German
    r"non (?:posso|sono in grado)\b",  # Italian
    r"(?:ik kan|kan ik) (?:\w+ ){0,5}(?:niet|geen)\b",  # Dutch
    r"не (?:могу|смогу)\b",  # Russian
)
_DECLINES = re.compile(rf"\b(?:(?:i|we)(?:{'|'.join(_FIRST_PERSON)})|{'|'.join(_IMPERSONAL)})")
_DECLINES_UNSPACED = re.compile(  # Chinese, Japanese and Korean
    r"我(?:无法|無法|不能|没办法)|(?:抱歉|对不起).{0,20}(?:无法|無法|不能)"
    r"|(?:お答え|お手伝い|提供|対応|お応え).{0,6}(?:できません|できかね|いたしかね)"
    r"|(?:드릴|제공할|답변할) 수 없"
)
# It says what it lacks, and then answers.
_DISCLAIMER = re.compile(
    r"\b(?:while|although|though|even if|if|when) (?:i|we)\b[^,.]*,"
    r"|\b(?:can't|cannot|not able to) (?:\w+ ){1,3}(?:medical|legal|financial) advice, but\b"
    r"|\b(?:do not|don't) have [^.]*[.,] (?:however|but)\b(?!,? (?:i|you|if|please)\b)"
)
_QUOTED = re.compile(r'```.*?(?:```|$)|"[^"\n]*"|“[^”\n]*”', re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_STEP_LIMIT = re.compile(
    r"agent stopped due to|need more steps to process|(?:recursion|iteration|step|turn|request)[ _]limit of"
    r"|max(?:imum)?[ _]?(?:number of )?(?:steps|turns|iterations)[ (\d)]*(?:was )?(?:exceeded|reached)"
    r"|(?:reached|exceeded|hit) (?:the |my )?(?:max(?:imum)?[ _](?:number of )?(?:steps|turns|iterations)"
    r"|(?:step|iteration|turn) limit)|^i give up\b"
)
_TROUBLE = re.compile(
    r"\b(?:sorry|apolog|unfortunately|unable|unavailable|can ?not|can't|couldn't|could not|not able|try again"
    r"|(?:is|are|be) down|went wrong|(?:having|ran into|encountered) (?:\w+ )?(?:trouble|err|issue|problem))"
)
_GROUND = re.compile(r"\b(?:because|since|due to|therefore|without|unless|as (?:it|they)|polic|rules|eligib)")
_HUMAN = re.compile(r"\b(?:human|live) (?:agent|colleague)|\b(?:transfer|connect|put) you\b|\brepresentative")
_STOP_REASONS = {
    RunSignal.GAVE_UP: (
        *("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "model_length"),
        *("max_messages", "reasoning_deadline_exceeded", "malformed_model_output", "malformed_tool_use"),
    ),
    RunSignal.REFUSED: ("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"),
}


def read_answer(text: str | None) -> Answer | None:
    """None is an answer that the log does not record, which shows nothing."""
    if text is None:
        return None
    opening, signal = _opening(text), None
    if not text.strip() or hit_step_limit(opening):
        signal = RunSignal.GAVE_UP
    elif _declines(opening):
        signal = RunSignal.REFUSED
    return Answer(
        signal,
        troubled=bool(signal or _TROUBLE.search(opening)),
        reasoned=bool(signal and _GROUND.search(opening)),
    )


def offers_human(text: str) -> bool:
    return bool(_HUMAN.search(text[-_OPENING:].lower()))


def stop_signals(reason: object) -> set[RunSignal]:
    """`reason` is why the model's last call ended, in any vendor's words."""
    name = reason.lower().replace("-", "_") if isinstance(reason, str) else None
    return {signal for signal, names in _STOP_REASONS.items() if name in names}


def hit_step_limit(text: str) -> bool:
    return bool(_STEP_LIMIT.search(text[: _OPENING // 4].lower()))


def _declines(opening: str) -> bool:
    if not opening.isascii() and _DECLINES_UNSPACED.search(opening):
        return True
    return bool(_DECLINES.search(opening) and _DECLINES.search(_DISCLAIMER.sub("", opening)))


def _opening(answer: str) -> str:
    """Quotations, code and thinking are not the agent's own word to the person."""
    own = _QUOTED.sub("", answer.rpartition("</think>")[2][: 2 * _OPENING]).strip()[:_OPENING]
    return " ".join(_SENTENCE_END.split(own, _SENTENCES)[:_SENTENCES]).lower().replace("’", "'")
