"""The records of one request to the intake, as the inbox holds them: parsed and redacted."""

from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from openworld.flows.privacy.redactor import PASSING_SALTS, Redactor
from openworld.operators.join.forgotten import may_have_lost_user, users_named
from openworld.operators.solutions.scrubbing import FORGOTTEN
from openworld.schemas.base import Value, derive_id
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import Salts
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import LateScore, Record, Span


class _Item(Value, frozen=True, omit_defaults=True):
    """Holds one of these. Records carry no tag of their own."""

    outcome: Outcome | None = None
    span: Span | None = None
    latescore: LateScore | None = None
    reject: Reject | None = None

    def record(self) -> Record:
        record = self.outcome or self.span or self.latescore or self.reject
        assert record
        return record


class _Batch(Value, frozen=True):
    privacy: str  # a digest of the settings that it was redacted with
    items: list[_Item]


class BatchCodec:
    def __init__(self, privacy: PrivacyConfig, salts: Salts = PASSING_SALTS) -> None:
        self._privacy = derive_id(privacy)
        self._redactor = Redactor(privacy, salts)

    def encode(self, records: Iterable[Record]) -> str:
        redacted = map(self._redactor.record, records)
        items = [_Item(**{type(each).__name__.lower(): each}) for each in redacted]  # type: ignore[arg-type]
        return msgspec.json.encode(_Batch(self._privacy, items)).decode()

    def rejects(self, records: Iterable[Record]) -> list[Reject]:
        """Return the rejects among the records, redacted."""
        redacted = (self._redactor.record(each) for each in records if isinstance(each, Reject))
        return [each for each in redacted if isinstance(each, Reject)]

    def decode(self, body: str) -> list[Record]:
        """Where the server had other settings than this job has, both apply."""
        batch = _decode(body)
        records = [item.record() for item in batch.items]
        return records if batch.privacy == self._privacy else list(map(self._redactor.record, records))


def without_user(body: str, user_ids: Collection[str]) -> str:
    """Drop a user's outcomes and the rejects that name them.

    Their spans stay, without text: the join needs them to tell who owns the rest of the trace.
    """
    batch, kept = _decode(body), []
    traces = {each.span.trace_id for each in batch.items if each.span and each.span.user_id in user_ids}
    for item in batch.items:
        named = users_named(item.reject.record) if item.reject else [item.outcome and item.outcome.user_id]
        if item.span and item.span.trace_id in traces:
            kept.append(_Item(span=item.span.without_content()))
        elif any(user_id in user_ids for user_id in named):
            continue
        elif item.reject and may_have_lost_user(item.reject.record):
            kept.append(_Item(reject=replace(item.reject, record=FORGOTTEN)))
        else:
            kept.append(item)
    return msgspec.json.encode(_Batch(batch.privacy, kept)).decode()


def _decode(body: str) -> _Batch:
    try:
        return msgspec.json.decode(body, type=_Batch)
    except msgspec.DecodeError as error:
        raise OpenworldError(f"a row of the store's inbox is damaged ({error})") from None
