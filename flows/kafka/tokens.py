"""OAUTHBEARER tokens, from the function that `kafka.token_provider` names."""

import math
import time
from pkgutil import resolve_name
from threading import Lock

from openworld.schemas.errors import OpenworldError, UsageError

_SETTING = "kafka.token_provider"
_MILLISECONDS_FROM = 1e11  # as seconds it is the year 5138, and as milliseconds 1973


class TokenProvider:
    """Each partition has its own client, and they share a token for the first half of its life."""

    def __init__(self, name: str, argument: str | None) -> None:
        try:
            self._function = resolve_name(name)
        except Exception as error:  # importing runs the user's code
            raise UsageError(f"{_SETTING}: cannot import {name} as MODULE:FUNCTION: {error}") from None
        self._arguments = [argument] if argument else []
        self._lock = Lock()
        self._token, self._expiry, self._renewal = "", 0.0, 0.0

    def token(self) -> tuple[str, float]:
        """Return a token, and when it expires in epoch seconds."""
        with self._lock:
            if time.time() >= self._renewal:
                self._token, self._expiry = self._ask()
                self._renewal = (time.time() + self._expiry) / 2
            return self._token, self._expiry

    def _ask(self) -> tuple[str, float]:
        try:
            answer = self._function(*self._arguments)
        except Exception as error:
            raise OpenworldError(f"{_SETTING} failed: {type(error).__name__}: {error}") from None
        match answer:
            case [str(token), int(expiry) | float(expiry)] if token and math.isfinite(expiry):
                seconds = expiry / 1000 if expiry > _MILLISECONDS_FROM else float(expiry)
                if seconds > time.time():
                    return token, seconds
        raise OpenworldError(
            f"{_SETTING} must return a token and the future time when it expires, "
            "in epoch seconds or milliseconds"
        )
