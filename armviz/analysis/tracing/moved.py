"""Tracing a layer that only moves data, by running its own workload on positions."""

import math
from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from armviz.analysis.tracing.masks import unravelled
from armviz.core.inference.site import Site
from armviz.core.inference.workload import results_of
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array

FILLED = -1
"""The origin of an element that comes from no input."""


def first_numbers(site: Site) -> dict[str, int]:
    """The elements of all data inputs are numbered in one row. By slot, where each begins."""
    sizes = (math.prod(x.known_shape) for x in site.data_inputs)
    return dict(zip((x.slot for x in site.data_inputs), accumulate(sizes, initial=0), strict=False))


@np.errstate(all="ignore")  # A pad value need not fit the numbers' type.
def origins(site: Site, pickers: Mapping[str, Array]) -> tuple[Array, ...]:
    """For each output, the number of the element that each one copies, or `FILLED`.

    `pickers` are the values of the other inputs, such as indices.
    """
    numbers = {}
    for slot, first in first_numbers(site).items():
        shape = site.input(slot).known_shape
        numbers[slot] = np.arange(first, first + math.prod(shape), dtype=np.uint32).reshape(shape)
    # A pad value can look like any number, but only it stays the same when all numbers change.
    moved = _outputs(site, {**pickers, **numbers})
    again = _outputs(site, {**pickers, **{slot: np.asarray(~n) for slot, n in numbers.items()}})
    return tuple(np.where(a == b, np.intp(FILLED), a) for a, b in zip(moved, again, strict=True))


def _outputs(site: Site, inputs: Mapping[str, Array]) -> list[Array]:
    results = results_of(site, map(inputs.get, site.operands))
    return [each.reshape(site.known_output_shape(n)) for n, each in enumerate(results)]


class Moved:
    """The link between a data input and an output that holds copies of its elements."""

    exact = True

    def __init__(self, origins: Array, first: int, source: Index) -> None:
        self.origins, self.source = origins, source
        self.first, self.end = first, first + math.prod(source)

    def holds(self, numbers: Array) -> Array:
        return (numbers >= self.first) & (numbers < self.end)

    def origin(self, index: Index) -> Index | None:
        """The element that an output element copies, if it is one of this input's."""
        number = self.origins[index]
        return unravelled(number - self.first, self.source) if self.holds(number) else None

    def read_by(self, index: Index) -> Array:
        return self._marked(np.ravel(self.origins[index]))

    def reached_by(self, index: Index) -> Array:
        flat = np.ravel_multi_index(index, self.source) if index else 0
        return np.asarray(self.origins == self.first + flat)

    def backward(self, mask: Array) -> Array:
        return self._marked(self.origins[mask])

    def _marked(self, numbers: Array) -> Array:
        mask = np.zeros(self.end - self.first, bool)
        mask[numbers[self.holds(numbers)] - self.first] = True
        return mask.reshape(self.source)
