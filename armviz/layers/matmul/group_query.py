"""The attention of today's decoders, as ONNX Runtime fuses it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.budget import require_room
from armviz.core.dims.dim import Whole
from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.attention import attend, join_heads, out_of_view, rotated, split_heads
from armviz.layers._rules.agreement import Agreement, clashes_in
from armviz.layers._rules.divisibility import divided, nearest_divisors
from armviz.layers._rules.indices import check_indices
from armviz.layers.matmul._base import (
    FusedAttention,
    check_attention_bias,
    head_size,
    optional_slots,
    require_together,
)

__all__ = ["GroupQueryAttention"]

_TOTAL = "total_sequence_length"


@register
class GroupQueryAttention(FusedAttention):
    """ONNX Runtime's Attention for decoders, in which several heads of the query share one of the
    key and value. Those are `[batch, length, heads × size]`, or lie side by side in `query`. It
    can apply a RotaryEmbedding first. `seqlens_k` holds the position of each sequence's last key.
    The new keys and values are written up to there in a copy of the past ones, which grows if it
    is full; the other outputs are those copies."""

    slots = (
        Slot("query"),
        *optional_slots("key", "value", "past_key", "past_value"),
        Slot("seqlens_k", data=False),
        *optional_slots("cos_cache", "sin_cache"),
        Slot("position_ids", optional=True, data=False),
        *optional_slots("attention_bias", "head_sink"),
    )

    kv_num_heads: int = param(1, "The key's and value's heads.", low=1, card=OnCard.ALWAYS)
    total_sequence_length: int | None = param(
        None,
        "The longest sequence, new keys included. Left out, the past is full.",
        low=1,
        is_size=True,
    )
    is_causal: bool = param(True, "A position sees only itself and those before it.")
    local_window_size: int | None = param(None, "How many keys one sees at most.", low=0)
    do_rotary: bool = param(False, "Turn the query and key by their positions first.")
    rotary_interleaved: bool = param(False, "Neighbours turn together.", advanced=True)
    softcap: float = param(0.0, "If above 0, tanh squashes the scores within it.", advanced=True)
    smooth_softmax: bool = param(False, "Without a head_sink, use one of 0.", advanced=True)

    def output_names(self) -> Sequence[str]:
        return "output", "all keys", "all values"

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        """Only the length of the keys and values has to wait."""
        return self.output_shapes(site)

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        self._check_fields(site)
        for pair in (("key", "value"), ("past_key", "past_value"), ("cos_cache", "sin_cache")):
            require_together(site, *pair)
        sizes, heads, shared = Agreement(site), self.term("num_heads"), self.term("kv_num_heads")
        sizes.fix("heads", heads)
        sizes.fix("kv heads", shared)
        size, new = self._match_inputs(site, sizes)
        sizes.fix("size", size)
        sizes.match(site.optional("past_key"), "batch", "kv heads", "past", "size")
        sizes.match(site.optional("past_value"), "batch", "kv heads", "past", "size")
        sizes.match(site.optional("head_sink"), "heads")
        batch, length = sizes["batch"], sizes["length"]
        past = sizes["past"] if site.optional("past_key") else Size(0)
        is_given = self.total_sequence_length is not None or _TOTAL in site.feeds
        keys = self.term(_TOTAL) if is_given else past + new
        _check_lengths(site, batch, length, past, new, keys)
        _check_angles(site, sizes, size, keys)
        check_attention_bias(site, [batch, heads, length, keys])
        present = [batch, shared, keys.at_least(past) if is_given else keys, size]
        return [batch, length, heads * size], present, present

    def _check_fields(self, site: Site) -> None:
        if self.kv_num_heads > 0 and self.num_heads % self.kv_num_heads:
            divisors = nearest_divisors(self.num_heads, self.kv_num_heads)
            raise Fault(
                Code.DIVISIBLE,
                f"kv_num_heads must divide num_heads, {self.num_heads}, but is {self.kv_num_heads}",
                field="kv_num_heads",
                suggest=[{"kv_num_heads": count} for count in divisors],
            )
        if self.local_window_size is not None and not self.is_causal:
            text = f"a local window of {self.local_window_size} needs is_causal, but that is off"
            site.report(Code.FIELD_CONFLICT, text, field="is_causal", suggest=[{"is_causal": True}])
        if self.do_rotary and site.optional("cos_cache") is None:
            text = "do_rotary needs cos_cache and sin_cache, but they are not connected"
            site.report(Code.INPUT_COUNT, text, field="do_rotary", suggest=[{"do_rotary": False}])

    def _match_inputs(self, site: Site, sizes: Agreement) -> tuple[Size, Size]:
        """The size of a head, and the number of new keys."""
        heads, shared = self.term("num_heads"), self.term("kv_num_heads")
        sizes.match(site.input(), "batch", "length", "width")
        key = site.optional("key")
        size = head_size(site, sizes["width"], heads if key else heads + 2 * shared)
        step = 16 if site.optional("cos_cache") else 8
        rule = f"the size of a head must be a multiple of {step}"
        divided(site, size, Size(step), rule=rule, field="num_heads", axis=2)
        if key is None:
            return size, sizes["length"]
        # With no new keys, it reads those that another layer has written.
        may_share = site.optional("past_key") and key.fact.info.rank == 3
        has_none = may_share and not key.sizes[1].differs_from(0)
        new = "keys" if has_none else "length"
        sizes.fix("kv width", shared * size)
        sizes.match(key, "batch", new, "kv width")
        sizes.match(site.input("value"), "batch", new, "kv width")
        return size, sizes[new]

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        past_key, past_value, last, cos, sin, positions, bias, sinks = inputs[3:]
        query, key, value = self._split(*inputs[:3])
        length, shape, ends = query.shape[2], site.known_output_shape(1), last.ravel() + 1
        is_prompt = length == (self.total_sequence_length or shape[2])
        least = 1 if is_prompt else length
        if (bad := ends[(ends < least) | (ends > shape[2])]).size:
            allowed = f"from {least - 1} to {shape[2] - 1}"
            raise DataError(f"seqlens_k must be {allowed}, but holds {bad[0] - 1}.")
        starts = np.zeros_like(ends) if is_prompt else ends - length
        if self.do_rotary:
            first = starts[:, None]
            if positions is not None and is_prompt:  # ONNX Runtime reads only the first of them.
                first, positions = positions[:1, :1], None
            positions = first + np.arange(length) if positions is None else positions[:, :length]
            check_indices(positions, [len(cos)], 0, signed=False)
            turn = cos[positions], sin[positions], self.rotary_interleaved
            query, key = rotated(query, *turn), rotated(key, *turn) if key.size else key
        kept = starts if key.shape[2] else ends
        key, value = _cached(past_key, key, kept, shape), _cached(past_value, value, kept, shape)
        if sinks is None and self.smooth_softmax:
            sinks = np.zeros(1, query.dtype)
        mixed = self._mixed(query, key, value, starts, ends, bias, sinks)
        return [join_heads(mixed), key, value]

    def _split(self, query: Array, key: Array | None, value: Any) -> list[Array]:
        heads, shared = self.num_heads, self.kv_num_heads
        if key is None:
            return np.split(split_heads(query, heads + 2 * shared), [heads, heads + shared], 1)
        return [split_heads(query, heads), split_heads(key, shared), split_heads(value, shared)]

    def _mixed(
        self,
        query: Array,
        key: Array,
        value: Array,
        starts: Array,
        ends: Array,
        bias: Array | None,
        sinks: Array | None,
    ) -> Array:
        used = int(ends.max(initial=0))  # A buffer may be far longer.
        require_room((*query.shape[:3], used), query.itemsize, "the scores")
        if bias is not None and bias.shape[3] < used:
            raise DataError(f"attention_bias must cover {used} keys, but has {bias.shape[3]}.")
        back = None if self.local_window_size is None else self.local_window_size - 1
        return attend(
            query,
            key[:, :, :used],
            value[:, :, :used],
            scale=self.scale,
            softcap=self.softcap,
            bias=None if bias is None else bias[..., :used],
            hidden=out_of_view(
                query.shape[2], used, starts, back, 0 if self.is_causal else None, ends
            ),
            sinks=sinks,
        ).mixed

    def macs(self, site: Site) -> Whole:
        keys = self.term(_TOTAL).dim or site.known_output_dims(1)[2]
        return 2 * math.prod(site.known_output_dims()) * keys

    @classmethod
    def example(cls) -> Example:
        shared = TensorInfo((1, 3, 8))
        inputs = {"query": TensorInfo((1, 3, 16)), "key": shared, "value": shared}
        return Example(
            cls(num_heads=2, scale=0.001), {**inputs, "seqlens_k": np.array([2], np.int32)}
        )


def _check_lengths(
    site: Site, batch: Size, length: Size, past: Size, new: Size, keys: Size
) -> None:
    last = site.input("seqlens_k")
    if last.has_rank and (not last.rank or batch.differs_from(product(last.sizes))):
        text = f"seqlens_k must list one position for each of the batch, {batch}, but {last}"
        site.report(Code.SHAPE_MISMATCH, text, clashes=[last.at(), *clashes_in(batch)])
    if keys.is_below(length) or (past.is_below(keys) and keys.differs_from(past + new)):
        site.report(
            Code.SHAPE_MISMATCH,
            f"{_TOTAL} must be the past and new keys, {(past + new).working}, or else lie between "
            f"the {length} queries and the {past} past keys, but is {keys}",
            field=_TOTAL,
            clashes=clashes_in(past, new),
            suggest=[{_TOTAL: (past + new).value}],
        )
    elif Size(1).is_below(batch) and Size(1).is_below(length) and length.is_below(keys):
        site.report(
            Code.SHAPE_MISMATCH,
            f"several queries can follow past keys only in a batch of 1, but {site.input()} "
            f"and there are {keys} keys in all",
            clashes=clashes_in(batch, length),
        )


def _check_angles(site: Site, sizes: Agreement, size: Size, keys: Size) -> None:
    if cos := site.optional("cos_cache"):
        sizes.match(cos, "angles", "pairs")
        sizes.match(site.input("sin_cache"), "angles", "pairs")
        pairs = sizes["pairs"]
        if size.is_below(2 * pairs) or pairs.is_indivisible_by(8):
            text = f"cos_cache must be a multiple of 8 wide, and at most half of a head's {size}"
            site.report(Code.SHAPE_MISMATCH, f"{text}, but {cos}", clashes=[cos.at(1)])
        if sizes["angles"].is_below(keys):
            text = f"cos_cache needs a row for each of {keys} positions, but {cos}"
            site.report(Code.OUT_OF_BOUNDS, text, clashes=[cos.at(0)])
    if positions := site.optional("position_ids"):
        sizes.match(positions, "batch", "positions")
        if sizes["positions"].is_below(sizes["length"]):
            text = f"position_ids must cover {sizes['length']} queries, but {positions}"
            site.report(Code.SHAPE_MISMATCH, text, clashes=[positions.at(1)])


def _cached(past: Array | None, new: Array, kept: Array, shape: tuple[int, ...]) -> Array:
    """For each of the batch: the past entries that are kept, the new ones, and then zeros."""
    present = np.zeros(shape, new.dtype)
    for entry, count in enumerate(kept.tolist()):
        if past is not None:
            present[entry, :, :count] = past[entry, :, :count]
        present[entry, :, count : count + new.shape[2]] = new[entry]
    return present
