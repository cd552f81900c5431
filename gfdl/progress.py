"""Progress reporting and cancellation for long computations."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

# Called with (stage, done, total). It cancels the computation by raising an exception.
type ProgressCallback = Callable[[str, int, int], None]

CPU_COUNT = os.process_cpu_count() or 1
_BUFFERED_TASKS_PER_THREAD = 4


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Discard the report that `done` of the `total` steps of `stage` are complete."""


def track_progress[T](
    items: Iterable[T], stage: str, total: int, progress: ProgressCallback
) -> Iterator[T]:
    """Yield `items`, and call `progress(stage, done, total)` after the caller consumes each."""
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


def map_in_threads[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    stage: str = "",
    progress: ProgressCallback = ignore_progress,
    threads: int = CPU_COUNT,
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order, from a pool of `threads` threads.

    Each result is reported to `progress` under `stage`. The number of pending tasks is bounded,
    so memory use is constant, and an exception cancels the tasks that have not started.
    """
    executor = ThreadPoolExecutor(threads)

    def iterate_results() -> Iterator[R]:
        # A generator submits nothing until the first progress report, which may cancel.
        yield from executor.map(function, items, buffersize=_BUFFERED_TASKS_PER_THREAD * threads)

    try:
        yield from track_progress(iterate_results(), stage, len(items), progress)
    finally:
        executor.shutdown(cancel_futures=True)
