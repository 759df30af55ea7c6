"""Some gateways give a whole session one trace id. Each request in such a trace is an outcome."""

from bisect import bisect_right
from itertools import pairwise

from msgspec.structs import replace

from openworld.operators.join.trace import Trace
from openworld.schemas.records import Span

_IDLE_SECONDS = 120  # from one model call to the next: a person's pause, and no longer a program's


def by_request(trace: Trace) -> list[Trace]:
    """Return the trace, or its parts in order of time. The last keeps its id and its scores."""
    if sum(span.top for span in trace.spans.values()) < 2:
        return [trace]
    spans = sorted(trace.spans.values(), key=lambda span: (span.time, span.span_id))
    frames = [span for span in spans if span.root and not span.top]  # the trace's own record
    starts = _starts([span for span in spans if not span.root or span.top], frames)
    if len(starts) < 2:
        return [trace]
    parts = [Trace() for _ in starts[1:]] + [Trace(scores=trace.scores)]
    ids = [f"{start.trace_id}:{start.span_id}" for start in starts[:-1]] + [starts[-1].trace_id]
    times = [start.time for start in starts]
    for span in spans:
        if span in frames:
            shared = replace(span.without_content(), answer=None, fatal=False)
            for part, id_, time in zip(parts, ids, times, strict=True):
                part.add(replace(shared, trace_id=id_, time=time))
        else:
            place = max(0, bisect_right(times, span.time) - 1)
            parts[place].add(replace(span, trace_id=ids[place]))
    return parts


def _starts(steps: list[Span], frames: list[Span]) -> list[Span]:
    """Return the top-level steps that begin a request."""
    asking = [span for span in steps if span.top and span.text]
    if any(frame.text and all(frame.text != span.text for span in asking) for frame in frames):
        return []  # the trace has a request of its own, which its steps serve
    is_session = any(span.session_id == span.trace_id for span in (*frames, *asking))
    after_pause = {b.span_id for a, b in pairwise(steps) if b.time - a.time > _IDLE_SECONDS and not a.tool}
    later = (b for a, b in pairwise(asking) if b.text != a.text and (is_session or b.span_id in after_pause))
    return [*asking[:1], *later]
