"""Background jobs, which outlive a click or a change of page, and the queues that they wait in."""

import logging
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread
from typing import Any

from gfdl.errors import UserError

_MIN_SECONDS_FOR_ESTIMATE = 1.5

type JobFunction = Callable[[Job], Any]


class _CancelledError(Exception):
    """Unwinds a cancelled job from its next progress report."""


class JobQueue:
    """A FIFO queue in which only the first job runs. On Linux it runs at the given `niceness`."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._jobs: deque[Job] = deque()
        self._changed = Condition()

    def enqueue(self, job: Job) -> None:
        """Append `job`. It stays in the queue until `remove` is called."""
        with self._changed:
            self._jobs.append(job)

    def remove(self, job: Job) -> None:
        """Remove `job`, and wake the jobs behind it."""
        with self._changed:
            self._jobs.remove(job)
            self._changed.notify_all()

    def notify(self) -> None:
        """Wake the waiting jobs, so that a cancelled one can end."""
        with self._changed:
            self._changed.notify_all()

    def wait_for_turn(self, job: Job) -> None:
        """Block the thread of `job` until it is first. Raises if it is cancelled meanwhile."""
        with self._changed:
            while ahead_count := self._jobs.index(job):
                job.report(f"Waiting for its turn, with {ahead_count} ahead", 0, 1)
                self._changed.wait()
        if self._niceness and sys.platform == "linux":  # Only there is niceness per thread.
            os.nice(self._niceness)


TRAINING_QUEUE = JobQueue(niceness=10)


class Job(Thread):
    """Runs `function(job)` once started, after the jobs ahead of it in `queue`, if it has one.

    The function passes `job.report` on as its ProgressCallback. Its outcome is in `result` or
    `error`, and a training appends each iteration's value to `objective`.
    """

    def __init__(self, function: JobFunction, queue: JobQueue | None = None) -> None:
        super().__init__(daemon=True)
        self.stage, self.done, self.total = "Starting", 0, 1
        self.objective: list[float] = []
        self.result: Any = None
        self.error: Exception | None = None
        self.is_cancelled = False
        self._function: JobFunction | None = function
        self._queue = queue
        self._stage_start_time = time.monotonic()

    def start(self) -> None:
        """Join the queue, and start the thread."""
        if self._queue:
            self._queue.enqueue(self)
        super().start()

    def run(self) -> None:
        """Run the function in this job's turn, and record its outcome."""
        assert self._function
        try:
            if self._queue:
                self._queue.wait_for_turn(self)
            self.result = self._function(self)
            self.is_cancelled = False  # The request came after the last report.
        except _CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, UserError):
                logging.getLogger("gfdl").exception("The job failed.")
            self.error = error
        finally:
            if self._queue:
                self._queue.remove(self)
            self._function = None  # Its closure may hold a whole upload.

    def cancel(self) -> None:
        """Make the job end at its next progress report, or at once if it is waiting."""
        self.is_cancelled = True
        if self._queue:
            self._queue.notify()

    def report(self, stage: str, done: int, total: int) -> None:
        """Record that `done` of `total` items of `stage` are complete. Raises if cancelled."""
        if self.is_cancelled:
            raise _CancelledError
        if stage != self.stage:
            self._stage_start_time = time.monotonic()
        self.stage, self.done, self.total = stage, done, total

    def estimate_remaining_seconds(self) -> float | None:
        """Return the time left in this stage, or None until it has run long enough to tell."""
        elapsed_seconds = time.monotonic() - self._stage_start_time
        if not self.done or elapsed_seconds <= _MIN_SECONDS_FOR_ESTIMATE:
            return None
        return elapsed_seconds * (self.total - self.done) / self.done


class Worker:
    """Runs at most one job at a time, in `queue` if there is one, and keeps the last as `job`."""

    def __init__(self, queue: JobQueue | None = None) -> None:
        self.job: Job | None = None
        self._queue = queue

    @property
    def is_busy(self) -> bool:
        return self.job is not None and self.job.is_alive()

    def start(self, function: JobFunction) -> Job:
        """Start a job that runs `function`. Raises UserError if the last one is still running."""
        if self.is_busy:
            raise UserError("Other work is still running. Wait for it, or cancel it.")
        job = Job(function, self._queue)
        job.start()
        self.job = job
        return job

    def clear(self) -> None:
        """Drop the last job, with its result."""
        self.job = None
