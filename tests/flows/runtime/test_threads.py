import os
import subprocess
import sys

import pytest

SPY = """
import os, sys
def see(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("OMP_NUM_THREADS"), flush=True)
        os._exit(0)
sys.addaudithook(see)
import {module}
"""


@pytest.mark.parametrize("module", ["openworld.cli", "openworld.job"])
def test_blas_is_held_to_one_thread_before_it_loads(module):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", SPY.format(module=module)]
    assert subprocess.run(command, env=environment, capture_output=True, text=True).stdout == "1\n"
