"""A token provider for the test broker, which takes unsigned JSON Web Tokens."""

import json
import time
from base64 import urlsafe_b64encode
from pathlib import Path

_LIFE_SECONDS = 4


def short_lived(argument):
    """The argument is a user's name, and a file in which to note the expiry."""
    user, file = argument.split(" ", 1)
    expiry = time.time() + _LIFE_SECONDS
    with Path(file).open("a") as expiries:
        print(expiry, file=expiries)
    parts = ({"alg": "none"}, {"sub": user, "exp": expiry})
    token = "".join(f"{urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip('=')}." for part in parts)
    return token, expiry * 1000


def wait_for_expiry(file):
    """Return once every token so far has expired."""
    time.sleep(max(float(file.read_text().split()[-1]) - time.time(), 0))
