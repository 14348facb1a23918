"""Caps on this process's memory and processor time."""

import os
import resource
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MEMORY_CAP = 4 * 10**9


class Hang(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


@dataclass
class Spent:
    seconds: float = 0.0


def cap_memory() -> None:
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


@contextmanager
def time_cap(seconds: float) -> Iterator[Spent]:
    """Raises `Hang` in a block that takes longer."""

    def interrupt(*_: object) -> None:
        raise Hang(f"over {seconds} s")

    spent, start = Spent(), time.process_time()
    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield spent
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        spent.seconds = time.process_time() - start
