"""Keeping Python's cycle collector away from work that makes many objects and no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    if not gc.isenabled():  # Whoever turned it off, another thread perhaps, turns it on again.
        yield
        return
    try:
        gc.disable()
        yield
        gc.enable()  # An interrupt may cut the `finally` short.
    finally:
        gc.enable()
