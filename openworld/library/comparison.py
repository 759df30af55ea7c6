"""`openworld.compare` and its report."""

from collections.abc import Callable, Mapping
from operator import attrgetter

from msgspec.structs import asdict

from openworld.flows.runtime.comparison import NoOutcomesError, compare_sources
from openworld.flows.sources.memory import Source
from openworld.flows.wording import comparison_text as words
from openworld.library.arguments import Settings, checked_source, read_settings, usage_as_value_error
from openworld.library.tables import paragraph, table
from openworld.schemas import comparison
from openworld.schemas.comparison import Change, Example, Flip


class Comparison(comparison.Comparison, frozen=True, kw_only=True):
    """What `openworld compare --json` prints, as attributes."""

    def __repr__(self) -> str:
        lines = (
            f"  {change.verdict}: {words.kind(change)} {change.title!r}, "
            f"from {words.rate(change.before)} to {words.rate(change.after)}"
            for change in (*self.overall, *self.worse[:10], *self.better[:10], *self.changed[:10])
        )
        return "\n".join([self.summary, *lines])

    def _repr_html_(self) -> str:
        def example(change: Change) -> str:
            return next((each.text for each in change.examples), "")

        def answer(flip: Flip) -> str:
            return flip.after.error or flip.after.response or ""

        changes = {"Kind": words.kind, "What": words.title, **words.FIGURES, "Example": example}
        flips = {"Id": lambda flip: flip.after.id, "Request": lambda flip: flip.text, "Now gets": answer}
        cases: dict[str, Callable[[Example], str]] = {"Id": attrgetter("id"), "Request": attrgetter("text")}
        parts = [
            paragraph(self.summary),
            table("Overall", changes, self.overall),
            *(table(name, changes, rows) for name, rows in words.change_lists(self).items()),
            *(table(name, flips, rows) for name, rows in words.flip_lists(self).items()),
            *(table(name, cases, rows) for name, rows in words.lost_lists(self).items()),
            *map(paragraph, self.notes),
        ]
        return "".join(parts)


def compare(
    before: Source,
    after: Source,
    *,
    config: Settings = None,
    format: str | None = None,
    map: Mapping[str, str] | None = None,
    allow_missing: bool = False,
) -> Comparison:
    """Say what got worse or better between two sources. The arguments are as for `analyze`.

    `allow_missing` says that test cases were removed on purpose.
    A side with no usable record raises `ValueError`, so that it cannot pass for "no change".
    """
    with usage_as_value_error():
        sources = checked_source(before), checked_source(after)
        try:
            found = compare_sources(*sources, read_settings(config, map), format, allow_missing=allow_missing)
        except NoOutcomesError as error:
            raise ValueError(str(error)) from None
    return Comparison(**asdict(found))
