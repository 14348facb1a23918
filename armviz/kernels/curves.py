"""Smooth functions that NumPy lacks, to the accuracy of their argument's type."""

import math

import numpy as np

from armviz.core.tensors.dtypes import Array

# Least-squares fit of atanh(erf(x)) / x as a polynomial in x², weighted by the error in erf.
_ERF = (
    1.12837928,
    0.102768854,
    -0.000191123924,
    -0.000620574095,
    8.79903394e-05,
    -5.73374931e-06,
    1.45954563e-07,
)
_ERF_SATURATES = 4.0
_ONE = np.array(1, np.float32)
"""NumPy takes an array in half the time of a Python number."""


def erf(x: Array) -> Array:
    """Within 2e-7 in float32. Float64, which models seldom use, goes through the C library."""
    if x.dtype == np.float64:
        return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)
    squares = np.square(x).clip(0, _ERF_SATURATES**2)
    series = squares * _ERF[-1]
    for coefficient in _ERF[-2:0:-1]:
        series += coefficient
        series *= squares
    series += _ERF[0]
    series *= x
    return np.asarray(np.tanh(series))


def ramp(x: Array, downward: bool = False) -> Array:
    """`max(x, 0)`, or `min(x, 0)`. Clipping at both ends is several times faster than those."""
    low, high = (-math.inf, math.inf) if x.dtype.kind == "f" else (None, None)
    return np.asarray(x.clip(low, 0) if downward else x.clip(0, high))


def sigmoid(x: Array) -> Array:
    result: Array = np.asarray(np.exp(-x))
    result += _ONE
    np.reciprocal(result, result)
    return result


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))
