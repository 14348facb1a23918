"""Attention and rotary position encoding, on tensors of batch × heads × length × size."""

import math
from typing import NamedTuple

import numpy as np

from armviz.core.tensors.dtypes import Array


class Attended(NamedTuple):
    """The scores at each stage, and the values that they mix."""

    product: Array
    capped: Array
    masked: Array
    shares: Array
    mixed: Array


def attend(
    query: Array,
    key: Array,
    value: Array,
    *,
    scale: float | None = None,
    softcap: float = 0.0,
    bias: Array | None = None,
    hidden: Array | None = None,
    sinks: Array | None = None,
) -> Attended:
    """`bias` is added to the scores, and `hidden` marks the keys that a query may not see."""
    product = _by_groups(query * score_scale(scale, query.shape[3]), key.swapaxes(2, 3))
    masked = capped = soft_capped(product, softcap)
    if bias is not None:
        masked = masked + bias
    if hidden is not None and hidden.any():
        masked = np.where(hidden, -np.inf, masked)
    shares = shares_of(masked, sinks)
    return Attended(product, capped, masked, shares, _by_groups(shares, value))


def score_scale(scale: float | None, head_size: int) -> float:
    return 1 / math.sqrt(head_size or 1) if scale is None else scale


def soft_capped(scores: Array, softcap: float) -> Array:
    return np.tanh(scores / softcap) * softcap if softcap > 0 else scores


def shares_of(scores: Array, sinks: Array | None = None) -> Array:
    """A softmax, in which a query that sees no key takes nothing.

    A sink is one more score for each head, whose share goes to no value.
    """
    top = scores.max(-1, keepdims=True, initial=np.finfo(scores.dtype).min)
    sunk: Array | int = 0
    if sinks is not None:
        top = np.maximum(top, sinks.reshape(-1, 1, 1))
        sunk = np.exp(sinks.reshape(-1, 1, 1) - top)
    shares: Array = scores - top
    np.exp(shares, out=shares)
    shares /= np.maximum(shares.sum(-1, keepdims=True) + sunk, 1)
    return shares


def out_of_view(
    queries: int,
    keys: int,
    start: Array | int = 0,
    back: int | None = None,
    ahead: int | None = None,
    lengths: Array | None = None,
) -> Array:
    """The keys that are too far back or ahead of a query, or past the end of their sequence.

    `start` is the first query's position. It and `lengths` may differ for each of a batch.
    """
    distance = np.arange(keys) - np.arange(queries)[:, None] - np.reshape(start, (-1, 1, 1, 1))
    hidden: Array = distance > (math.inf if ahead is None else ahead)
    if back is not None:
        hidden |= -distance > back
    return hidden if lengths is None else hidden | (np.arange(keys) >= lengths.reshape(-1, 1, 1, 1))


def split_heads(x: Array, heads: int) -> Array:
    """From batch × length × (heads · size), unless it is split already."""
    if x.ndim == 4:
        return x
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def rotated(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Turn pairs of each head's first entries. The angles are batch × length × pairs."""
    pairs = cos.shape[-1]
    if interleaved:
        first, second = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
    else:
        first, second = slice(0, pairs), slice(pairs, 2 * pairs)
    cos, sin, result = cos[:, None], sin[:, None], x.copy(order="K")
    result[..., first] = x[..., first] * cos - x[..., second] * sin
    result[..., second] = x[..., second] * cos + x[..., first] * sin
    return result


def _by_groups(x: Array, y: Array) -> Array:
    """`x @ y`, where each head of `y` serves a run of the heads of `x`."""
    batch, heads, rows, inner = x.shape
    grouped = x.reshape(batch, y.shape[1], heads // y.shape[1] * rows, inner)
    return np.asarray(grouped @ y).reshape(batch, heads, rows, y.shape[3])
