"""Turn a tracked pattern into what people read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from openworld.operators.patterns import claims
from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.tracked import Summary, TrackedPattern
from openworld.operators.text.examples import pick_varied, wording
from openworld.operators.text.titles import MAX_LENGTH, make_title, still_fits, word_set
from openworld.operators.text.words import COMMON_WORDS, shorten
from openworld.schemas.config import PatternsConfig
from openworld.schemas.pattern import Habit, Learned, Pattern, PatternType
from openworld.schemas.time import utc
from openworld.schemas.vector import pack

EXAMPLES = 2
EXAMPLE_LENGTH = 140  # characters
MIN_CONTRASTED = 3  # requests. What fewer share is as likely chance
NAMED_USERS = 5
QUOTE_LENGTH = 60  # characters, in a title
SLUG_LENGTH = 56
RELIABLE = 0.8  # the success rate from which the usual steps are worth automating

_OCCASION = re.compile(rf"(?i)(?:when(?:ever)?|if|to|for|asked to) ([^,.]{{3,{QUOTE_LENGTH}}}),")
_NARRATION = "user agent assistant asked asks said says told ran runs called calls used corrected accepted"


def slugify(text: str, length: int = SLUG_LENGTH) -> str:
    """Return only lower-case ASCII letters, digits and single hyphens, or nothing."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", plain)[:length].strip("-")


def make_slug(id_: str, type_: PatternType, habit: Habit | None, founder: Sample) -> str:
    """A slug stands unquoted in links and outlasts `forget`, so it holds no word or id of a user."""
    if type_ is PatternType.WORKFLOW:
        words = ["workflow", *founder.steps[-1:]]
    else:
        words = [habit or "correction", claims.subject(founder.claim or "") or ""]
    return f"{slugify(' '.join(words))}-{id_[:10]}"


def refresh(pattern: TrackedPattern, near: float, others: Sequence[str]) -> None:
    """`others` are requests of any kind, which show the words that are common in this context."""
    samples = pattern.support.by_typicality()
    requests = [sample.request for sample in samples]
    repeats = Counter(tool for s in samples for tool in {a for a, b in pairwise(s.tools) if a == b})
    # A user who has since contradicted it is quoted last, and "X, not Y" says more than "X".
    typical = min(samples, key=lambda sample: (sample.user_id in pattern.exceptions, not _contrasts(sample)))
    texts = [typical.request, *requests]
    varied = pick_varied(list(map(wording, texts)), [0.0] * len(texts), 1 + EXAMPLES)
    topic = ""  # it takes long to word, and most patterns are never listed
    if pattern.is_listed:
        topic = _occasion(samples) if typical.fragment else _topic(requests, others)
    pattern.summary = Summary(
        instance=typical.instance(),
        topic=topic,
        examples=tuple(shorten(texts[place], EXAMPLE_LENGTH) for place in varied[1:]),
        repeated_tools=tuple(
            tool for tool in dict.fromkeys(pattern.steps) if repeats[tool] > len(samples) / 3
        ),
        varied=pattern.support.least_similarity() < near,
        near=near,
        due=2 * pattern.support.occurrences,
    )


def view(pattern: TrackedPattern, context_hash: str, config: PatternsConfig) -> Learned:
    summary, rivals = pattern.summary, pattern.rivals
    reported = Pattern(
        id=pattern.id,
        slug=pattern.slug,
        context_hash=context_hash,
        type=pattern.type,
        status=pattern.stance(config),
        title=_title(pattern),
        topic=summary.topic,
        occurrences=pattern.occurrences,
        session_count=pattern.session_count,
        imported_occurrences=pattern.imported_occurrences,
        imported_sessions=pattern.imported_sessions,
        general=pattern.is_general(config),
        users=tuple(sorted(pattern.users)[: max(NAMED_USERS, config.general_users)]),
        exceptions=tuple(pattern.exceptions),
        instance=summary.instance,
        examples=summary.examples,
        automatable=_is_automatable(pattern, config),
        contradictions=tuple(pattern.contradictions),
        siblings=tuple(pattern.siblings),
        last_seen=utc(pattern.support.last_seen),
        tools=pattern.steps,
        repeated_tools=summary.repeated_tools,
        failure_count=rivals.failures,
        other_successes=rivals.successes,
        other_failures=rivals.other_failures,
        detour=pattern.detour,
        habit=pattern.habit,
        phrase=pattern.phrase,
    )
    return Learned(reported, pack(pattern.support.centre), summary.near)


def _topic(requests: list[str], others: Sequence[str]) -> str:
    """Take the words that set the requests apart, unless only a minority of the requests has them."""
    others = [text for text in others if text not in requests and len(requests) >= MIN_CONTRASTED]
    topic = make_title(requests, others)
    counts = Counter(word for request in requests for word in word_set(request))
    usual = " ".join(word for word, count in counts.items() if 2 * count > len(requests))
    return topic if not others or still_fits(topic, [usual]) else make_title(requests, ())


def _occasion(samples: Sequence[Sample]) -> str:
    """Return what fragments are about: "When a build fails, ..." is about "a build fails"."""
    observations = [sample.request for sample in samples]
    if opening := next(filter(None, map(_OCCASION.match, observations)), None):
        return opening[1]
    told = "|".join(map(re.escape, (*_NARRATION.split(), *samples[0].tools)))
    narration = re.compile(rf"(?i)\b(?:{told})\b(?:\W+(?:{'|'.join(sorted(COMMON_WORDS))})(?![\w'’]))*")
    subjects = [narration.sub("\n", observation) for observation in observations]
    return make_title(subjects if any(map(wording, subjects)) else observations, ())


def _contrasts(sample: Sample) -> bool:
    claim = claims.read_claim(sample.claim or "")
    return bool(claim.wanted and claim.refused)


def _is_automatable(pattern: TrackedPattern, config: PatternsConfig) -> bool:
    if pattern.session_count < config.recurring_sessions or pattern.vindications is not None:
        return False
    occurrences, rivals, instance = pattern.occurrences, pattern.rivals, pattern.summary.instance
    if pattern.steps:
        reliable = occurrences >= RELIABLE * (occurrences + rivals.failures)
        return reliable and occurrences >= rivals.successes
    if pattern.habit is Habit.PREFERENCE:  # on one kind of request, its correction has the suggestion
        return pattern.summary.varied or instance.from_fragment
    return instance.claim is not None


def _title(pattern: TrackedPattern) -> str:
    instance, topic = pattern.summary.instance, _quote(pattern.summary.topic, MAX_LENGTH)
    wish = instance.claim and _quote(claims.without_preamble(instance.claim))
    user = "an unidentified user" if pattern.owner is None else f"user {_quote(pattern.owner)}"
    if pattern.steps:
        steps = pattern.steps if len(pattern.steps) <= 3 else (pattern.steps[0], "…", pattern.steps[-1])
        usual = pattern.occurrences >= pattern.rivals.successes
        return f"{'Handle' if usual else 'One way to handle'} {topic}: {' → '.join(steps)}"
    if instance.from_fragment:
        note = f"the note {wish}" if wish else f"a note on {topic}"
        return f"For {user}, follow {note}" if pattern.habit else f"Follow {note}"
    if pattern.type is PatternType.CORRECTION:
        return f"Apply {wish} to requests like {topic}"
    if pattern.habit is Habit.PREFERENCE:
        return f"For {user}, apply {wish}"
    return f"From {user}, expect " + (
        f"the phrase {_quote(pattern.phrase)}" if pattern.phrase else f"requests like {topic}"
    )


def _quote(text: str, length: int = QUOTE_LENGTH) -> str:
    return '"' + shorten(re.sub(r'["“”„]', "'", " ".join(text.split())), length) + '"'
