"""Reads a secret from a file, such as one that Kubernetes mounts."""

from pathlib import Path

from openworld.schemas.errors import UsageError

_MAX_BYTES = 65_536  # far above any secret, so a log named by mistake is refused unread


def read_secret(path: Path, setting: str) -> str:
    """Return the text without its line ending. No error quotes the path: it may be the secret, misplaced."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        secret = data.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"cannot read the file that {setting} names: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"the file that {setting} names is not UTF-8 text") from None
    if not secret or len(data) > _MAX_BYTES:
        raise UsageError(f"the file that {setting} names is {'too large' if secret else 'empty'}")
    return secret
