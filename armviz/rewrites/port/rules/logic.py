"""Comparisons and choices. No layer of Arm NN turns a Boolean into a number, so a truth value is
a Float32 of 0 or 1 from the start. Infinities and NaNs are treated as the original treats them."""

from collections.abc import Callable

import numpy as np

from armviz import layers as L
from armviz.core.ir.constants import holder_of
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.values import BOOLEAN, FLOAT32, MAX_RANK, SIGNED32, Value, concat, stack


def is_nan(x: Value) -> Value:
    """In ArgMin, -1 beats any absolute value, but loses to a NaN that comes first."""
    return 1 - _second_wins("Min", abs(x), x.like(-1))


def greater(x: Value, y: Value) -> Value:
    if x.is_integer:
        return is_nonzero(x.binary("Maximum", y) - y)
    return _of_numbers(_second_wins("Max", y, x), x)


def is_nonzero(x: Value) -> Value:
    if x.is_integer:
        return abs(x.cast(FLOAT32)).clip(0, 1)
    return _second_wins("Max", x.like(0), abs(x)).binary("Maximum", is_nan(x))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """By a Gather, since a product with 0 would not remove an infinity."""
    otherwise = if_false.integers(if_false.positions())
    chosen = if_true.integers(if_true.positions() + if_false.size)
    picks = otherwise + condition.cast(SIGNED32) * (chosen - otherwise)
    return concat([if_false.flat(), if_true.flat()], 0).take(picks)


def _second_wins(function: str, first: Value, second: Value) -> Value:
    shape = np.broadcast_shapes(first.shape, second.shape)
    pairs = stack([x.broadcast(shape).flat() for x in (first, second)], 0)
    winner = pairs.through(L.ArgMinMax(axis=0, function=function), to=SIGNED32)
    return winner.cast(FLOAT32).reshape(shape)


def _of_numbers(truth: Value, *operands: Value) -> Value:
    """False where an operand is NaN."""
    for x in operands:
        holder = holder_of(x.builder.network, x.source)
        if not x.is_integer and (holder is None or np.isnan(holder.data.array).any()):
            truth = truth * (1 - is_nan(x))
    return truth


def _at_least(x: Value, y: Value) -> Value:
    return 1 - greater(y, x) if x.is_integer else _of_numbers(1 - _second_wins("Max", x, y), x, y)


def _equal(x: Value, y: Value) -> Value:
    if x.is_integer:
        return 1 - is_nonzero(x - y)
    differs = _second_wins("Max", x, y).binary("Maximum", _second_wins("Max", y, x))
    return _of_numbers(1 - differs, x, y)


_TESTS: dict[str, Callable[[Value, Value], Value]] = {
    "Equal": _equal,
    "NotEqual": lambda x, y: 1 - _equal(x, y),
    "Greater": greater,
    "GreaterOrEqual": _at_least,
    "Less": lambda x, y: greater(y, x),
    "LessOrEqual": lambda x, y: _at_least(y, x),
    "LogicalAnd": lambda x, y: x * y,
    "LogicalOr": lambda x, y: x.binary("Maximum", y),
    "LogicalXor": lambda x, y: abs(x - y),
}


def _final_comparison(at: Original, layer: L.Comparison) -> Result:
    """Arm NN's own layer will do for an output, but it rounds integers to float32."""
    if not at.is_output_only or at.x.is_integer or len(at.shape) > MAX_RANK:
        return None
    x, y = (each.widened(len(at.shape)) for each in (at.x, at.real("input1")))
    return x.through(layer, y, to=BOOLEAN)


def _truth_as_number(at: Original, layer: L.Comparison | L.LogicalBinary | L.MathBinary) -> Result:
    test = _TESTS.get(layer.operation)
    return test(at.x, at.real("input1")) if test else None


def _negation(at: Original, layer: L.ElementwiseUnary) -> Result:
    return 1 - at.x if layer.operation == "LogicalNot" else None


def _select_by_gather(at: Original, layer: L.Select) -> Result:
    condition = at.x
    choices = [at.input(slot).converted(at.type()) for slot in ("if_true", "if_false")]
    if layer.by_row and condition.rank == 1:
        condition = condition.reshape([condition.size, *[1] * (len(at.shape) - 1)])
    return select(condition, *choices)


RULES = [
    Rule(L.Comparison, _final_comparison),
    Rule((L.Comparison, L.LogicalBinary, L.MathBinary), _truth_as_number),
    Rule(L.ElementwiseUnary, _negation),
    Rule(L.Select, _select_by_gather),
]
