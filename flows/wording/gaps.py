"""A gap's name, and the stages of the graduated response, in words."""

from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import Gap, Kind
from openworld.schemas.novelty import Response

MEANINGS = {
    Response.NONE: "Nothing has been done about these requests.",
    Response.MONITOR: "These requests are only counted: they are few, or their gap is closed.",
    Response.LOG_CLUSTER: "These requests recur. They are listed, and the agent is not asked to act.",
    Response.ADJUSTED_EXPLORATION: "The agent was asked to try another strategy on some of these requests.",
    Response.SURFACED_GAP: "These requests were confirmed as a gap.",
}


def gap_name(gap: Gap | GapStatusChanged) -> str:
    """Only a topic's title quotes what users asked. Any other gap goes by its kind and its subject."""
    if gap.kind in (Kind.TOPIC, None):
        return f"“{gap.title}”"
    # A title may join a tool and its error, and the subject is then one of the two.
    if gap.subject is None or f": {gap.subject}: ".lower() in f": {gap.title}: ".lower():
        return f"{gap.kind}: {gap.title}"
    return f"{gap.title} ({gap.kind}: {gap.subject})"  # a person has renamed it
