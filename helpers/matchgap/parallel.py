"""The one parallel map."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Results in order, from one thread per core. It works only a little ahead, so few wait in memory."""
    if len(jobs) <= 1:
        yield from map(work, jobs)
        return
    cores = cpu_count()
    ahead: deque[Future[Result]] = deque()
    with _thread_pools().limit(limits=1), ThreadPoolExecutor(cores) as pool:
        for job in jobs:
            ahead.append(pool.submit(work, job))
            if len(ahead) > 2 * cores:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
