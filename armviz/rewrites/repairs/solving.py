"""Shape rules run backwards: which term would have to change, and to what, to give a size."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from armviz.analysis.causes.derivations import (
    Aspect,
    Property,
    crossing,
    formula_of,
    operand_in,
    properties_of,
    site_of,
    within,
)
from armviz.analysis.causes.lineage import origin_of, reach_in
from armviz.core.ir.network import Network
from armviz.core.tensors.sizes import AxisTerm, Overridable, Size

_UNBOUNDED = 2**62


class Span(NamedTuple):
    """Whole numbers from `low` to `high`, both included."""

    low: int
    high: int

    def nearest(self, value: int) -> int:
        return min(max(value, self.low), self.high)


class Lever(NamedTuple):
    """A number in the formula for `prop` that would give the wanted size if it were `value`."""

    prop: Property
    term: Size
    value: int
    is_idle: bool
    """Whether the formula passes an input's size on unchanged at present."""

    @property
    def shift(self) -> int:
        return self.value - (self.term.value or 0)


def levers(network: Network, prop: Property, size: Size, wanted: int) -> Iterator[Lever]:
    """Each number behind `size` that could make it `wanted` by itself, nearest first."""
    waiting, seen = deque([(prop, size, Span(wanted, wanted))]), {prop}
    while waiting:
        prop, size, span = waiting.popleft()
        is_idle = any(isinstance(t, AxisTerm) and t.value == size.value for t in size.terms())
        if isinstance(size, Overridable):
            for term, fitting in _solve(size.override, span):
                yield Lever(prop, term, fitting.nearest(term.value or 0), is_idle)
        for term, fitting in _solve(size, span):
            assert term.value is not None
            if not isinstance(term, AxisTerm):
                yield Lever(prop, term, fitting.nearest(term.value), is_idle)
            elif operand := operand_in(site_of(network, prop), term.slot):
                sources = within(prop.prefix, properties_of(operand, Aspect.SIZE, term.axis))
                if len(seen) > reach_in(network):
                    sources = [origin_of(network, source) for source in sources]
                for source in set(sources) - seen:
                    seen.add(source)
                    if behind := formula_behind(network, source):
                        waiting.append((*behind, fitting))


def formula_behind(network: Network, prop: Property) -> tuple[Property, Size] | None:
    """A size's arithmetic, which for an argument or a result is on the boundary's other side."""
    while (step := crossing(network, site_of(network, prop), prop)) and step.carried:
        prop = step.carried
    size = formula_of(site_of(network, prop), prop)
    return None if size is None else (prop, size)


def _solve(size: Size, span: Span) -> Iterator[tuple[Size, Span]]:
    """Each leaf of a formula, with the values for it that would bring the result into `span`."""
    if size.value is None or span.low > span.high or span.nearest(size.value) == size.value:
        return
    if not size.operands:
        yield size, span
    elif len(size.operands) == 2:
        left, right = size.operands
        if left.value is not None and right.value is not None:
            spans = _operand_spans(size.operation, left.value, right.value, *span)
            for operand, fitting in zip(size.operands, spans, strict=False):
                yield from _solve(operand, fitting)


def _operand_spans(operation: str, left: int, right: int, low: int, high: int) -> list[Span]:
    """What the left operand alone would have to be, and then what the right one would."""
    match operation:
        case "+":
            return [Span(low - right, high - right), Span(low - left, high - left)]
        case "−":
            return [Span(low + right, high + right), Span(left - high, left - low)]
        case "×" if left > 0 and right > 0:
            return [Span(-(-low // other), high // other) for other in (right, left)]
        case "floor" if right > 0 and high >= 0:
            divisors = Span(left // (high + 1) + 1, left // low if low > 0 else _UNBOUNDED)
            return [Span(low * right, (high + 1) * right - 1), divisors]
        case "ceil" if right > 0 and high > 0:
            divisors = Span(-(-left // high), (left - 1) // (low - 1) if low > 1 else _UNBOUNDED)
            return [Span((low - 1) * right + 1, high * right), divisors]
        case "min" | "max":
            return [Span(low, high)] * 2
    return []
