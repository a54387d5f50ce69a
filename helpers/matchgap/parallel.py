"""The one parallel map, over threads, processes or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from itertools import islice
from threading import current_thread
from typing import Any, TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from threadpoolctl import ThreadpoolController

from matchgap.errors import InputError
from matchgap.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_thread_pools, cores = cache(ThreadpoolController), cache(cpu_count)
_address: str | None = None
THREADS = "matchgap"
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
    """A process per core, for work that holds a lock, may crash or imports torch; or the cluster, if there is one."""
    if remote := cluster():
        yield remote
        return
    count = min(most or cores(), cores())
    pool = ProcessPoolExecutor(count, initializer=_keep_worker, env=WORKER_ENVIRONMENT, timeout=30)  # orphans time out
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def use_cluster(address: str | None) -> None:
    """Send tiles and images to the Dask scheduler at this address from now on, or with None keep them here."""
    global _address
    if _connect.cache_info().currsize:
        _client().close()
        _connect.cache_clear()
    _address = address


@cache
def _connect(address: str) -> Any:
    try:
        client = import_module("distributed").Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError("A cluster needs Dask. In matchgap's folder, run: pip install '.[cluster]'") from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    if not client.nthreads():
        raise InputError(f"The Dask scheduler at {address} has no workers.")
    return client


def _client() -> Any:
    return _connect(_address) if _address else None


def cluster() -> Executor | None:
    return _client().get_executor(pure=False) if _address else None


def shared(items: list[Job]) -> list[Job]:
    """Stand-ins for data that many jobs need. As tasks, unlike scattered data, they outlive the loss of a worker."""
    return [_client().submit(lambda item=item: item, pure=False) for item in items] if _address else items


def look_ahead() -> int:
    """How many jobs are under way at once: enough to keep all cores busy, and few to wait in memory."""
    return 2 * (sum(_client().nthreads().values()) if _address else cores()) + 1


def result_of(future: Future[Result]) -> Result:
    """A cluster's failures, in the terms of a local pool's."""
    try:
        return future.result()
    except CancelledError:
        raise OSError(f"The cluster at {_address} dropped a job. The same command resumes.") from None
    except Exception as error:
        if type(error).__name__ == "KilledWorker":
            raise BrokenExecutor(f"A job crashed workers of the cluster at {_address}.") from None
        raise


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], pool: Executor | None = None, name: str = ""
) -> Iterator[Result]:
    """Results in order, from `pool` or else a thread per core. With a `name`, long work shows its progress."""
    if not pool and (len(jobs) <= 1 or current_thread().name.startswith(THREADS)):  # the cores are taken already
        yield from map(work, jobs)
        return
    with ExitStack() as stack:
        reach = look_ahead() if pool else 2 * cores() + 1
        if not pool:
            stack.enter_context(_thread_pools().limit(limits=1))
            pool = stack.enter_context(ThreadPoolExecutor(cores(), THREADS))
        bar = stack.enter_context(progress(name, len(jobs), "parts"))
        ahead: deque[Future[Result]] = deque()
        waiting = (pool.submit(work, job) for job in jobs)
        ahead.extend(islice(waiting, reach))
        while ahead:
            result = result_of(ahead.popleft())
            ahead.extend(islice(waiting, 1))
            bar.update()
            yield result


def in_chunks(work: Callable[[slice], Result], size: int, chunk: int = 2**17) -> list[Result]:
    """Over the slices of long arrays. Temporary arrays stay in the cache, which is far quicker than new memory."""
    return list(parallel_map(work, [slice(start, min(start + chunk, size)) for start in range(0, size or 1, chunk)]))
