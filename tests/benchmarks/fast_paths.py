"""What each fast path earns: how many times as long a job of `speed.py` takes with that path switched off.

python tests/benchmarks/fast_paths.py [PATH ...] [--scale 0.1] [--avx2]
"""

from unittest.mock import patch

import numpy as np

from matchgap.comparisons.fast.ordering import pair_key
from speed import JOBS
from timing import best_time, command_line, in_fresh_process


def plain_order(pairs, person):
    return np.argsort(pair_key(person, pairs.a, pairs.b), kind="stable")


# For each path, a name in matchgap.comparisons.fast, what stands in for it, and the jobs to time.
PATHS = {
    "screen": ("scanner.choose_screen", lambda *_: None, ["rates", "rates-shaped", "identification"]),
    "subspace": ("screen._main_axes", lambda *_, **__: None, ["rates-shaped", "identification-shaped"]),
    "bytes": ("screen.has_quick_bytes", lambda: False, ["rates", "identification"]),
    "padding": ("cosine_sums._gram", lambda x: x.T @ x, ["subsets"]),
    "sharing": ("subset_sums.SubsetSums.is_quicker_together", lambda *_: False, ["large-subsets"]),
    "sorting": ("ordering._pair_order", plain_order, ["eer"]),
}


def slowdown(path, job, scale):
    name, stand_in, _ = PATHS[path]
    ours, *_ = JOBS[job](np.random.default_rng(0), scale)
    answer, seconds = best_time(ours)
    with patch(f"matchgap.comparisons.fast.{name}", stand_in):
        plain_answer, plain_seconds = best_time(ours)
    np.testing.assert_allclose(answer, plain_answer, atol=1e-6)
    return plain_seconds / seconds


if __name__ == "__main__":
    paths, scale = command_line(PATHS)
    for path in paths:
        for job in PATHS[path][2]:
            print(f"{job} without {path}: {in_fresh_process(slowdown, path, job, scale):.2f} times as long", flush=True)
