"""Runs one job in a process of its own, so that its peak memory can be read. Linux only."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak():
    """Return the most bytes that the process has held."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def forget_peak():
    """Let the peak start again from what is held now, and return that."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak()
