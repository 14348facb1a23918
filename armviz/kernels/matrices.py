"""Arithmetic on stacks of matrices."""

import math

import numpy as np

from armviz.core.tensors.dtypes import Array


def multiply(x: Array, y: Array) -> Array:
    if x.ndim > 2 and y.ndim == 2:  # One large product is faster than a stack of small ones.
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return np.asarray(rows @ y).reshape(*x.shape[:-1], y.shape[1])
    return np.asarray(x @ y)


def adjugate(matrices: Array) -> Array:
    """By the singular value decomposition, which also serves matrices with no inverse."""
    finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
    u, values, vt = np.linalg.svd(np.where(finite, matrices, 0).astype(np.float64))
    others = np.where(np.eye(values.shape[-1], dtype=bool), 1, values[..., None, :]).prod(-1)
    others *= np.linalg.det(u @ vt)[..., None]
    result = np.where(finite, (u * others[..., None, :] @ vt).swapaxes(-1, -2), np.nan)
    return (result if matrices.dtype.kind == "f" else result.round()).astype(matrices.dtype)
