"""What a run tells its caller, while it works and when it ends."""

from openworld.schemas.base import Value
from openworld.schemas.outcome import Reject


class Progress(Value, frozen=True, kw_only=True):
    bytes_read: int  # of `bytes_total`
    bytes_total: int | None  # None for stdin, and when following
    records: int
    embedded_again: tuple[int, int] | None = None  # of how many texts, while a context changes its model


class Summary(Value, frozen=True, kw_only=True):
    """Counts of this run's records, and of no earlier run's."""

    accepted: int = 0
    replaced: int = 0  # outcomes that had been read before their runs had finished
    repeated: int = 0  # dropped, because their context had taken them before
    rejected: int = 0
    skipped: int = 0  # read by an earlier run, so not read again
    skipped_rejects: int = 0  # those of them that it could not read, in files
    scores: int = 0  # that came apart from their outcomes
    waiting_scores: int = 0  # for outcomes that have not come, including the scores of earlier runs
    first_rejects: tuple[Reject, ...] = ()
    stopped: bool = False  # by SIGINT or SIGTERM, perhaps before the end of the input
