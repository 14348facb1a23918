"""The cache of computed values, which the whole process shares."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import wraps
from operator import is_
from typing import Any, TypeVar, cast

from armviz.core.tensors.dtypes import Array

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


CACHE = Cache(2 * 10**9)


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
