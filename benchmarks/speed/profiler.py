"""`python -m benchmarks.speed.profiler FILE ...` is `openworld ...`, and writes CPU seconds by stage to FILE.

It samples the main thread, and gives each sample the CPU time that the process used since the last.
"""

import json
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from types import FrameType

_INTERVAL = 0.01  # CPU seconds
START_UP, ENGINE = "start-up: imports and the model", "Bytewax, writing snapshots, and the rest"

# A sample belongs to the first stage that has a frame in its stack.
_STAGES = {
    START_UP: ("<frozen importlib", "embedder.py:_load_encoder"),
    "the model": ("embedding/onnx.py:_run",),
    "masking, tokens and rounding": ("flows/embedding/step.py",),
    "reading and parsing": ("flows/sources/",),
    "redaction, join and admission": (
        "flows/privacy/",
        "operators/join/",
        "operators/admission/admission.py",
    ),
    "the store": ("flows/store/",),
    "encoding snapshots": ("operators/state/snapshots.py",),
    "novelty: fingerprints, calibration and clusters": ("operators/novelty/",),
    "gaps: the window, the search and solutions": ("operators/gaps/", "operators/search/"),
    "patterns, and the rest of detection": ("operators/",),
}


def _stage(frame: FrameType | None) -> str:
    stack = []
    while frame:
        stack.append(f"{frame.f_code.co_filename}:{frame.f_code.co_name}")
        frame = frame.f_back
    text = "\n".join(stack)
    return next((name for name, marks in _STAGES.items() if any(mark in text for mark in marks)), ENGINE)


def main() -> None:
    seconds: Counter[str] = Counter()
    last = 0.0

    def sample(_number: int, frame: FrameType | None) -> None:
        nonlocal last
        before, last = last, time.process_time()
        seconds[_stage(frame)] += last - before

    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    from openworld import cli  # here, so that it counts as start-up

    try:
        cli.main(sys.argv[2:])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        Path(sys.argv[1]).write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
