"""Smooth functions that NumPy lacks, to the accuracy of their argument's type."""

import math

import numpy as np

from armviz.core.dtypes import Array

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


def sigmoid(x: Array) -> Array:
    denominator = np.exp(-x)
    denominator += 1
    return np.asarray(1 / denominator)


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))
