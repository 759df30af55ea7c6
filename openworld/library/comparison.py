"""`openworld.compare` and its report."""

from collections.abc import Mapping

from msgspec.structs import asdict

from openworld.flows.queries.report import kind, rate, sections
from openworld.flows.runtime.comparison import NoOutcomesError, compare_sources
from openworld.flows.sources.memory import Source
from openworld.library.arguments import Settings, checked_source, read_settings, usage_as_value_error
from openworld.library.tables import paragraph, table
from openworld.schemas import comparison


class Comparison(comparison.Comparison, frozen=True, kw_only=True):
    """What `openworld compare --json` prints, as attributes."""

    def __repr__(self) -> str:
        lines = (
            f"  {change.verdict}: {kind(change)} {change.title!r}, "
            f"from {rate(change.before)} to {rate(change.after)}"
            for change in (*self.overall, *self.worse[:10], *self.better[:10], *self.changed[:10])
            if not change.same_as
        )
        return "\n".join([self.summary, *lines])

    def _repr_html_(self) -> str:
        tables = (table(*section) for section in sections(self))
        return "".join([paragraph(self.summary), *tables, *map(paragraph, self.notes)])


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
