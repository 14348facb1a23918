"""The layer normalizations that ONNX Runtime fuses with the sums before them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.formulas import sum_of
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import Element, Formula, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INDICES, Array, DataType
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.statistics import over_root_mean_square, standardized
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.indices import check_indices
from armviz.layers.normalization._base import eps_param, rms_formula, scale_and_shift, standardizing

__all__ = ["EmbedLayerNormalization", "SkipLayerNormalization"]


@register
class SkipLayerNormalization(Layer):
    """Adds `skip` and `input_bias` to the input, and applies a LayerNormalization along the last
    axis. The second output is the sum, which the next block of a transformer takes as its skip."""

    family = Family.Normalization
    slots = (
        *map(Slot, ("input", "skip", "scale")),
        *(Slot(name, optional=True) for name in ("bias", "input_bias")),
    )
    accepts = FLOATS
    in_armnn = False

    eps: float = eps_param(1e-12)
    simplified: bool = param(False, "Leave the mean in, as RMSNormalization does.")

    def output_names(self) -> Sequence[str]:
        return "output", "sum"

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        x, skip, *learned = site.inputs
        sizes, axes = Agreement(site), ("batch", "length", "width")[x.rank == 2 :]
        sizes.match(x, *axes)
        if skip.has_rank:
            is_shared = len(axes) == 3 and _may_be_one_row(skip)
            own = ("rows", *axes[1:]) if is_shared else axes
            sizes.match(skip, *(own[-2:] if skip.rank == 2 else own))
        for each in learned:
            sizes.match(each, "width")
        return [x.sizes] * 2

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        x, skip, scale, bias, input_bias = inputs
        summed = x + skip
        if input_bias is not None:
            summed += input_bias
        last = [x.ndim - 1]
        if self.simplified:
            normal = over_root_mean_square(summed, last, self.eps)
        else:
            normal, *_ = standardized(summed, last, self.eps)
        return [scale_and_shift(normal, scale, bias), summed]

    def reading(self, site: Site, output: int) -> Readings:
        """The sum reads one element of each addend, and the output a whole row."""
        readings, rank = {}, site.input().rank
        for x in site.inputs:
            if x.slot not in ("scale", "bias"):
                readings[x.slot] = aligned(x.rank, rank, whole=[] if output else [x.rank - 1])
            elif not output:
                readings[x.slot] = aligned(x.rank, rank)
        return readings

    def arithmetic(self, site: Site, at: Element, *inputs: Any) -> Formula:
        x, skip, scale, bias, input_bias = inputs
        addends = np.array([each.values.ravel() for each in (x, skip, input_bias) if each])
        if at.output:
            return Formula(sum_of(addends))
        summed = x._replace(values=addends.sum(0).reshape(x.values.shape))
        shift = bias.value if bias else 0
        formula = rms_formula if self.simplified else standardizing
        return formula(at, summed, self.eps, scale.value, shift)

    @classmethod
    def example(cls) -> Example:
        skip = np.eye(3, 4, dtype=np.float32)
        inputs = {"skip": skip, "scale": np.ones(4, np.float32)}
        return Example(cls(), {"input": TensorInfo((3, 4)), **inputs})


@register
class EmbedLayerNormalization(Layer):
    """Looks up a vector for each token's word, position and segment, adds the three, and applies a
    LayerNormalization. Ids of `[batch, length]` give `[batch, length, width]`. The other outputs
    are the number of ones in each row of the mask, and the sum before it is normalized."""

    family = Family.Normalization
    slots = (
        Slot("input_ids"),
        Slot("segment_ids", optional=True),
        Slot("word_embedding", data=False),
        Slot("position_embedding", data=False),
        Slot("segment_embedding", optional=True, data=False),
        Slot("scale", data=False),
        Slot("bias", data=False),
        Slot("mask", optional=True),
        Slot("position_ids", optional=True),
    )
    accepts = INDICES
    keeps_axes = False
    in_armnn = False

    eps: float = eps_param(1e-12)

    def output_names(self) -> Sequence[str]:
        return "output", "lengths", "sum"

    def output_types(self, site: Site) -> Sequence[TensorInfo | DataType]:
        site.common_type(site.data_inputs, INDICES)
        real = site.common_type([x for x in site.inputs if not x.is_data], FLOATS)
        return real, DataType.Signed32, real

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        if site.optional("segment_ids") and not site.optional("segment_embedding"):
            text = "segment_ids needs a segment_embedding, but that is not connected"
            raise Fault(Code.INPUT_COUNT, text, slot="segment_embedding")
        sizes, positions = Agreement(site), site.optional("position_ids")
        for slot in ("input_ids", "segment_ids", "mask"):
            sizes.match(site.optional(slot), "batch", "length")
        if positions and positions.has_rank:
            is_shared = _may_be_one_row(positions)
            sizes.match(positions, "rows" if is_shared else "batch", "length")
        for kind in ("word", "position", "segment"):
            sizes.match(site.optional(f"{kind}_embedding"), f"{kind}s", "width")
        for slot in ("scale", "bias"):
            sizes.match(site.input(slot), "width")
        if positions is None and sizes["positions"].is_below(sizes["length"]):
            ids, table = site.input(), site.input("position_embedding")
            text = f"position_embedding needs a row for each position, but {table} and {ids}"
            site.report(Code.OUT_OF_BOUNDS, text, clashes=[ids.at(1), table.at(0)])
        vectors = [sizes["batch"], sizes["length"], sizes["width"]]
        return vectors, vectors[:1], vectors

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        ids, segment_ids, words, positions, segments, scale, bias, mask, position_ids = inputs
        summed = _looked_up(words, ids)
        summed += _looked_up(
            positions, np.arange(ids.shape[1]) if position_ids is None else position_ids
        )
        if segments is not None:
            summed += _looked_up(
                segments, np.zeros_like(ids) if segment_ids is None else segment_ids
            )
        normal, *_ = standardized(summed, range(2, 3), self.eps)
        lengths = np.zeros(len(ids), np.int32) if mask is None else (mask == 1).sum(1)
        return [scale_and_shift(normal, scale, bias), lengths, summed]

    @classmethod
    def example(cls) -> Example:
        generator = np.random.default_rng(0)
        words, positions = (generator.integers(-9, 10, (2, 5, 4)) / 10).astype(np.float32)
        tables = {"word_embedding": words, "position_embedding": positions}
        learned = {"scale": np.ones(4, np.float32), "bias": np.zeros(4, np.float32)}
        return Example(cls(), {"input_ids": TensorInfo((1, 3), "int32"), **tables, **learned})


def _looked_up(table: Array, ids: Array) -> Array:
    check_indices(ids, [len(table)], 0, signed=False)
    return table.take(ids, 0)


def _may_be_one_row(x: Operand) -> bool:
    return x.rank > 0 and not x.sizes[0].differs_from(1)
