"""The stages of the graduated response, in words."""

from openworld.schemas.novelty import Response

MEANINGS = {
    Response.NONE: "Nothing has been done about these requests.",
    Response.MONITOR: "These requests are only counted: they are few, or their gap is closed.",
    Response.LOG_CLUSTER: "These requests recur. They are listed, and the agent is not asked to act.",
    Response.ADJUSTED_EXPLORATION: "The agent was asked to try another strategy on some of these requests.",
    Response.SURFACED_GAP: "These requests were confirmed as a gap.",
}
