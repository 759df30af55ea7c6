"""What an agent's answer says of its run: that it declines, has hit a limit, or has met trouble."""

import re
from collections.abc import Iterable

from openworld.operators.signals.refusals import declines, declines_outright
from openworld.schemas.config import FailureConfig
from openworld.schemas.signals import Answer, RunSignal

_OPENING = 400  # characters. A later "I cannot" is a caveat to an answer that was given
_SENTENCES = 3

_THINKING = re.compile(r".*</(?:think|thinking|thought|reasoning)>", re.S)
_QUOTED = re.compile(  # each form starts with a fixed character, which makes the search five times as fast
    r'```.*?(?:```|$)|`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|\n>[^\n]*'
    r"|'(?<= ')\w(?:[^'\n]|(?<=\w)'(?=\w))*'(?!\w)"
    # What it has written for the person runs to the end.
    r"|here(?<!\where)(?:'s| is) (?:an?|the|your) (?:[\w-]+ ){0,3}"
    r"(?:draft|reply|response|e-?mail|letter|message|note|translation|version|poem|story)\b[^.:\n]{0,80}:.*",
    re.S,
)
_SPACES = re.compile(r"[ \t\xa0]{2,}")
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
        *("malformed_function_call", "too_many_tool_calls", "unexpected_tool_call"),
    ),
    RunSignal.REFUSED: (
        *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety", "image_safety"),
        *("prohibited_content", "image_prohibited_content", "blocklist", "spii", "recitation", "model_armor"),
    ),
    RunSignal.UNRECOVERED_ERROR: ("error",),
}


def read_answer(text: str | None) -> Answer | None:
    """Return None if the log does not record the answer."""
    if text is None:
        return None
    own, signal = _own_words(text), None
    opening = " ".join(_SENTENCE_END.split(own[:_OPENING], _SENTENCES)[:_SENTENCES])
    if not text.strip() or hit_step_limit(opening):
        signal = RunSignal.GAVE_UP
    elif declines(opening):
        signal = RunSignal.REFUSED
    elif declines_outright(own):
        signal, opening = RunSignal.REFUSED, own
    troubled, reasoned = signal or _TROUBLE.search(opening), signal and _GROUND.search(opening)
    return Answer(signal, troubled=bool(troubled), reasoned=bool(reasoned))


def offers_human(text: str) -> bool:
    return bool(_HUMAN.search(text[-_OPENING:].lower()))


def stop_signals(reason: object) -> set[RunSignal]:
    """`reason` is why the model's last call ended, in any vendor's words."""
    name = reason.lower().replace("-", "_").rpartition(".")[2] if isinstance(reason, str) else None
    return {signal for signal, names in _STOP_REASONS.items() if name in names}


def finished_badly(reasons: Iterable[object], failure: FailureConfig) -> str | None:
    """Return the error to report for a finish reason that the settings call a failure."""
    bad = {reason.lower() for reason in failure.finish_reasons}
    return next((f"finish reason: {r}" for r in reasons if isinstance(r, str) and r.lower() in bad), None)


def hit_step_limit(text: str) -> bool:
    return bool(_STEP_LIMIT.search(text[: _OPENING // 4].lower()))


def _own_words(answer: str) -> str:
    """Return the answer's start in lower case, without quotations, drafts, code and thinking."""
    thinking = _THINKING.match(answer) if "</" in answer else None
    said = answer[thinking.end() if thinking else 0 :].lstrip()[: 2 * _OPENING]
    plain = said.replace("*", "").replace("’", "'").lower()
    return "" if plain.startswith("subject:") else _SPACES.sub(" ", _QUOTED.sub("", f"\n{plain}")).strip()
