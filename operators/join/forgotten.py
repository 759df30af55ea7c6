"""Keeps forgotten users' records from coming back, as they would with a rewind or a file read again."""

import re

from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.common.scrubbing import FORGOTTEN
from openworld.operators.common.seen import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.outcome import Reject
from openworld.schemas.time import Seconds

_USER_FIELD = re.compile(
    r'(?:user|customer)[ ._-]?(?:id)?"(?:\s*,\s*"value"\s*:\s*\{\s*"\w+")?\s*:\s*(?:"([^"]*)|(-?\d+))',
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r'[",;\t\n]')
_ESCAPE = re.compile(r'\\{1,8}+(?:u([0-9a-fA-F]{4})|(?=["/])|x00)')
_SHORT_NUMBER = re.compile(r"\d{1,5}")  # as likely a count or a record's id as a user's


def users_named(record: str) -> set[str]:
    """Return what may be the user's id in a record that could not be read.

    That is its user fields if it has any, and otherwise each whole value or cell.
    """
    record = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", record)
    if fields := _USER_FIELD.findall(record):
        return {text or number for text, number in fields}
    values = {value.strip(" '\r") for value in _SEPARATOR.split(record)}
    return {value for value in values if value and not _SHORT_NUMBER.fullmatch(value)}


class ForgottenUsers(Struct):
    until: dict[int, Seconds] = field(default_factory=dict)  # by digest of the user's id

    def add(self, command: ForgetUser) -> None:
        for key in command.digests:
            self.until[key] = max(command.until, self.until.get(key, command.until))

    def bars(self, user_id: str | None, time: Seconds) -> bool:
        """What the user does afterwards is taken as usual."""
        if not self.until or user_id is None:
            return False
        until = self.until.get(digest(user_id))
        return until is not None and time <= until

    def screen(self, reject: Reject) -> Reject:
        """A reject has no time, so none that names a forgotten user keeps its text."""
        if self.until and any(digest(name) in self.until for name in users_named(reject.record)):
            return replace(reject, cause="the record is bad, and names a forgotten user", record=FORGOTTEN)
        return reject
