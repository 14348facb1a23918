"""The attention that ONNX Runtime's optimizer fuses for encoders and for decoders like GPT-2."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.budget import require_room
from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, param
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size, Sizes, total
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.attention import Attended, attend, join_heads, out_of_view, split_heads
from armviz.kernels.matrices import multiply
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.divisibility import divided
from armviz.layers.matmul._base import (
    FusedAttention,
    check_attention_bias,
    head_size,
    optional_slots,
    require_together,
)

__all__ = ["MultiHeadAttention", "SelfAttention"]

_MASK = Slot("mask", optional=True, data=False)


class _Masked(FusedAttention):
    """The mask holds 0 for each key to pass over, or else says where each sequence ends."""

    is_causal: bool = param(False, "A position sees only itself and those before it.")
    mask_filter_value: float = param(-10000.0, "Added to a masked score.", advanced=True)

    def check_mask(self, site: Site, sizes: Agreement, scores: list[Size]) -> None:
        mask = site.optional("mask")
        if mask is None or not mask.has_rank:
            return
        if mask.rank != 1:
            sizes.fix("all keys", scores[3])
            sizes.match(mask, "batch", *["length"] * (mask.rank > 2), "all keys")
            return
        lengths = self.mask_lengths(scores[0])
        if mask.sizes[0].differs_from(*lengths):
            text = f"a mask of positions must have {' or '.join(map(str, lengths))} entries"
            site.report(Code.SHAPE_MISMATCH, f"{text}, but {mask}", clashes=[mask.at(0)])

    def mask_lengths(self, batch: Size) -> list[Size]:
        """Of a mask that lists the sequences' ends. The longer form adds offsets for a GPU."""
        return [batch, 3 * batch + 2]

    def attended(
        self, heads: Sequence[Array], past: Sequence[Any], mask: Array | None, bias: Array | None
    ) -> tuple[Attended, Array, Array]:
        """The result, and all the keys and values so far."""
        (query, key, value), start = heads, 0
        if past[0] is not None:
            key, value = np.concatenate([past[0], key], 2), np.concatenate([past[1], value], 2)
            start = past[0].shape[2]
        (batch, _, queries, _), keys = query.shape, key.shape[2]
        require_room((*query.shape[:3], keys), query.itemsize, "the scores")
        if mask is not None and (masked := _masked_keys(mask, batch, keys)).any():
            penalty = masked * query.dtype.type(self.mask_filter_value)
            bias = penalty if bias is None else bias + penalty
        hidden = None
        if self.is_causal:
            hidden = out_of_view(queries, keys, start, ahead=0)
            hidden[:, :, -1:] = False  # ONNX Runtime's last query sees all, however many there are.
        result = attend(query, key, value, scale=self.scale, bias=bias, hidden=hidden)
        return result, key, value


def _masked_keys(mask: Array, batch: int, keys: int) -> Array:
    if mask.ndim > 1:
        return mask[:, None] <= 0 if mask.ndim == 3 else mask[:, None, None] <= 0
    masked = out_of_view(1, keys, lengths=mask[:batch])
    if len(mask) == 2 * batch:  # The starts follow the ends.
        masked |= np.arange(keys) < mask[batch:].reshape(-1, 1, 1, 1)
    return masked


@register
class MultiHeadAttention(_Masked):
    """ONNX Runtime's Attention on a query, key and value of `[batch, length, heads × size]`. It
    adds `bias` to the three first. The key and value may come split into heads already, or packed
    into `key` or `query` as `[batch, length, heads, 2 or 3, size]`. The mask holds 0 for each key
    to pass over, or else each sequence's length. The other outputs are all the keys and values so
    far, and the scores before the softmax."""

    slots = (
        Slot("query"),
        *optional_slots("key", "value", "bias"),
        _MASK,
        *optional_slots("attention_bias", "past_key", "past_value"),
    )

    with_scores: bool = param(False, "Also output the scores.", advanced=True)

    def output_names(self) -> Sequence[str]:
        return ("output", "all keys", "all values", "scores")[: 3 + self.with_scores]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        require_together(site, "past_key", "past_value")
        sizes, heads = Agreement(site), self.term("num_heads")
        sizes.fix("heads", heads)
        keys, size, value_size = self._match_inputs(site, sizes)
        sizes.fix("size", size)
        sizes.fix("value size", value_size)
        sizes.fix("all widths", heads * (2 * size + value_size))
        sizes.match(site.optional("bias"), "all widths")
        if site.optional("past_key"):
            sizes.match(site.input("past_key"), "batch", "heads", "past", "size")
            sizes.match(site.input("past_value"), "batch", "heads", "past", "value size")
            keys = sizes["past"] + keys
        batch, length = sizes["batch"], sizes["length"]
        scores = [batch, heads, length, keys]
        check_attention_bias(site, scores)
        self.check_mask(site, sizes, scores)
        present = [[batch, heads, keys, each] for each in (size, value_size)]
        return [[batch, length, heads * value_size], *present, scores][: self.output_count()]

    def _match_inputs(self, site: Site, sizes: Agreement) -> tuple[Size, Size, Size]:
        """The number of new keys, and the size of a head of the key and of the value."""
        query, key, value = site.input(), site.optional("key"), site.optional("value")
        if key is None:
            require_together(site, "key", "value")
            sizes.match(query, "batch", "length", "heads", 3, "size")
            return sizes["length"], sizes["size"], sizes["size"]
        sizes.match(query, "batch", "length", "width")
        size = head_size(site, sizes["width"], self.term("num_heads"))
        sizes.fix("size", size)
        if value is None:
            sizes.match(key, "batch", "keys", "heads", 2, "size")
        elif key.rank == 4:
            sizes.match(key, "batch", "heads", "keys", "size")
            sizes.match(value, "batch", "heads", "keys", "size")
        else:
            sizes.match(key, "batch", "keys", "width")
            sizes.match(value, "batch", "keys", "value width")
            value_size = head_size(site, sizes["value width"], self.term("num_heads"), "value")
            return sizes["keys"], size, value_size
        return sizes["keys"], size, size

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        query, key, value, bias, mask, attention_bias, *past = inputs
        heads = [each for x in (query, key, value) if x is not None for each in self._split(x)]
        if bias is not None:
            width = self.num_heads * heads[0].shape[3]
            # A key and value that come split are from an earlier run, and have their bias.
            count = 1 if key is not None and key.ndim == 4 else 3
            for n, part in enumerate(np.split(bias, [width, 2 * width])[:count]):
                heads[n] = heads[n] + split_heads(part[None, None], self.num_heads)
        result, key, value = self.attended(heads, past, mask, attention_bias)
        outputs = [join_heads(result.mixed), key, value]
        if self.with_scores:
            outputs.append(np.maximum(result.masked, np.finfo(result.masked.dtype).min))
        return outputs

    def _split(self, x: Array) -> list[Array]:
        return [*x.transpose(3, 0, 2, 1, 4)] if x.ndim == 5 else [split_heads(x, self.num_heads)]

    def macs(self, site: Site) -> Whole:
        output, key, value = map(site.known_output_dims, range(3))
        return output[1] * (math.prod(key) + math.prod(value))

    @classmethod
    def example(cls) -> Example:
        inputs = dict.fromkeys(("query", "key", "value"), TensorInfo((1, 3, 4)))
        return Example(cls(num_heads=2), {**inputs, "mask": np.array([[1, 1, 0]], np.int32)})


@register
class SelfAttention(_Masked):
    """ONNX Runtime's `Attention`: one product with `weights` turns `[batch, length, width]` into
    the query, key and value, side by side, and a MultiHeadAttention follows. The mask may also
    list each sequence's end and then each one's start. `past` and the second output stack the keys
    on the values, as `[2, batch, heads, length, size]`."""

    slots = (
        Slot("input"),
        Slot("weights"),
        *optional_slots("bias"),
        _MASK,
        *optional_slots("past", "attention_bias"),
    )

    qkv_hidden_sizes: Ints = param(
        (), "The widths of the query, key and value. Empty: a third each.", low=1, advanced=True
    )
    with_present: bool = param(False, "Also output all the keys and values so far.")

    def output_names(self) -> Sequence[str]:
        return ("output", "all keys and values")[: 1 + self.with_present]

    def mask_lengths(self, batch: Size) -> list[Size]:
        return [*super().mask_lengths(batch), 2 * batch]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes, heads = Agreement(site), self.term("num_heads")
        sizes.fix("heads", heads)
        sizes.match(site.input(), "batch", "length", "width")
        width, value_width = self._widths(site, sizes)
        sizes.match(site.optional("bias"), "all widths")
        size = head_size(site, width, heads, "weights", 1)
        head_size(site, value_width, heads, "weights", 1)
        batch, length = sizes["batch"], sizes["length"]
        keys, past = length, site.optional("past")
        if (past or self.with_present) and width.differs_from(value_width):
            text = f"to be stacked, keys and values need one width, but have {width} and"
            raise Fault(Code.FIELD_CONFLICT, f"{text} {value_width}", field="qkv_hidden_sizes")
        if past:
            self._check_past(site)
            sizes.fix("size", size)
            sizes.match(past, 2, "batch", "heads", "past", "size")
            keys = sizes["past"] + length
        scores = [batch, heads, length, keys]
        check_attention_bias(site, scores)
        if not self._masks_nothing(site):
            self.check_mask(site, sizes, scores)
        return [[batch, length, value_width], [Size(2), batch, heads, keys, size]][
            : self.output_count()
        ]

    def _widths(self, site: Site, sizes: Agreement) -> tuple[Size, Size]:
        """Those of the query, which is also the key's, and of the value."""
        given, field = self.qkv_hidden_sizes, "qkv_hidden_sizes"
        if given and (len(given) != 3 or given[0] != given[1]):
            text = f"{field} needs three widths, the first two equal, but is {list(given)}"
            raise Fault(Code.FIELD_VALUE, text, field=field, suggest=[{field: ()}])
        widths = [self.term(field, n) for n in range(len(given))]
        if widths:
            sizes.fix("all widths", total(widths))
        sizes.match(site.input("weights"), "width", "all widths")
        if widths:
            return widths[0], widths[2]
        rule = "the weights must have as many columns each for the query, key and value"
        third = divided(
            site, sizes["all widths"], Size(3), rule=rule, field=field, slot="weights", axis=1
        )
        return third, third

    def _masks_nothing(self, site: Site) -> bool:
        """A mask of one column treats all keys alike, so ONNX Runtime drops it."""
        mask = site.optional("mask")
        if mask is None or mask.fact.info.rank != 2 or not mask.sizes[1].equals(1):
            return False
        return not mask.sizes[0].differs_from(1, site.input().require_rank(3)[0])

    def _check_past(self, site: Site) -> None:
        if site.optional("attention_bias"):
            text = "past and attention_bias exclude each other, but both are connected"
            site.report(Code.INPUT_COUNT, text, slot="attention_bias")
        if not self.with_present:
            text = "past needs the output of all keys and values, but with_present is off"
            site.report(
                Code.FIELD_CONFLICT, text, field="with_present", suggest=[{"with_present": True}]
            )

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        x, weights, bias, mask, past, attention_bias = inputs
        mask = None if self._masks_nothing(site) else mask
        projected = multiply(x, weights)
        if bias is not None:
            projected += bias
        width = (weights.shape[1] - site.known_output_shape()[2]) // 2
        heads = [split_heads(n, self.num_heads) for n in np.split(projected, [width, 2 * width], 2)]
        result, *present = self.attended(
            heads, [None] if past is None else past, mask, attention_bias
        )
        output = join_heads(result.mixed)
        return [output, np.stack(present)] if self.with_present else [output]

    def macs(self, site: Site) -> Whole:
        batch, length, value_width = site.known_output_dims()
        rows, columns = site.input("weights").known_dims
        keys = site.known_output_dims(1)[3] if self.with_present else length
        return batch * length * (rows * columns + keys * (columns + value_width) // 2)

    @classmethod
    def example(cls) -> Example:
        weights = np.tile(np.eye(4, dtype=np.float32) / 10, 3)
        return Example(cls(num_heads=2), {"input": TensorInfo((1, 3, 4)), "weights": weights})
