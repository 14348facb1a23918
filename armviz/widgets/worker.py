"""Slow work runs beside the explorer, so that it never holds up an edit."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from armviz.core.execution.run import Progress
from armviz.widgets.kernel_loop import Callback, KernelLoop

Job: TypeAlias = Callable[[Progress], Callback]
"""Computes from a snapshot, calling `Progress` as it goes, and returns the step that shows the
result. Only that step may touch the session."""

_HEAD_START = 0.03
"""The edit's own message gets the processor first, and a drag does not start a job a frame."""
_REPORT_INTERVAL, _PAUSE = 0.2, 0.002
_URGENCY = ("cause", "values", "numbers", "fixes", "rounds", "comparison", "overlay", "trial")


class _SupersededError(Exception):
    pass


class Worker:
    """Runs one job at a time. A newer job of the same name stops and replaces the older.

    Jobs are submitted, started and finished on the kernel's loop. Their thread only computes.
    """

    def __init__(self, loop: KernelLoop) -> None:
        self._loop = loop
        self._jobs: dict[str, tuple[Job, Progress | None]] = {}
        self._thread: threading.Thread | None = None
        self._not_before = 0.0

    def submit(self, name: str, job: Job, show_progress: Progress | None = None) -> None:
        self._jobs[name] = job, show_progress
        self._not_before = time.monotonic() + _HEAD_START
        self._start_next()

    def cancel(self, *names: str) -> None:
        """Stop these jobs, or all."""
        for name in names or list(self._jobs):
            self._jobs.pop(name, None)

    def wait(self, timeout: float | None = None) -> bool:
        """Until every result is shown. A cell that waits holds up the loop, so this turns it."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            if self._loop.is_current:
                self._loop.run_posted()
                self._start_next()
            if not self._jobs and self._loop.is_idle:
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(_PAUSE)

    def _start_next(self) -> None:
        if self._jobs and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._work, name="armviz", daemon=True)
            self._thread.start()

    def _work(self) -> None:
        while (delay := self._not_before - time.monotonic()) > 0:
            time.sleep(delay)
        if jobs := self._jobs.copy():
            name = min(jobs, key=_URGENCY.index)
            self._run(name, jobs[name])
        self._loop.post(partial(self._follow, threading.current_thread()))

    def _follow(self, ended: threading.Thread) -> None:
        if self._thread is ended:
            self._thread = None
            self._start_next()

    def _run(self, name: str, entry: tuple[Job, Progress | None]) -> None:
        job, show_progress = entry
        due = time.monotonic() + _REPORT_INTERVAL

        def is_wanted() -> bool:
            return self._jobs.get(name) is entry

        def report(done: int, total: int) -> None:
            if show_progress and is_wanted():
                show_progress(done, total)

        def check(done: int, total: int) -> None:
            nonlocal due
            time.sleep(0)  # Lets the kernel's threads in now, not after Python's 5 ms turn.
            while not self._loop.is_idle and is_wanted():  # Stand still while an edit is handled.
                time.sleep(_PAUSE)
            if not is_wanted():
                raise _SupersededError
            if time.monotonic() > due:
                due = time.monotonic() + _REPORT_INTERVAL
                self._loop.post(partial(report, done, total), series=self)

        def finish(show: Callback) -> None:
            if is_wanted():
                del self._jobs[name]
                show()

        try:
            show = job(check)
        except Exception as error:
            show = partial(_raise, error)
        self._loop.post(partial(finish, show))


def _raise(error: Exception) -> None:
    raise error
