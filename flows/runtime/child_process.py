"""One more process of `openworld run --processes N`. Its parent sends it the job, and shows its log."""

import os
import sys

from openworld.flows.system.tuning import tuned_process

if __name__ == "__main__":
    with tuned_process():
        from openworld.flows.runtime.runner import run_child  # imports are faster once tuned

        # The parent is waiting, and Python would take a while to free the model and the contexts.
        os._exit(run_child(int(sys.argv[1])))
