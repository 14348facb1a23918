"""The cache of computed values, and the memory budget for any one tensor."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache, wraps
from operator import is_
from typing import Any, TypeVar, cast

import numpy as np

from armviz.core.errors import TooLargeError, UsageError
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.text import byte_size

DEFAULT_BUDGET = 2 * 10**9
_SLACK = 8
"""Eviction goes an eighth below the capacity, so that it is not needed again at once."""
_BATCH = 1024

Function = TypeVar("Function", bound=Callable[..., Any])


class CacheEntry:
    """Where one computation's results go. Graphs that share the computation share the entry."""

    __slots__ = (
        "__weakref__",
        "decoded",
        "from_samples",
        "is_constant",
        "memo",
        "nbytes",
        "values",
    )

    def __init__(self, is_constant: bool, values: tuple[Array, ...] | None = None) -> None:
        self.values = values
        self.decoded: dict[bool, Array] = {}
        """Quantized or 16-bit weights in float32, by whether they are steps or real values."""
        self.is_constant = is_constant
        self.from_samples = False
        """Whether the values rest on data made up for an input that has none."""
        self.nbytes = 0
        """What the cache has been charged for."""
        self.memo: dict[object, Any] = {}

    def empty(self) -> None:
        self.values, self.decoded, self.nbytes = None, {}, 0


class Cache:
    """Empties the entries filled longest ago when it is over capacity. It keeps no entry alive.

    Most entries are garbage soon after a run fills them. So `charge` only records a weak reference,
    and the live entries are added up when the cache may be full or the references double.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._entries: deque[weakref.ref[CacheEntry]] = deque()
        self._most_held, self._count_at = 0, _BATCH
        self._lock = threading.Lock()

    @property
    def held(self) -> int:
        self.trim()
        return self._most_held

    def charge(self, entry: CacheEntry, nbytes: int) -> None:
        if nbytes and not entry.nbytes:
            self._entries.append(weakref.ref(entry))
        entry.nbytes += nbytes
        self._most_held += nbytes
        if self._most_held > self.capacity or len(self._entries) > self._count_at:
            self.trim()

    def trim(self) -> None:
        with self._lock:
            noted = [self._entries.popleft()() for _ in range(len(self._entries))]
            living = deque(filter(None, noted))
            held = sum(entry.nbytes for entry in living)
            goal = held if held <= self.capacity else self.capacity - self.capacity // _SLACK
            while living and held > goal:
                held -= (entry := living.popleft()).nbytes
                entry.empty()
            self._entries.extendleft(map(weakref.ref, reversed(living)))
            self._most_held, self._count_at = held, 2 * len(living) + _BATCH


CACHE = Cache(DEFAULT_BUDGET)
_budget = DEFAULT_BUDGET


def cached_on_site(work_out: Function) -> Function:
    """Cache the result of a function of a site, or of a layer's method that takes only its site.

    Sites never change and runs share them. The result is kept on the site, and should not refer
    back to it. A `CacheEntry` can hold such results too.
    """

    @wraps(work_out)
    def remembered(*arguments: Any) -> Any:
        memo = arguments[-1].memo
        if work_out in memo:
            return memo[work_out]
        return memo.setdefault(work_out, work_out(*arguments))

    return cast(Function, remembered)


@cache
def keep_freed_memory() -> None:
    """Once glibc has freed so large a block, it keeps twice that for reuse. Otherwise each run
    gets new pages from the system, and their faults take up to half its time."""
    np.empty(31 * 2**20, np.uint8)


class Rearranged:
    """Weights in the form that a workload wants, held for as long as they are."""

    def __init__(self, arrange: Callable[..., Array]) -> None:
        self._arrange = arrange
        self._held: tuple[weakref.ref[Array], tuple[object, ...], CacheEntry] | None = None

    def of(self, weights: Array, *others: Array | None) -> Array:
        """`others` are the arrays that the form also depends on, such as a zero point."""
        if self._held:
            source, given, entry = self._held
            is_same = source() is weights and (not others or all(map(is_, given, others)))
            if is_same and (values := entry.values):
                return values[0]
        arranged = self._arrange(weights, *others)
        entry = CacheEntry(is_constant=True, values=(arranged,))
        self._held = weakref.ref(weights, lambda _: entry.empty()), others, entry
        CACHE.charge(entry, arranged.nbytes)
        return arranged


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
    if isinstance(nbytes, bool) or not isinstance(nbytes, int | float) or not 0 < nbytes < 2**63:
        raise UsageError(f"The memory budget is a positive number of bytes, not {nbytes!r}.")
    return int(nbytes)
