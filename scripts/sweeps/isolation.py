"""Calls in a child process, for code that may abort or never return."""

import faulthandler
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from scripts.caps import cap_memory

CPU_SECONDS = 20
WALL_SECONDS = 300
"""For a call that waits without using the processor."""


class DiedError(Exception):
    """The child crashed or hung."""


class RaisedError(Exception):
    """The function raised. The text is its traceback."""


class Isolated:
    """A function that runs in one forked child, which is replaced if it dies."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._child: BaseProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def __call__(self, *arguments: Any) -> Any:
        if self._child is None:
            self._start()
        self._pipe.send(arguments)
        try:
            if not self._pipe.poll(WALL_SECONDS):
                self._stop()
                raise DiedError("it hung")
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self._stop()
            hung = code == -signal.SIGPROF
            raise DiedError("it hung" if hung else f"it crashed with exit code {code}") from None
        if isinstance(result, RaisedError):
            raise result
        return result

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=self._serve, args=(theirs,), daemon=True)
        self._child.start()
        theirs.close()

    def _stop(self) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        child.kill()
        child.join()
        self._pipe.close()
        return child.exitcode

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()
        cap_memory()
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Runtimes log each refusal.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # The timer then ends native code too.
        while True:
            arguments = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                pipe.send(self._function(*arguments))
            except Exception:
                pipe.send(RaisedError(traceback.format_exc()))
