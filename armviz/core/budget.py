"""The memory budget: how large any one tensor may be."""

from numbers import Real

from armviz.core.cache import CACHE
from armviz.core.errors import TooLargeError, UsageError
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.text import byte_size

_budget = CACHE.capacity


def room_for(shape: Shape, itemsize: int) -> int:
    """Bytes. A size of 0 counts as 1: workloads allocate along the other axes all the same."""
    for size in shape or ():
        itemsize *= size or 1
    return itemsize


def require_room(shape: Shape, itemsize: int, what: str) -> None:
    """Refuse a tensor that is larger than the budget, before anything allocates it."""
    needed = room_for(shape, itemsize)
    if needed > _budget:
        raise TooLargeError(
            f"{what}: {format_shape(shape)} would take {byte_size(needed)}, "
            f"more than the memory budget of {byte_size(_budget)}. "
            "av.set_memory_budget(bytes) raises it."
        )


def memory_budget() -> int:
    """The bytes of the largest tensor that may be computed or read."""
    return _budget


def set_memory_budget(nbytes: float, *, cache: float | None = None) -> int:
    """Set the bytes of the largest tensor that is computed, and return the previous budget.

    `cache` is how many bytes of computed values are kept, by default as many. Both start at 2 GB.
    """
    global _budget
    budget, capacity = (_checked_bytes(n) for n in (nbytes, nbytes if cache is None else cache))
    previous, _budget, CACHE.capacity = _budget, budget, capacity
    CACHE.trim()
    return previous


def _checked_bytes(nbytes: float) -> int:
    if isinstance(nbytes, bool) or not isinstance(nbytes, Real) or not 1 <= nbytes < 2**63:
        raise UsageError(f"The memory budget is a positive number of bytes, not {nbytes!r}.")
    return int(nbytes)
