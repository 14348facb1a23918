"""The one thread on which an explorer changes its graph, its session and its widgets."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

from IPython.core.getipython import get_ipython

Callback: TypeAlias = Callable[[], None]


class KernelLoop:
    """Runs steps on the thread that runs cells, in the order of their arrival.

    JupyterLab delivers a widget's messages on another thread, even while a cell runs, and the
    worker has a third. Both only post steps here, so the explorer needs no lock. With no kernel,
    posted steps wait for `run_posted`.
    """

    def __init__(self, guarded: Callable[[Callback], None]) -> None:
        kernel = getattr(get_ipython(), "kernel", None)
        self._io_loop = getattr(kernel, "io_loop", None)
        self._thread = threading.main_thread() if self._io_loop else threading.current_thread()
        self._guarded = guarded
        self._posted: deque[tuple[Callback, object]] = deque()
        self._is_running = False

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    @property
    def is_idle(self) -> bool:
        return not (self._is_running or self._posted)

    def call(self, step: Callback, series: object = None) -> None:
        """Run a step now if this is the loop's thread, or else post it."""
        if not self.is_current:
            return self.post(step, series)
        was_running = self._is_running
        try:
            self._is_running = True
            self._guarded(step)
        finally:
            self._is_running = was_running

    def post(self, step: Callback, series: object = None) -> None:
        """Run a step later. Of a run of steps in one `series`, such as a drag, the last will do."""
        self._posted.append((step, series))
        if self._io_loop:
            self._io_loop.add_callback(self.run_posted)

    def after_cell(self, step: Callback) -> None:
        """Run a step once the cell has ended and sent its output. With no kernel, that is now."""
        (self.post if self._io_loop else self.call)(step)

    def run_posted(self) -> None:
        while self._posted:
            step, series = self._posted.popleft()
            if series is None or not self._posted or self._posted[0][1] != series:
                self.call(step)
        self._is_running = False  # An interrupt may have cut a step short of its `finally`.
