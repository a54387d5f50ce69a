"""What the speed benchmarks share: their command line, and ways to time a call."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def command_line(cases):
    """The chosen cases, and the scale. --avx2 restricts the processes that start from now on."""
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"any of: {', '.join(cases)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the input")
    parser.add_argument("--avx2", action="store_true", help="use no instructions beyond AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ["PYTHONPATH"] = str(Path(__file__).absolute().with_name("avx2"))
    return options.cases, options.scale


def in_fresh_process(*arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(*arguments).result()


def run_python(folder, *arguments):
    """What it prints."""
    return subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def best_time(call):
    """The answer, and the best of three to five times. The first call may import, or meet new memory."""
    seconds = []
    while len(seconds) < 3 or (len(seconds) < 5 and sum(seconds) < 3):
        started = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - started)
    return answer, min(seconds)
