"""How a line of text names a gap."""

from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import Gap, Kind


def gap_name(gap: Gap | GapStatusChanged) -> str:
    """Only a topic's title quotes what users asked. Any other gap goes by its kind and its subject."""
    if gap.kind in (Kind.TOPIC, None):
        return f"“{gap.title}”"
    # A title may join a tool and its error, and the subject is then one of the two.
    if gap.subject is None or f": {gap.subject}: ".lower() in f": {gap.title}: ".lower():
        return f"{gap.kind}: {gap.title}"
    return f"{gap.title} ({gap.kind}: {gap.subject})"  # a person has renamed it
