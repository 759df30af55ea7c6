"""Imported text passes this deployment's redaction, as records do: the exporter's may be laxer."""

from msgspec.structs import replace

from openworld.flows.privacy import Redactor
from openworld.schemas.knowledge import ContextKnowledge, Report
from openworld.schemas.pattern import Pattern


def redacted(content: ContextKnowledge, redactor: Redactor) -> ContextKnowledge:
    def report(told: Report) -> Report:
        patterns = (replace(each, pattern=_pattern(each.pattern, redactor)) for each in told.patterns)
        return replace(told, patterns=frozenset(patterns))

    known = content.knowledge
    fingerprints = {
        key: replace(
            each,
            example=redactor.text(each.example),
            learning_category=each.learning_category and redactor.name(each.learning_category),
        )
        for key, each in known.fingerprints.items()
    }
    reports = {origin: report(each) for origin, each in known.reports.items()}
    return replace(
        content,
        context={key: redactor.context_value(key, value) for key, value in content.context.items()},
        knowledge=replace(known, fingerprints=fingerprints, reports=reports),
    )


def _pattern(pattern: Pattern, redactor: Redactor) -> Pattern:
    text, name, instance = redactor.text, redactor.name, pattern.instance
    return replace(
        pattern,
        title=text(pattern.title),
        topic=text(pattern.topic),
        phrase=pattern.phrase and text(pattern.phrase),
        users=tuple(map(name, pattern.users)),
        exceptions=tuple(map(name, pattern.exceptions)),
        tools=tuple(map(name, pattern.tools)),
        repeated_tools=tuple(map(name, pattern.repeated_tools)),
        detour=pattern.detour and replace(pattern.detour, tool=name(pattern.detour.tool)),
        examples=(),
        instance=replace(
            instance,
            request=text(instance.request),
            user_id=instance.user_id and name(instance.user_id),
            claim=instance.claim and text(instance.claim),
            response=instance.response and text(instance.response),
            tools=tuple(map(name, instance.tools)),
            related=tuple(map(text, instance.related)),
        ),
        contradictions=tuple(
            replace(each, claim=text(each.claim), user_id=each.user_id and name(each.user_id))
            for each in pattern.contradictions
        ),
    )
