"""The one parallel map, over threads, processes or a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import islice
from threading import current_thread
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from matchgap._plumbing.cluster import Cluster, result_of
from matchgap._plumbing.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_thread_pools, cores = cache(ThreadpoolController), cache(cpu_count)
THREAD_NAME = "matchgap"


def on_one_core() -> AbstractContextManager:
    """Keep the libraries' own threads idle. Once woken they spin for a while, which takes the cores from ours."""
    return _thread_pools().limit(limits=1)


def look_ahead(pool: Executor | None = None) -> int:
    """How many jobs are under way at once: enough to keep all cores busy, and few to wait in memory."""
    return 2 * (pool.threads if isinstance(pool, Cluster) else cores()) + 1


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], pool: Executor | None = None, name: str = ""
) -> Iterator[Result]:
    """Results in order, from `pool` or else a thread per core. With a `name`, long work shows its progress."""
    cores_are_taken = current_thread().name.startswith(THREAD_NAME)
    if not pool and (len(jobs) <= 1 or cores_are_taken):
        yield from map(work, jobs)
        return
    with ExitStack() as stack:
        if not pool:
            stack.enter_context(on_one_core())
            pool = stack.enter_context(ThreadPoolExecutor(cores(), THREAD_NAME))
        bar = stack.enter_context(progress(name, len(jobs), "parts"))
        waiting = (pool.submit(work, job) for job in jobs)
        under_way: deque[Future[Result]] = deque(islice(waiting, look_ahead(pool)))
        while under_way:
            result = result_of(under_way.popleft())
            under_way.extend(islice(waiting, 1))
            bar.update()
            yield result


def in_chunks(work: Callable[[slice], Result], size: int, chunk: int = 2**17) -> list[Result]:
    """Over the slices of long arrays. Temporary arrays stay in the cache, which is far quicker than new memory."""
    return list(parallel_map(work, [slice(start, min(start + chunk, size)) for start in range(0, size or 1, chunk)]))
