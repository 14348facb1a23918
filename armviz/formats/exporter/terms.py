"""Tensors with arithmetic that adds layers to a graph, or operators to a file."""

import math
from collections.abc import Sequence
from typing import Any, Self

from armviz import layers as L
from armviz.core.layer.base import Layer


class Term:
    """A target gives the first six members. An operand may also be numbers."""

    @property
    def rank(self) -> int:
        raise NotImplementedError

    def like(self, operand: Any) -> Self:
        """A tensor as it is, or else a constant of this one's type with these real values."""
        raise NotImplementedError

    def map(self, layer: Layer) -> Self:
        """The result of a layer that works on each element."""
        raise NotImplementedError

    def binary(self, operation: str, other: Any) -> Self:
        raise NotImplementedError

    def reshape(self, shape: Sequence[int]) -> Self:
        """One size may be -1."""
        raise NotImplementedError

    def reduce(self, operation: str, axes: Sequence[int]) -> Self:
        """The axes stay, with size 1."""
        raise NotImplementedError

    def unary(self, operation: str) -> Self:
        return self.map(L.ElementwiseUnary(operation=operation))

    def activation(self, function: str, *arguments: float) -> Self:
        fields = dict(zip("ab", arguments, strict=False))
        return self.map(L.Activation(function=function, **fields))

    def linear(self, factor: float, shift: float) -> Self:
        scaled = self if factor == 1 else self.binary("Mul", factor)
        return scaled.binary("Add", shift) if shift else scaled

    def clip(self, low: float, high: float) -> Self:
        above = self if low == -math.inf else self.binary("Maximum", low)
        return above if high == math.inf else above.binary("Minimum", high)

    def __add__(self, other: Any) -> Self:
        return self.linear(1, other) if _is_number(other) else self.binary("Add", other)

    def __sub__(self, other: Any) -> Self:
        return self.linear(1, -other) if _is_number(other) else self.binary("Sub", other)

    def __rsub__(self, other: float) -> Self:
        return self.linear(-1, other)

    def __mul__(self, other: Any) -> Self:
        return self.linear(other, 0) if _is_number(other) else self.binary("Mul", other)

    def __truediv__(self, other: Any) -> Self:
        return self.binary("Div", other)

    def __abs__(self) -> Self:
        return self.unary("Abs")


def _is_number(operand: object) -> bool:
    return isinstance(operand, int | float)
