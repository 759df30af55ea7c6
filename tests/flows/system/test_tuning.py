"""Each check runs in a new interpreter, since this one has loaded its libraries already."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

IMPORTS = """
import gc, json, os, threading

def show(value):
    print(json.dumps(value), flush=True)
"""
SETTINGS = """
from threadpoolctl import threadpool_info

def settings():
    return {
        "gc": gc.get_threshold()[0],
        "variable": os.environ.get("OMP_NUM_THREADS"),
        "threads": sorted({library["num_threads"] for library in threadpool_info()}),
    }
"""
# Reports from the thread in which a step runs, with FAISS loaded as detection would load it.
SPY = """
from openworld.flows.store import Store
write = Store.write

def watched(*arguments):
    import faiss
    with open("seen.jsonl", "a") as file:
        print(json.dumps(settings()), file=file)
    return write(*arguments)

Store.write = watched
"""
TUNED = {"gc": 50_000, "variable": "1", "threads": [1]}


def python(script, cwd=None, prelude=IMPORTS + SETTINGS, **variables):
    inherited = ("HOME", "PATH", "PYTHONPATH")  # other tests' libraries have set variables in this process
    environment = {name: os.environ[name] for name in inherited if name in os.environ}
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    result = subprocess.run(command, env=environment | variables, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def shown(script, **variables):
    return list(map(json.loads, python(script, **variables).splitlines()))


def test_importing_changes_neither_the_environment_nor_garbage_collection():
    script = """
        import importlib, pkgutil, openworld
        show([dict(os.environ), gc.get_threshold(), gc.isenabled()])
        for module in pkgutil.walk_packages(openworld.__path__, "openworld."):
            if not module.name.endswith("__main__"):  # a script
                importlib.import_module(module.name)
        show([dict(os.environ), gc.get_threshold(), gc.isenabled()])
    """
    before, after = shown(script, prelude=IMPORTS)
    assert after == before


def test_the_settings_hold_inside_the_block_and_are_put_back():
    script = """
        import numpy, threadpoolctl
        from openworld.flows.system.tuning import tuned_process
        threadpoolctl.threadpool_limits(2)
        gc.set_threshold(900)
        with tuned_process(), tuned_process():
            show(settings())
        show(settings())
    """
    assert shown(script) == [TUNED, {"gc": 900, "variable": None, "threads": [2]}]


def test_a_users_own_number_of_threads_stands():
    script = """
        import numpy, threadpoolctl
        from openworld.flows.system.tuning import tuned_process
        threadpoolctl.threadpool_limits(2)
        with tuned_process():
            show(settings())
        show(os.environ["OMP_NUM_THREADS"])
    """
    assert shown(script, OMP_NUM_THREADS="2") == [TUNED | {"variable": "2", "threads": [2]}, "2"]


def test_a_worker_of_a_cluster_keeps_its_thread_locals_between_batches():
    script = """
        import bytewax.operators as op
        from bytewax.dataflow import Dataflow
        from bytewax.testing import TestingSource, cluster_main
        from openworld.flows.dataflow import FunctionSink
        from openworld.flows.system.tuning import keep_thread_state

        flow, own = Dataflow("locals"), threading.local()
        first = lambda batch: show(vars(own).setdefault("first", batch[0]))
        sink = FunctionSink(first, on_start=keep_thread_state)
        op.output("out", op.input("in", flow, TestingSource([1, 2, 3])), sink)
        cluster_main(flow, [], 0)
    """
    assert shown(script) == [1, 1, 1]


def test_faiss_searches_on_one_thread_in_every_thread():
    script = """
        import faiss, numpy
        from openworld.operators.novelty.index import load_faiss

        def search():
            faiss.omp_set_num_threads(2)
            show(load_faiss().omp_get_max_threads())

        for _ in range(2):
            (thread := threading.Thread(target=search)).start()
            thread.join()
    """
    assert shown(script) == [1, 1]


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("openworld", ["run", "outcomes.jsonl"]),
        ("bytewax.run", ["openworld.job:flow('outcomes.jsonl')", "-w2", "-s1", "-b0", "-r", "partitions"]),
    ],
)
def test_a_flows_steps_run_tuned(module, arguments, tmp_path):
    (tmp_path / "outcomes.jsonl").write_text('{"text": "reset my password", "success": true}\n')
    (tmp_path / "partitions").mkdir()
    launch = f"""
import runpy, sys
sys.argv[1:] = {arguments!r}
runpy.run_module({module!r}, run_name="__main__", alter_sys=True)
"""
    python(SPY + launch, cwd=tmp_path, OPENWORLD_EMBEDDING_BACKEND="projection")
    seen = list(map(json.loads, (tmp_path / "seen.jsonl").read_text().splitlines()))
    assert seen == [TUNED] * max(1, len(seen))
