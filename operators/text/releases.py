"""Which of two releases is older."""

import regex

_VERSION = regex.compile(
    r"(?P<name>.*?)(?<![\d.])v?(?P<numbers>\d+(?:[.-]\d+)*)(?P<tail>[^+]*)(?:\+.*)?", regex.I | regex.S
)
_PRERELEASE = regex.compile(
    r"[-._]?(?:a|alpha|b|beta|c|rc|dev|pre|preview|canary|nightly|snapshot)(?![a-z])", regex.I
)
# Alone or as a word, as in sha-3f9ac21 and 1.9-4-g3f9ac21. Its digits say nothing about age.
_COMMIT = regex.compile(r"[-._]?(?<![a-z0-9])g?(?=\d*[a-f])[0-9a-f]{7,}(?![a-z0-9])")
_LONGEST = 200  # characters. Anything longer is no version


def is_older(release: str, than: str) -> bool | None:
    """1.9 is older than 1.10, and 2.0-rc1 than 2.0. None where they have no order, as commit hashes."""
    one, other = _parse(release), _parse(than)
    if one is None or other is None or one[0] != other[0]:
        return False if release == than else None
    if one == other and _commits(release) != _commits(than):
        return None
    return one < other


def _commits(release: str) -> list[str]:
    return [found[0] for found in _COMMIT.finditer(release.casefold().partition("+")[0])]


def _parse(release: str) -> tuple[str, list[int], bool, list[str]] | None:
    release = release.strip().casefold()
    match = None if len(release) > _LONGEST else _VERSION.fullmatch(_COMMIT.sub("", release))
    if match is None:
        return None
    numbers = [int(number) for number in regex.split(r"[.-]", match["numbers"])]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    tail = [
        part.zfill(20) if part.isdigit() else part for part in regex.findall(r"\d+|[a-z]+", match["tail"])
    ]
    return match["name"], numbers, not _PRERELEASE.match(match["tail"]), tail
