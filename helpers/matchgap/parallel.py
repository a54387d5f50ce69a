"""The one parallel map."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)
WORKER_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"),
    "OPENCV_LOG_LEVEL": "ERROR",
    # glibc would give a network's large arrays back to the system after each image, and fault them in again.
    **dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**28)),
}


def _keep_worker() -> None:
    """loky would take the loading of a network for a memory leak, and restart the worker."""
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")


@contextmanager
def processes(most: int | None = None) -> Iterator[Executor]:
    """A process per core, for work that holds a lock, may crash or imports torch."""
    count = min(most or cpu_count(), cpu_count())
    pool = ProcessPoolExecutor(count, initializer=_keep_worker, env=WORKER_ENVIRONMENT, timeout=30)  # orphans time out
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job], pool: Executor | None = None) -> Iterator[Result]:
    """Results in order, from `pool` or else a thread per core."""
    if pool:
        yield from _in_order(pool, work, jobs)
    elif len(jobs) <= 1:
        yield from map(work, jobs)
    else:
        with _thread_pools().limit(limits=1), ThreadPoolExecutor(cpu_count()) as threads:
            yield from _in_order(threads, work, jobs)


def look_ahead() -> int:
    """How many jobs are under way at once: enough to keep all cores busy, and few to wait in memory."""
    return 2 * cpu_count() + 1


def _in_order(pool: Executor, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    ahead: deque[Future[Result]] = deque()
    limit = look_ahead()
    for job in jobs:
        ahead.append(pool.submit(work, job))
        if len(ahead) == limit:
            yield ahead.popleft().result()
    yield from (future.result() for future in ahead)
