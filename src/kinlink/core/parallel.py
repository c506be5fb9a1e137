"""Spreads work over threads or a cluster, reports progress, and stops promptly when interrupted."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, Protocol
from weakref import WeakSet

from kinlink.core.errors import InvalidOption

COPIES_A_TASK = 1 << 18  # rows: merely moving fewer is not worth a thread
_POLL_SECONDS = 0.1  # once polars is loaded, Ctrl-C does not end a wait that has no timeout

type Submit = Callable[[Callable[[], Any]], Future[Any]]
type Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its steps are done, and how many it has."""


class Executor(Protocol):
    """A ``dask.distributed.Client``, or an executor of ``concurrent.futures``."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


@dataclass(frozen=True)
class _Run:
    workers: int | None = None
    progress: Progress | None = None
    stopped: threading.Event = field(default_factory=threading.Event)
    maps: WeakSet[Generator[Any]] = field(default_factory=WeakSet)
    """The lazy maps that were begun in it."""


EXITING = threading.Event()
"""Set by a process that is about to end, and so need not wait for its threads."""

_DEFAULT_RUN = _Run()
_run = ContextVar("kinlink_run", default=_DEFAULT_RUN)


@contextmanager
def running(workers: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Set the number of threads and the progress callback for the work in the block.

    What is left as ``None`` comes from the enclosing block; the outermost uses every core. No work that
    was begun in the block goes on after it, so the caller is then free to change the files that it read.
    """
    if workers is not None and (not isinstance(workers, Integral) or workers < 1):
        raise InvalidOption(f"workers is {workers!r}. Give a whole number above 0, or leave it out.")
    if progress is not None and not callable(progress):
        raise InvalidOption(f"progress is {progress!r}. Give a function of stage, done and total.")
    outer = _run.get()
    token = _run.set(run := _Run(workers or outer.workers, progress or outer.progress, outer.stopped))
    try:
        yield
    finally:
        _run.reset(token)
        for unfinished in list(run.maps):  # which a traceback would keep alive
            unfinished.close()


def worker_count() -> int:
    """Return the number of threads that work started here may use."""
    return _run.get().workers or os.process_cpu_count() or 1


def parallel_map[T, R](function: Callable[[T], R], items: Sequence[T], stage: str | None = None) -> list[R]:
    """Return ``function`` of each item, in order. A call from within a worker stays on that thread."""
    workers = min(worker_count(), len(items))
    if workers <= 1:
        return _collect(map(function, items), len(items), stage)
    # Workers help themselves, since waking this thread for each result would take a core from them.
    waiting, n_reported = iter(range(len(items))), 0
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors and (place := next(waiting, None)) is not None:
            checkpoint()
            try:
                results[place] = function(items[place])
            except BaseException as error:
                errors[place] = error

    with _pool(workers, 1) as submit:
        busy = {submit(work) for _ in range(workers)}
        while busy:
            busy = wait(busy, _POLL_SECONDS).not_done
            checkpoint()
            while stage and n_reported < len(results):
                report(stage, n_reported := n_reported + 1, len(items))
            # The first item to fail is the one to blame, whichever thread got there sooner.
            first = min(errors.copy(), default=None)
            if first is not None and all(place in results for place in range(first)):
                raise errors[first]
    return [results[place] for place in range(len(items))]


def lazy_map[R](
    tasks: Iterable[Callable[[], R]], executor: Executor | None = None, *, are_large: bool = False
) -> Iterator[R]:
    """Yield the result of each task, in order. Only a few are begun ahead, which bounds the memory.

    Without an executor, tasks that ``are_large`` run one at a time, each with all the threads.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise InvalidOption(f"executor is {executor!r}. Give a dask.distributed.Client, or leave it out.")
    _run.get().maps.add(results := _in_turn(tasks, executor, are_large))
    return results


def _in_turn[R](tasks: Iterable[Callable[[], R]], executor: Executor | None, are_large: bool) -> Generator[R]:
    begun: deque[Future[R]] = deque()
    with _on_threads(are_large) if executor is None else _on_executor(executor) as (submit, most):
        for task in tasks:
            begun.append(submit(task))
            if len(begun) > most:
                yield _result(begun.popleft())
        while begun:
            yield _result(begun.popleft())


@contextmanager
def _awaiting(submit: Submit) -> Iterator[Submit]:
    """Yield ``submit``. When the block is left, its tasks are cancelled or, if under way, waited for."""
    unfinished: set[Future[Any]] = set()

    def tracked(task: Callable[[], Any]) -> Future[Any]:
        unfinished.difference_update([each for each in unfinished if each.done()])
        unfinished.add(future := submit(task))
        return future

    try:
        yield tracked
    finally:
        for future in [each for each in unfinished if not each.cancel()]:
            while not (future.done() or EXITING.is_set()):
                with suppress(TimeoutError, CancelledError):
                    future.exception(_POLL_SECONDS)


@contextmanager
def _pool(n_threads: int, workers_each: int) -> Iterator[Submit]:
    """Threads that end at their next checkpoint once the block is left."""
    inner = _Run(workers=workers_each)
    pool = ThreadPoolExecutor(n_threads, initializer=_run.set, initargs=(inner,))
    try:
        with _awaiting(pool.submit) as submit:
            try:
                yield submit
            finally:
                inner.stopped.set()
    finally:
        pool.shutdown(wait=not EXITING.is_set())  # a thread that lingers keeps its memory from the next


@contextmanager
def _on_threads(are_large: bool) -> Iterator[tuple[Submit, int]]:
    """Two tasks share the cores, so that one computes while the other reads."""
    n_tasks = 1 if are_large else min(2, worker_count())
    with _pool(n_tasks, (worker_count() + n_tasks - 1) // n_tasks) as submit:
        yield submit, 2 * (n_tasks - 1)


@contextmanager
def _on_executor(executor: Any) -> Iterator[tuple[Submit, int]]:
    slots = worker_count()
    if hasattr(executor, "get_executor"):  # Dask, which would otherwise hash each task to name it
        if executor.status == "closed":
            raise InvalidOption("The Dask client is closed. Give one that is connected.")
        slots, executor = max(slots, sum(executor.nthreads().values())), executor.get_executor(pure=False)
    if (context := getattr(executor, "_mp_context", None)) and context.get_start_method() == "fork":
        # polars hangs in a forked process. As many threads do the same work, since kernels release the GIL.
        slots = executor._max_workers
        tasks = _pool(slots, 1)
    else:
        tasks = _awaiting(partial(executor.submit, _on_one_thread))
    with tasks as submit:
        yield submit, 2 * slots


def _on_one_thread[R](task: Callable[[], R]) -> R:
    with running(workers=1):
        return task()


def checkpoint() -> None:
    """End a worker whose result is no longer wanted. Call it between slices of a long task."""
    if _run.get().stopped.is_set():
        raise CancelledError


def report(stage: str, done: int, total: int) -> None:
    """Tell the progress callback, if there is one."""
    if progress := _run.get().progress:
        progress(stage, done, total)


def slices(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into pieces of at most ``size``; there is always at least one."""
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]


def _result[R](future: Future[R]) -> R:
    while not future.done():
        checkpoint()
        with suppress(TimeoutError):
            future.exception(_POLL_SECONDS)
    return future.result()


def _collect[R](results: Iterable[R], total: int, stage: str | None) -> list[R]:
    collected = []
    for result in results:
        checkpoint()
        collected.append(result)
        if stage:
            report(stage, len(collected), total)
    return collected
