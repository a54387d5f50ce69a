"""Compute the lessons' tables in this process while their kernels run.

Each kernel would otherwise repeat the scans of all pairs. A lesson needs the tables only in its closing section, so it
starts at once, and waits there for the lock of its chapter.
"""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Self

from filelock import BaseFileLock
from threadpoolctl import threadpool_limits

from matchgap._plumbing.errors import NotebookFailed
from matchgap.audit.results import Audit

# The libraries' own threads spin while they wait, which would take the cores from the other process.
SHARING_CORES = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}


class TablesAhead:
    def __init__(self, results: Audit, lessons: list[str]) -> None:
        self.results, self.lessons = results, lessons
        self._jobs: dict[str, Future[None]] = {}
        self._to_undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        with self._to_undo:
            if error is None:
                wait(self._jobs.values())

    @contextmanager
    def needed_by(self, lesson: str) -> Iterator[None]:
        """No work starts until a lesson has to run."""
        if self.lessons and not self._jobs:
            self._start()
        try:
            yield
        except NotebookFailed:
            if lesson in self._jobs and self._jobs[lesson].done():
                self._jobs[lesson].result()  # if the tables failed, their error names the cause more plainly
            raise

    def _start(self) -> None:
        os.environ.update(SHARING_CORES)  # the kernels inherit it
        self._to_undo.enter_context(threadpool_limits(1, "blas"))
        thread = ThreadPoolExecutor(1)
        self._to_undo.callback(thread.shutdown, wait=False, cancel_futures=True)
        # The thread that will release the locks must also take them, and before any kernel starts.
        locks = {name: thread.submit(self._locked, name).result() for name in self.lessons}
        self._jobs = {name: thread.submit(self._compute, name, lock) for name, lock in locks.items()}

    def _locked(self, chapter: str) -> BaseFileLock:
        return self._to_undo.enter_context(self.results.chapter_lock(chapter))

    def _compute(self, chapter: str, lock: BaseFileLock) -> None:
        try:
            self.results.compute_chapter(chapter)
        finally:
            lock.release()
