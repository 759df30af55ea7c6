"""One more process of `openworld run --processes N`. Its parent sends it the job, and shows its log."""

import os
import sys
from threading import Thread


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    from openworld.flows.system.tuning import tuned_process

    with tuned_process():
        from openworld.flows.runtime.runner import assist  # slow, so it comes after the watch has begun

        # The parent is waiting, and Python would take a while to free the model and the contexts.
        os._exit(assist(int(sys.argv[1])))
