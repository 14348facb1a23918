"""One output element, with the input elements that it reads."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from armviz.analysis.tracing.coding import StoredElement
from armviz.analysis.tracing.layers import TracedLayer, blaming
from armviz.analysis.tracing.masks import reshaped, subscripted
from armviz.analysis.tracing.separable import Separable
from armviz.core.inference.workload import encoding_read
from armviz.core.layer.node import Handle
from armviz.core.reading import Element, Formula, Index, Patch

MOST_READS = 256
MOST_STEPS = 4
"""How many elements of one input get a step each."""


@dataclass(frozen=True, slots=True)
class Read:
    """An input element that is read. An index outside the tensor stands for a window's padding."""

    slot: str
    index: Index
    weight: float | None = None


class Account(NamedTuple):
    """How an element comes about. The text follows its name and an equals sign."""

    text: str
    steps: list[str]
    reads: list[Read]


class TracedElement(StoredElement):
    def __init__(self, traced: TracedLayer, handle: Handle, index: Index) -> None:
        self.traced, self.site, self.layer = traced, traced.site, traced.layer
        info, self.stored = traced.run.tensor(handle)
        super().__init__(subscripted("out", index), info, self.stored, index)
        self.index = index
        self.position = reshaped(index, self.stored.shape, traced.output_shape(handle.index))
        self.at, self.links = Element(handle.index, self.position), traced.links(handle.index)
        self.exact = all(link.exact for link in self.links.values())
        self.rules = {
            slot: link
            for slot, link in self.links.items()
            if isinstance(link, Separable) and link.exact and slot in self.site.operands
        }
        """The links that can list their elements."""

    def arithmetic(self, *patches: Patch | None) -> Formula | None:
        with blaming(self.site, "arithmetic"):
            given = self.layer.arithmetic(self.site, self.at, *patches)
            formula = Formula(given) if isinstance(given, str) else given
            if formula is not None and not isinstance(getattr(formula, "text", None), str):
                raise TypeError(f"it must give text, a Formula or None, not {given!r:.40}")
        return formula

    def read(self, slot: str, index: Index) -> StoredElement:
        """An input's element, in the encoding that the layer reads it with."""
        operand = self.site.input(slot)
        info = encoding_read(self.site, operand)
        return StoredElement(label(slot, index), info, self.traced.stored(operand), index)

    def count(self, slot: str) -> int:
        return math.prod(map(len, self.rules[slot].positions_inside(self.position)))

    def indices(self, slot: str) -> Iterator[Index]:
        """The elements read in one input, without the padding."""
        rule = self.rules[slot]
        for index in product(*(each.tolist() for each in rule.positions_inside(self.position))):
            yield reshaped(index, rule.view, rule.source)

    def reads(self, weights: Mapping[str, Any]) -> list[Read]:
        """Up to `MOST_READS`. Each input gets half of what remains, and the last gets all."""
        reads: list[Read] = []
        for count, slot in enumerate(self.rules, 1):
            room = MOST_READS - len(reads)
            share = room if count == len(self.rules) else room // 2
            reads += self._reads(slot, weights.get(slot), share) if share else []
        return reads

    def _reads(self, slot: str, weights: Any, most: int) -> list[Read]:
        rule = self.rules[slot]
        positions = rule.positions(self.position)
        shape = [*map(len, positions)]
        corner = tuple(map(slice, _trimmed(shape, most)))
        factors = np.ravel(np.broadcast_to(weights, shape)[corner]).tolist()
        indices = product(
            *(each[part].tolist() for each, part in zip(positions, corner, strict=True))
        )
        return [
            Read(slot, reshaped(index, rule.view, rule.source), None if w is None else float(w))
            for index, w in zip(indices, factors, strict=True)
        ]


def label(slot: str, index: Index) -> str:
    """`in[0,1]`, `weights[3]`."""
    return subscripted("in" if slot == "input" else slot, index)


def _trimmed(shape: list[int], most: int) -> list[int]:
    """Cut the longest axes first, so that a window keeps all its taps and loses only channels."""
    shape = [min(size, most) for size in shape]
    while math.prod(shape) > most:
        shape[shape.index(max(shape))] -= 1
    return shape
