"""Keeps forgotten users' records from coming back, as they would with a rewind or a file read again."""

import re

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.solutions.scrubbing import FORGOTTEN
from openworld.schemas.base import digest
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
_CUT = "\n[cut short]"
_NOTE_LENGTH = 2_000


def cut_note(whole: str) -> str:
    """Return what ends a reject that is cut short: the whole record's user fields, by which it is found."""
    users = sorted(_user_fields(_unescaped(whole)))
    note = _CUT + "".join(f' "user_id": "{user}"' for user in users)
    return note if len(note) <= _NOTE_LENGTH and all(map(str.isprintable, users)) else _CUT


def may_have_lost_user(record: str) -> bool:
    """Tell whether a reject may have lost its user's id with its end."""
    return record.endswith(_CUT)


def _unescaped(record: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", record)


def _user_fields(record: str) -> set[str]:
    return {text or number for text, number in _USER_FIELD.findall(record)}


def users_named(record: str) -> set[str]:
    """Return what may be the user's id in a record that could not be read.

    That is its user fields if it has any, and otherwise each whole value or cell.
    """
    record = _unescaped(record)
    if fields := _user_fields(record):
        return fields
    values = {value.strip(" '\r") for value in _SEPARATOR.split(record)}
    return {value for value in values if value and not _SHORT_NUMBER.fullmatch(value)}


class ForgottenUsers(Struct, forbid_unknown_fields=True):
    until: dict[int, Seconds] = {}  # by digest of the user's id

    def add(self, command: ForgetUser) -> None:
        for key in command.digests:
            self.until[key] = max(command.until, self.until.get(key, command.until))

    def blocks(self, user_id: str | None, time: Seconds) -> bool:
        """Only records from before the user was forgotten are blocked."""
        if not self.until or user_id is None:
            return False
        until = self.until.get(digest(user_id))
        return until is not None and time <= until

    def screen(self, reject: Reject) -> Reject:
        """A reject has no time, so none that names a forgotten user keeps its text."""
        if not self.until:
            return reject
        if any(digest(name) in self.until for name in users_named(reject.record)):
            return replace(reject, cause="the record is bad, and names a forgotten user", record=FORGOTTEN)
        return replace(reject, record=FORGOTTEN) if may_have_lost_user(reject.record) else reject
