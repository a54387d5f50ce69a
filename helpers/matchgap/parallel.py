"""The one parallel map."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Results in order, from one thread per core, a batch at a time so that few wait in memory."""
    if len(jobs) <= 1:
        yield from map(work, jobs)
        return
    batch = 32 * cpu_count()
    with _thread_pools().limit(limits=1), Parallel(n_jobs=-1, require="sharedmem") as parallel:
        for start in range(0, len(jobs), batch):
            yield from parallel(delayed(work)(job) for job in jobs[start : start + batch])
