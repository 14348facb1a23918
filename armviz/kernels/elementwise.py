"""What each elementwise operation computes, how it is written, and which types it takes."""

import math
from collections.abc import Callable
from enum import auto
from typing import Any, NamedTuple

import numpy as np

from armviz.core.choice import Choice
from armviz.core.errors import DataError
from armviz.core.tensors.dtypes import ANY, BOOLEAN, INTEGERS, NUMBERS, Array, DataType

# Least-squares fit of atanh(erf(x)) / x as a polynomial in x², weighted by the error in erf.
ERF_SERIES = (
    1.12837928,
    0.102768854,
    -0.000191123924,
    -0.000620574095,
    8.79903394e-05,
    -5.73374931e-06,
    1.45954563e-07,
)
ERF_SATURATES = 4.0


class UnaryOperation(Choice):
    Abs = auto()
    Ceil = auto()
    Exp = auto()
    Log = auto()
    LogicalNot = auto()
    Neg = auto()
    Rsqrt = auto()
    Sin = auto()
    Sqrt = auto()


class UnaryFunction(Choice):
    Acos = auto()
    Acosh = auto()
    Asin = auto()
    Asinh = auto()
    Atan = auto()
    Atanh = auto()
    BitwiseNot = auto()
    Cos = auto()
    Cosh = auto()
    Erf = auto()
    Expm1 = auto()
    IsInf = auto()
    IsNaN = auto()
    IsNegInf = auto()
    IsPosInf = auto()
    Log1p = auto()
    Reciprocal = auto()
    Round = auto()
    Sign = auto()
    Sinh = auto()
    Square = auto()
    Tan = auto()


class BinaryOperation(Choice):
    Add = auto()
    Sub = auto()
    Mul = auto()
    Div = auto()
    FloorDiv = auto()
    Maximum = auto()
    Minimum = auto()
    Power = auto()
    SqDiff = auto()


class BinaryFunction(Choice):
    Atan2 = auto()
    BitwiseAnd = auto()
    BitwiseOr = auto()
    BitwiseXor = auto()
    FloorMod = auto()
    LeftShift = auto()
    LogicalXor = auto()
    RightShift = auto()
    TruncateMod = auto()


class ComparisonOperation(Choice):
    Equal = auto()
    NotEqual = auto()
    Greater = auto()
    GreaterOrEqual = auto()
    Less = auto()
    LessOrEqual = auto()


class LogicalBinaryOperation(Choice):
    LogicalAnd = auto()
    LogicalOr = auto()


class Kernel(NamedTuple):
    """One operation. It never writes to its inputs, and its result is a new array."""

    apply: Callable[..., Any]
    formula: str = ""
    """A template for its arithmetic. Without one, it is written as a call of its name."""
    accepts: frozenset[DataType] = NUMBERS
    is_test: bool = False
    """Whether the result is Boolean, whatever the inputs are."""
    keeps_range: bool = False


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def as_float(x: Array) -> Array:
    """Integers go to float64: left alone, NumPy would compute 8-bit ones in float16."""
    return x.astype(np.float64) if is_integer(x) else x


def divide(a: Array, b: Array) -> Array:
    """Integers divide exactly, and truncate toward zero as in C."""
    return np.asarray((a - np.fmod(a, _divisor(b))) // b if is_integer(a) else a / b)


def _divisor(b: Array) -> Array:
    if is_integer(b) and not b.all():
        raise DataError("an integer cannot be divided by zero, but the divisor holds a 0.")
    return b


def _floor_divide(a: Array, b: Array) -> Any:
    # For floats `//` differs: 1 // 0.1 is 9, where runtimes round the quotient first and give 10.
    return a // _divisor(b) if is_integer(a) else np.floor(a / b)


def _power(base: Array, exponent: Array) -> Any:
    if is_integer(base) and is_integer(exponent):
        # A negative power is a fraction, which truncates to 0, unless the base is 1 or -1.
        whole = np.power(base.astype(np.int64), np.abs(exponent.astype(np.int64)))
        return np.where((exponent < 0) & (np.abs(base) != 1), 0, whole)
    base = as_float(base)
    if exponent.size == 1 and exponent.ndim <= base.ndim and exponent.item() in (2, 3):
        return base * base if exponent.item() == 2 else base * base * base  # as in Gelu; far faster
    return np.power(base, exponent)


def _squared_difference(a: Array, b: Array) -> Array:
    difference = np.asarray(a - b)
    difference *= difference
    return difference


def erf(x: Array) -> Array:
    """Within 2e-7 in float32. Float64, which models seldom use, goes through the C library."""
    if x.dtype == np.float64:
        return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)
    return np.asarray(np.tanh(atanh_of_erf(x)))


def atanh_of_erf(x: Array, scale: float = 1, gain: float = 1) -> Array:
    """`gain·atanh(erf(scale·x))`. Both factors go into the coefficients, and so cost nothing."""
    first, *middle, last = (gain * c * scale ** (2 * n + 1) for n, c in enumerate(ERF_SERIES))
    squares = np.square(x).clip(0, (ERF_SATURATES / scale) ** 2)
    series: Array = squares * last
    for coefficient in reversed(middle):
        series += coefficient
        series *= squares
    series += first
    series *= x
    return series


def _real(function: Callable[[Array], Any], formula: str = "") -> Kernel:
    return Kernel(lambda x: function(as_float(x)), formula)


KERNELS: dict[Choice, Kernel] = {
    UnaryOperation.Abs: Kernel(np.abs, "|{}|"),
    UnaryOperation.Ceil: Kernel(np.ceil, "⌈{}⌉"),
    UnaryOperation.Exp: _real(np.exp),
    UnaryOperation.Log: _real(np.log),
    UnaryOperation.LogicalNot: Kernel(np.logical_not, "not {}", BOOLEAN),
    UnaryOperation.Neg: Kernel(np.negative, "−{}"),
    UnaryOperation.Rsqrt: _real(lambda x: 1 / np.sqrt(x), "1 / √{}"),
    UnaryOperation.Sin: _real(np.sin),
    UnaryOperation.Sqrt: _real(np.sqrt, "√{}"),
    UnaryFunction.Acos: _real(np.arccos),
    UnaryFunction.Acosh: _real(np.arccosh),
    UnaryFunction.Asin: _real(np.arcsin),
    UnaryFunction.Asinh: _real(np.arcsinh),
    UnaryFunction.Atan: _real(np.arctan),
    UnaryFunction.Atanh: _real(np.arctanh),
    UnaryFunction.BitwiseNot: Kernel(np.invert, accepts=INTEGERS),
    UnaryFunction.Cos: _real(np.cos),
    UnaryFunction.Cosh: _real(np.cosh),
    UnaryFunction.Erf: _real(erf),
    UnaryFunction.Expm1: _real(np.expm1),
    UnaryFunction.IsInf: Kernel(np.isinf, is_test=True),
    UnaryFunction.IsNaN: Kernel(np.isnan, is_test=True),
    UnaryFunction.IsNegInf: Kernel(np.isneginf, is_test=True),
    UnaryFunction.IsPosInf: Kernel(np.isposinf, is_test=True),
    UnaryFunction.Log1p: _real(np.log1p),
    UnaryFunction.Reciprocal: _real(np.reciprocal, "1 / {}"),
    UnaryFunction.Round: Kernel(np.round),
    UnaryFunction.Sign: Kernel(np.sign),
    UnaryFunction.Sinh: _real(np.sinh),
    UnaryFunction.Square: Kernel(np.square, "{}²"),
    UnaryFunction.Tan: _real(np.tan),
    BinaryOperation.Add: Kernel(np.add, "{} + {}"),
    BinaryOperation.Sub: Kernel(np.subtract, "{} − {}"),
    BinaryOperation.Mul: Kernel(np.multiply, "{}·{}"),
    BinaryOperation.Div: Kernel(divide, "{} / {}"),
    BinaryOperation.FloorDiv: Kernel(_floor_divide, "⌊{} / {}⌋"),
    BinaryOperation.Maximum: Kernel(np.maximum, "max({}, {})", keeps_range=True),
    BinaryOperation.Minimum: Kernel(np.minimum, "min({}, {})", keeps_range=True),
    BinaryOperation.Power: Kernel(_power, "{}^{}"),
    BinaryOperation.SqDiff: Kernel(_squared_difference, "({} − {})²"),
    BinaryFunction.Atan2: Kernel(lambda y, x: np.arctan2(as_float(y), as_float(x))),
    BinaryFunction.BitwiseAnd: Kernel(np.bitwise_and, accepts=INTEGERS),
    BinaryFunction.BitwiseOr: Kernel(np.bitwise_or, accepts=INTEGERS),
    BinaryFunction.BitwiseXor: Kernel(np.bitwise_xor, accepts=INTEGERS),
    BinaryFunction.FloorMod: Kernel(lambda a, b: np.mod(a, _divisor(b))),
    BinaryFunction.LeftShift: Kernel(np.left_shift, accepts=INTEGERS),
    BinaryFunction.LogicalXor: Kernel(np.logical_xor, accepts=BOOLEAN),
    BinaryFunction.RightShift: Kernel(np.right_shift, accepts=INTEGERS),
    BinaryFunction.TruncateMod: Kernel(lambda a, b: np.fmod(a, _divisor(b))),
    ComparisonOperation.Equal: Kernel(np.equal, "({} == {})", ANY, is_test=True),
    ComparisonOperation.NotEqual: Kernel(np.not_equal, "({} ≠ {})", ANY, is_test=True),
    ComparisonOperation.Greater: Kernel(np.greater, "({} > {})", ANY, is_test=True),
    ComparisonOperation.GreaterOrEqual: Kernel(np.greater_equal, "({} ≥ {})", ANY, is_test=True),
    ComparisonOperation.Less: Kernel(np.less, "({} < {})", ANY, is_test=True),
    ComparisonOperation.LessOrEqual: Kernel(np.less_equal, "({} ≤ {})", ANY, is_test=True),
    LogicalBinaryOperation.LogicalAnd: Kernel(np.logical_and, "{} and {}", BOOLEAN),
    LogicalBinaryOperation.LogicalOr: Kernel(np.logical_or, "{} or {}", BOOLEAN),
}
