"""Run a flow on several workers in a new process: `cluster_main` changes for good how errors are printed."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
