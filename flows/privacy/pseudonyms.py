"""Stand-ins for values that tell people apart."""

import re
from secrets import token_hex

import regex

from openworld.operators.state.seen import digest
from openworld.schemas.base import derive_id
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts


def new_salt() -> str:
    return token_hex(16)


# For work that keeps no state, such as a comparison. Its pseudonyms hold for as long as the process does.
PASSING_SALTS = Salts(new_salt())


def pseudonym(salts: Salts, kind: str, value: str) -> str:
    """An address or a phone number has one pseudonym, however it is spelt. An empty salt is none."""
    plain = value.casefold() if kind == "email" else re.sub(r"\D", "", value) if kind == "phone" else value
    unsalted = f"{kind}-{derive_id('pseudonym', plain.encode(errors='replace').hex())}"
    if not salts.own or digest(unsalted) in salts.unsalted:
        return unsalted
    return f"{kind}-{derive_id(salts.own, unsalted)}"


def pseudonym_pattern(privacy: PrivacyConfig) -> re.Pattern[str]:
    own_kinds = [name for each in privacy.patterns for name in regex.compile(each).groupindex]
    return re.compile(f"(?:{'|'.join(['email', 'phone', 'secret', 'redacted', *own_kinds])})-[0-9a-f]{{16}}")
