"""Keeping Python's cycle collector away from work that makes many objects and no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 50_000


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _MANY:
                # This moves them to the oldest generation, sparing three walks over them all.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
