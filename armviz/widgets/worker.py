"""Slow work runs beside the explorer, so that it never holds up an edit."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeAlias

from armviz.core.execution import Progress

Job: TypeAlias = Callable[[Progress], Callable[[], None]]
"""Does the slow part, calling `Progress` as it goes, and returns the step that shows the result."""

_HEAD_START = 0.03
"""The edit's own message gets the processor first, and a drag does not start a job a frame."""


_URGENCY = ("refresh", "cause", "values", "numbers", "fixes", "overlay")


class _SupersededError(Exception):
    pass


class Worker:
    """Runs one job at a time. A newer job of the same name stops and replaces the older."""

    def __init__(
        self, busy: AbstractContextManager[object], guarded: Callable[[Callable[[], None]], None]
    ) -> None:
        """`busy` is the explorer's lock. `guarded` runs a step under it, showing what it raises."""
        self._busy, self._guarded = busy, guarded
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._not_before = 0.0
        self._idle = threading.Event()
        self._idle.set()

    def submit(self, name: str, job: Job) -> None:
        with self._lock:
            self._jobs[name] = job
            self._not_before = time.monotonic() + _HEAD_START
            if self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._work, name="armviz", daemon=True).start()

    def cancel(self, *names: str) -> None:
        """Stop these jobs, or all."""
        with self._lock:
            for name in names or list(self._jobs):
                self._jobs.pop(name, None)

    def wait(self, timeout: float | None = None) -> bool:
        return self._idle.wait(timeout)

    def _work(self) -> None:
        while True:
            while (delay := self._not_before - time.monotonic()) > 0:
                time.sleep(delay)
            with self._lock:
                if not self._jobs:
                    self._idle.set()
                    return
                name = min(self._jobs, key=_URGENCY.index)
                job = self._jobs[name]
            self._run(name, job)

    def _run(self, name: str, job: Job) -> None:
        def check(done: int, total: int) -> None:
            time.sleep(0)  # Lets the kernel's threads in now, not after Python's 5 ms turn.
            with self._busy:  # Stand still while an edit is handled, rather than compete with it.
                if self._jobs.get(name) is not job:
                    raise _SupersededError

        def finish() -> None:
            with self._lock:
                if self._jobs.get(name) is not job:
                    return
                del self._jobs[name]
            if failure is not None:
                raise failure
            show()

        failure = None
        try:
            show = job(check)
        except _SupersededError:
            return
        except Exception as error:
            failure = error
        self._guarded(finish)
