"""ONNX's Attention, as the products and the softmax that it stands for."""

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.formats.exporter.refusals import Inexpressible
from armviz.kernels.attention import score_scale
from armviz.layers.matmul.attention import ScoreStage
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.logic import select
from armviz.rewrites.port.rules.matrices import matmul, swapped
from armviz.rewrites.port.values import Value, concat


def _by_heads(x: Value, heads: int | None) -> Value:
    if x.rank == 4:
        return x
    count = heads or 1
    return x.reshape(x.resized(2, count, x.shape[2] // count)).transpose([0, 2, 1, 3])


def _by_groups(x: Value, y: Value) -> Value:
    """Each head of `y` serves a run of the heads of `x`."""
    batch, heads, rows, inner = x.shape
    grouped = x.reshape([batch, y.shape[1], heads // y.shape[1] * rows, inner])
    return matmul(grouped, y).reshape([batch, heads, rows, y.shape[3]])


def _bias(at: Original, keys: int) -> Value:
    """What the mask adds to the scores. It hides the keys that it is too short for."""
    mask = at.real("mask").widened(4)
    if at.site.input("mask").dtype is DataType.Boolean:
        mask = select(mask, mask.like(0), mask.like(-np.inf))
    if missing := keys - mask.shape[3]:
        return concat([mask, mask.like(np.full(mask.resized(3, missing), -np.inf))], 3)
    return mask


def _shares(scores: Value) -> Value:
    """A softmax, in which a query that sees no key takes nothing."""
    top = scores.reduce("Max", [3]).binary("Maximum", np.finfo(np.float32).min)
    weights = (scores - top).unary("Exp")
    return weights / weights.reduce("Sum", [3]).binary("Maximum", 1)


def _attention(at: Original, layer: L.Attention) -> Result:
    if at.has("key_lengths"):
        raise Inexpressible("Arm NN cannot run sequences of different lengths")
    query, start = _by_heads(at.x, layer.q_num_heads), 0
    key, value = (_by_heads(at.real(slot), layer.kv_num_heads) for slot in ("key", "value"))
    if past := at.optional("past_key"):
        key, value = concat([past, key], 2), concat([at.real("past_value"), value], 2)
        start = past.shape[2]
    product = _by_groups(query * score_scale(layer.scale, query.shape[3]), swapped(key))
    cap = layer.softcap
    masked = capped = product.activation("TanH", cap, 1 / cap) if cap > 0 else product
    if at.has("mask"):
        masked = masked + _bias(at, key.shape[2])
    if (hidden := layer.hidden_keys(query.shape[2], key.shape[2], start)).any():
        masked = masked + np.where(hidden, -np.inf, 0)
    stages = dict(
        zip(ScoreStage, (product, capped, masked, shares := _shares(masked)), strict=True)
    )
    mixed = _by_groups(shares, value)
    joined = mixed.transpose([0, 2, 1, 3]) if at.x.rank == 3 else mixed
    return [joined, key, value, stages[layer.scores]]


RULES = [Rule(L.Attention, _attention)]
