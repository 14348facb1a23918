"""Members that come again and again: by their numbered names, or by what they hold."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from string import digits
from typing import NamedTuple

import numpy as np

_LONGEST_PERIOD = 48
_FEWEST_CARDS = 6
"""A shorter repeat is read more quickly than it is opened."""


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.times


def stem_of(name: str) -> str:
    """`layer.` of `layer.11`, and `dense_` of `dense`, which Keras follows with `dense_1`."""
    stem = name.rstrip(digits)
    return f"{name}_" if stem == name else stem


def repeat_name(first: str, last: str, times: int) -> str:
    """`layer.0…5 ×6`."""
    stem = stem_of(last)
    span = f"{first}…{last[len(stem) :]}" if stem == stem_of(first) and first != last else first
    return f"{span} ×{times}"


def are_alike(makeups: Sequence[Hashable]) -> bool:
    """Whether most are the same."""
    _, count = Counter(makeups).most_common(1)[0]
    return 2 * count > len(makeups)


def tandem_repeats(makeups: Sequence[Hashable], cards: Sequence[int]) -> list[Repeat]:
    """Stretches in which a run of members comes at least twice on end."""
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(each, len(numbers)) for each in makeups])
    stretches = []
    for period in range(1, min(len(codes) // 2, _LONGEST_PERIOD) + 1):
        matches = codes[period:] == codes[:-period]
        changes = np.flatnonzero(np.diff(matches, prepend=False, append=False))
        starts, stops = changes[::2], changes[1::2]
        is_long = stops - starts >= period
        stretches += [
            (int(start), int(stop) + period, period)
            for start, stop in zip(starts[is_long], stops[is_long], strict=True)
        ]
    stretches.sort(key=lambda stretch: -_merit(*stretch))
    found, is_free = [], np.ones(len(codes), bool)
    for start, stop, period in stretches:
        free = np.flatnonzero(is_free[start:stop])
        if len(free) >= 2 * period and free[-1] - free[0] < len(free):
            repeat = Repeat(start + int(free[0]), period, len(free) // period)
            if sum(cards[repeat.start : repeat.stop]) >= _FEWEST_CARDS:
                is_free[repeat.start : repeat.stop] = False
                found.append(repeat)
    return sorted(found)


def _merit(start: int, stop: int, period: int) -> float:
    """Many short rounds beat two long ones that happen to match."""
    return ((stop - start) // period - 1) * math.sqrt(period)
