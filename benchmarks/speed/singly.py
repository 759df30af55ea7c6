"""`python singly.py ...` is `openworld ...` in batches of one record, as a quiet live stream has them.

It is run as a file, so that it works on the release's code too.
"""

import sys

from openworld import cli
from openworld.flows.sources import files, readers

if __name__ == "__main__":
    assert min(files._BATCH_RECORDS, readers.BATCH_FRAMES) > 1  # fails if they have moved
    files._BATCH_RECORDS = readers.BATCH_FRAMES = 1
    files._SHORT_WEIGHT = 1  # the release has none
    cli.main(sys.argv[1:])
