"""Attention."""

import math
from collections.abc import Sequence
from enum import auto

import numpy as np

from armviz.core.budget import require_room
from armviz.core.choice import Choice
from armviz.core.dims.dim import Whole
from armviz.core.formulas import call, filled, number, weighted_sum
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import (
    NO_TAP,
    WHOLE,
    AxisRule,
    Element,
    Formula,
    Patch,
    Reading,
    Readings,
    Taps,
)
from armviz.core.registry import register
from armviz.core.tensors.dtypes import BOOLEAN, FLOATS, INDICES, NUMBERS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.attention import (
    attend,
    join_heads,
    out_of_view,
    score_scale,
    shares_of,
    soft_capped,
    split_heads,
)
from armviz.layers._rules.agreement import clashes_in
from armviz.layers._rules.broadcasting import stretches_to

__all__ = ["Attention", "ScoreStage"]

_AXES = ("batch size", "number of heads", "length", "head size")


class ScoreStage(Choice):
    Product = auto()
    Capped = auto()
    Masked = auto()
    Softmax = auto()


@register
class Attention(Layer):
    """Lets each position of a sequence gather from the others. A query is scored against every
    key by their dot product, a softmax turns the scores into shares, and the output is that mix
    of the values. Tensors are `[batch, heads, length, size]`, or `[batch, length, heads × size]`.
    The other outputs are all the keys and values so far, and the scores."""

    family = Family.Matrix
    slots = (
        *map(Slot, ("query", "key", "value")),
        *(
            Slot(name, optional=True, data=False)
            for name in ("mask", "past_key", "past_value", "key_lengths")
        ),
    )
    accepts = FLOATS
    keeps_axes = False
    in_armnn = False

    is_causal: bool = param(False, "A position sees only itself and those before it.")
    q_num_heads: int | None = param(None, "The query's heads, if it has 3 axes.", low=1)
    kv_num_heads: int | None = param(None, "The key's and value's heads, if they have 3.", low=1)
    scale: float | None = param(None, "The factor on the scores. Left out, it is 1 / √size.")
    softcap: float = param(0.0, "If above 0, tanh squashes the scores within it.", advanced=True)
    left_window_size: int | None = param(None, "How far back one sees.", low=0, advanced=True)
    right_window_size: int | None = param(None, "How far ahead one sees.", low=0, advanced=True)
    scores: ScoreStage = param(ScoreStage.Product, "Which scores to give.", advanced=True)

    def output_names(self) -> Sequence[str]:
        return "output", "all keys", "all values", "scores"

    def output_types(self, site: Site) -> Sequence[TensorInfo | DataType]:
        for slot, among in (("mask", NUMBERS | BOOLEAN), ("key_lengths", INDICES)):
            if operand := site.optional(slot):
                operand.require_type(among)
        key, value = (
            site.common_type([*filter(None, map(site.optional, slots))], FLOATS)
            for slots in (("query", "key", "past_key"), ("value", "past_value"))
        )
        return key, key, value, key

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        query, key, value = (self._heads(site, x) for x in site.data_inputs)
        _match(site, ("query", query), ("key", key), (0, 3))
        _match(site, ("key", key), ("value", value), (0, 1, 2))
        if key[1].equals(0) or query[1].is_indivisible_by(key[1]):
            text = f"the key's {key[1]} heads must divide the query's {query[1]}"
            raise Fault(Code.DIVISIBLE, text, clashes=[x.at() for x in site.data_inputs[:2]])
        key[2] = value[2] = self._with_past(site, key, value)
        scores = [*query[:3], key[2]]
        self._check_masks(site, scores)
        if site.input().rank == 3:
            return [query[0], query[2], query[1] * value[3]], key, value, scores
        return [*query[:3], value[3]], key, value, scores

    def _heads(self, site: Site, x: Operand) -> list[Size]:
        """An input's batch size, heads, length and head size."""
        field = "q_num_heads" if x.slot == "query" else "kv_num_heads"
        heads = self.term(field)
        if site.input().rank != 3:
            sizes = x.require_rank(4, ", ".join(_AXES))
            if sizes[1].dim is not None:
                site.repeats(field, sizes[1].dim, f"the heads of {x.name}", Code.FIELD_VALUE)
            return sizes
        batch, length, width = x.require_rank(3, "like the query")
        if heads.value is None or (width // heads * heads).differs_from(width):
            text = f"{field} must divide the last size, but is {heads.value} and {x}"
            raise Fault(Code.DIVISIBLE, text, field=field, clashes=[x.at(2)], suggest=[{field: 1}])
        return [batch, heads, length, width // heads]

    def _with_past(self, site: Site, key: list[Size], value: list[Size]) -> Size:
        past_key, past_value = site.optional("past_key"), site.optional("past_value")
        if past_key is None and past_value is None:
            return key[2]
        if past_key is None or past_value is None or site.optional("key_lengths"):
            text = "past_key and past_value must be connected together, and without key_lengths"
            raise Fault(Code.INPUT_COUNT, text, slot="past_key")
        keys, values = past_key.require_rank(4), past_value.require_rank(4)
        _match(site, ("past_key", keys), ("key", key), (0, 1, 3))
        _match(site, ("past_value", values), ("value", value), (0, 1, 3))
        _match(site, ("past_key", keys), ("past_value", values), (2,))
        return keys[2] + key[2]

    def _check_masks(self, site: Site, scores: list[Size]) -> None:
        if lengths := site.optional("key_lengths"):
            _match(site, ("key_lengths", lengths.require_rank(1)), ("query", scores), (0,))
        if (mask := site.optional("mask")) and mask.has_rank:
            fits = mask.rank and stretches_to(mask.sizes[:-1], scores[:-1])
            if not fits or scores[3].is_below(mask.sizes[-1]):  # A short mask hides the rest.
                text = f"the mask must fit the scores, {'×'.join(map(str, scores))}, but {mask}"
                site.report(Code.BROADCAST, text, clashes=[mask.at()])

    def compute(self, site: Site, *inputs: Array) -> list[Array]:
        mask, past_key, past_value, lengths = inputs[3:]
        heads = self.q_num_heads, self.kv_num_heads, self.kv_num_heads
        query, key, value = (split_heads(x, n or 1) for x, n in zip(inputs, heads, strict=False))
        start = np.zeros(1, int) if lengths is None else lengths - query.shape[2]
        if past_key is not None:
            key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
            start = start + past_key.shape[2]
        hidden, bias = self.hidden_keys(query.shape[2], key.shape[2], start, lengths), None
        if mask is not None:
            bias = np.full((*mask.shape[:-1], key.shape[2]), -np.inf, query.dtype)
            bias[..., : mask.shape[-1]] = _as_bias(mask)
            hidden = hidden | np.isneginf(bias)
        *stages, mixed = attend(
            query, key, value, scale=self.scale, softcap=self.softcap, bias=bias, hidden=hidden
        )
        scores = dict(zip(ScoreStage, stages, strict=True))[self.scores]
        return [join_heads(mixed) if inputs[0].ndim == 3 else mixed, key, value, scores]

    def hidden_keys(
        self, queries: int, keys: int, start: Array | int = 0, lengths: Array | None = None
    ) -> Array:
        ahead = 0 if self.is_causal else self.right_window_size
        return out_of_view(queries, keys, start, self.left_window_size, ahead, lengths)

    def macs(self, site: Site) -> Whole:
        key, value, scores = map(site.known_output_dims, (1, 2, 3))
        return math.prod(scores) * (key[3] + value[3])

    def reading(self, site: Site, output: int) -> Readings | None:
        """Exact for the mixed values, unless there are past keys or their lengths vary."""
        if output or site.optional("past_key") or site.optional("key_lengths"):
            return None
        _, heads, queries, keys = site.known_output_shape(3)
        _, shared, _, size = site.known_output_shape(2)
        is_packed = site.input().rank == 3
        numbers = np.arange(heads * size if is_packed else heads)[:, None]
        head = Taps(2, numbers // size) if is_packed else Taps(1, numbers)
        kv_head = head._replace(positions=head.positions // (heads // shared))
        row = 1 if is_packed else 2
        require_room((queries, keys), 8, "the scores")
        hidden = self.hidden_keys(queries, keys)[0, 0]
        seen = Taps(row, np.where(hidden, NO_TAP, np.arange(keys)))
        rules: dict[str, list[AxisRule]] = {
            "query": [0, head, row, WHOLE],
            "key": [0, kv_head, seen, WHOLE],
            "value": [0, kv_head, seen, Taps(2, numbers % size) if is_packed else 3],
        }
        readings = {x.slot: self._by_heads(site, x, rules[x.slot]) for x in site.data_inputs}
        if mask := site.optional("mask"):
            leading = zip(mask.shape[:-1], rules["query"][4 - mask.rank : 3], strict=True)
            readings["mask"] = Reading([*(WHOLE if n == 1 else rule for n, rule in leading), seen])
        return readings

    def _by_heads(self, site: Site, x: Operand, rules: list[AxisRule]) -> Reading:
        if x.rank == 4:
            return Reading(rules)
        sizes, packed = [size.value or 0 for size in self._heads(site, x)], (0, 2, 1, 3)
        return Reading([rules[n] for n in packed], [sizes[n] for n in packed])

    def arithmetic(
        self, site: Site, at: Element, query: Patch, key: Patch, value: Patch, *others: Patch | None
    ) -> Formula:
        keys = key.values.reshape(value.values.size, query.values.size)
        scale = score_scale(self.scale, query.values.size)
        scores = soft_capped(keys @ query.values.ravel() * scale, self.softcap)
        if mask := others[0]:
            scores = scores + np.where(mask.inside, _as_bias(mask.values), -np.inf).ravel()
        shares = shares_of(scores).reshape(value.values.shape)
        score = f"{number(scale)}·(query·key)"
        if self.softcap > 0:
            score = filled(f"{{cap}}·tanh({score} / {{cap}})", cap=self.softcap)
        steps = [
            f"a score is {score}{', under the mask' if mask else ''}",
            f"the shares are {call('softmax', scores)}",
        ]
        return Formula(weighted_sum(shares, value.values), {"value": shares}, steps)

    @classmethod
    def example(cls) -> Example:
        inputs = dict.fromkeys(("query", "key", "value"), TensorInfo((1, 1, 4, 3)))
        return Example(cls(is_causal=True, scores=ScoreStage.Softmax), inputs)


def _match(
    site: Site, a: tuple[str, list[Size]], b: tuple[str, list[Size]], axes: Sequence[int]
) -> None:
    x, y = site.input(a[0]), site.input(b[0])
    for axis in axes:
        if (mine := a[1][axis]).differs_from(theirs := b[1][axis]):
            raise Fault(
                Code.SHAPE_MISMATCH,
                f"{x.slot} and {y.slot} must have one {_AXES[axis]}, but have {mine.working} "
                f"({x}) and {theirs.working} ({y})",
                clashes=clashes_in(mine, theirs),
            )


def _as_bias(mask: Array) -> Array:
    return np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
