"""ONNX Runtime's weights of a few bits, which have a scale for each block of entries."""

import math
from collections.abc import Sequence
from enum import auto
from typing import Any

import numpy as np

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INDICES, NARROW_FLOATS, Array, DataType
from armviz.core.tensors.packing import unpack_bits
from armviz.core.tensors.quantization import decode, dequantized
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.kernels.vectors import per_entry
from armviz.layers._rules.agreement import may_have
from armviz.layers._rules.indices import check_indices

__all__ = ["Codebook", "DequantizeBnb4", "DequantizeNBits", "GatherBlockQuantized"]

_BYTES = frozenset({DataType.Unsigned8})
_BLOCK_DOC = "How many entries share a scale: a power of two, from 16."


class Codebook(Choice):
    FP4 = auto()
    NF4 = auto()


_FP4_MAGNITUDES = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4_BELOW_ZERO = [-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004]
_NF4_ABOVE_ZERO = [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1]
_LEVELS = {
    Codebook.FP4: np.array([*_FP4_MAGNITUDES, *-_FP4_MAGNITUDES], np.float32),
    Codebook.NF4: np.array([*_NF4_BELOW_ZERO, 0, *_NF4_ABOVE_ZERO], np.float32),
}


def _require_choice(site: Site, field: str, choices: Sequence[int]) -> None:
    if (given := getattr(site.layer, field)) not in choices:
        text = f"{field} must be {listing(choices, 'or')}, but is {given}"
        raise Fault(Code.FIELD_VALUE, text, field=field, suggest=[{field: n} for n in choices])


def _check_shape(site: Site, operand: Operand | None, *forms: Sequence[Size]) -> None:
    """An input must have one of these shapes."""
    if operand and not any(may_have(operand, form) for form in forms):
        shapes = listing(dict.fromkeys("×".join(map(str, form)) for form in forms), "or")
        text = f"{operand.slot} must be {shapes} for these blocks, but {operand}"
        site.report(Code.SHAPE_MISMATCH, text, clashes=[operand.at()])


class _PackedMatrix(Layer):
    family = Family.Conversion
    converts_type = True
    keeps_axes = False
    in_armnn = False

    rows: int = param(1, "N: the outputs of the product.", low=1, card=OnCard.NEVER)
    columns: int = param(16, "K: the inputs of the product.", low=1, card=OnCard.NEVER)
    block_size: int = param(16, _BLOCK_DOC, card=OnCard.ALWAYS)

    def output_type(self, site: Site) -> DataType:
        site.input().require_type(_BYTES)
        site.input("scales").require_type(FLOATS)
        return site.input("scales").dtype


@register
class DequantizeNBits(_PackedMatrix):
    """The weights of ONNX Runtime's MatMulNBits, as real values. Each row is cut into blocks of
    2-, 4- or 8-bit integers, which are packed into bytes. A block has a scale, and a zero point
    that is the middle of the range unless given. `groups` names each column's block, if the
    columns were reordered."""

    slots = (
        Slot("input"),
        Slot("scales", data=False),
        Slot("zero_points", optional=True, data=False),
        Slot("groups", optional=True, data=False),
    )

    bits: int = param(4, "The width of a weight: 2, 4 or 8.", card=OnCard.ALWAYS)

    def output_type(self, site: Site) -> DataType:
        real = super().output_type(site)
        for slot, among in (("zero_points", _BYTES | {real}), ("groups", INDICES)):
            if operand := site.optional(slot):
                operand.require_type(among)
        return real

    def output_shape(self, site: Site) -> Sizes:
        _require_choice(site, "bits", (2, 4, 8))
        _require_choice(site, "block_size", (16, 32, 64, 128, 256))
        rows, columns, block, bits = map(self.term, ("rows", "columns", "block_size", "bits"))
        blocks = columns.ceil_div(block)
        _check_shape(site, site.input(), [rows, blocks, block * bits // 8])
        _check_shape(site, site.input("scales"), [rows, blocks], [rows * blocks])
        _check_shape(site, site.optional("groups"), [columns], [blocks * block])
        if zero := site.optional("zero_points"):
            width = (blocks * bits).ceil_div(8) if zero.dtype in _BYTES else blocks
            _check_shape(site, zero, [rows, width], [rows * width])
        return [rows, columns]

    def compute(self, site: Site, packed: Array, scales: Array, *others: Any) -> Array:
        (zero, groups), (rows, blocks, _) = others, packed.shape
        if zero is None:
            zero = np.full(scales.shape, 2 ** (self.bits - 1), np.uint8)
        elif zero.dtype == np.uint8:
            zero = unpack_bits(zero.reshape(rows, -1), self.bits, zero.dtype)[:, :blocks]
        stored = unpack_bits(packed, self.bits, packed.dtype)
        encoding = [each.reshape(rows, blocks, 1) for each in (scales, zero)]
        if groups is not None:
            groups = groups[: self.columns]
            check_indices(groups, [blocks], 1, signed=False)
            stored = stored.reshape(rows, -1, 1)[:, : self.columns]
            encoding = [each.take(groups, 1) for each in encoding]
        return dequantized(stored, *encoding).reshape(rows, -1)[:, : self.columns]

    @classmethod
    def example(cls) -> Example:
        packed = np.arange(0, 256, 16, dtype=np.uint8).reshape(2, 1, 8)
        return Example(cls(rows=2), {"input": packed, "scales": np.array([0.1, 0.5], np.float32)})


@register
class DequantizeBnb4(_PackedMatrix):
    """The weights of ONNX Runtime's MatMulBnb4, as real values. Each half of a byte picks one of
    the 16 levels from −1 to 1 of a bitsandbytes codebook, which is multiplied by its block's
    scale. The blocks run on from row to row."""

    slots = (Slot("input"), Slot("scales", data=False))

    codebook: Codebook = param(Codebook.NF4, "The levels.", card=OnCard.ALWAYS)

    def output_shape(self, site: Site) -> Sizes:
        _require_choice(site, "block_size", (16, 32, 64, 128, 256))
        sizes = [self.term("rows"), self.term("columns")]
        for x, sharing in zip(site.inputs, (Size(2), self.term("block_size")), strict=True):
            needed = product(sizes).ceil_div(sharing)
            if x.has_rank and product(x.sizes).is_below(needed):
                text = f"{x.slot} needs {needed.working} entries, but {x}"
                site.report(Code.SHAPE_MISMATCH, text, clashes=[x.at()])
        return sizes

    def compute(self, site: Site, packed: Array, scales: Array) -> Array:
        count = self.rows * self.columns
        codes = np.stack([packed >> 4, packed & 15], -1).ravel()[:count]
        levels = _LEVELS[self.codebook][codes]
        real = levels * per_entry(scales.ravel(), self.block_size, 0, count)
        return np.asarray(real).reshape(self.rows, self.columns)

    @classmethod
    def example(cls) -> Example:
        packed = np.arange(1, 256, 34, dtype=np.uint8)
        return Example(
            cls(rows=2, columns=8), {"input": packed, "scales": np.array([2], np.float32)}
        )


@register
class GatherBlockQuantized(Layer):
    """A Gather from a table that is quantized in blocks, which dequantizes only what it picks.
    The table has a type of 4 or 8 bits, or is Unsigned8 with values of `bits` packed along its
    last axis. An index that is out of range gives zeros."""

    family = Family.Conversion
    slots = (
        Slot("params"),
        Slot("indices", data=False),
        Slot("scales", data=False),
        Slot("zero_points", optional=True, data=False),
    )
    accepts = (
        _BYTES | NARROW_FLOATS - {DataType.Float8E8M0} | {DataType.Signed4, DataType.Unsigned4}
    )
    values = Values.STORED
    keeps_axes = False
    in_armnn = False

    gather_axis: int = param(0, "The axis to pick along.", is_axis=True)
    quantize_axis: int = param(1, "The axis that is cut into blocks.", is_axis=True)
    block_size: int = param(
        128, f"{_BLOCK_DOC} For floats, 0 is the whole axis.", low=0, card=OnCard.ALWAYS
    )
    bits: int = param(4, "The width of a value in an Unsigned8 table: 2, 4 or 8.")

    def output_type(self, site: Site) -> DataType:
        params, indices, scales, *zero = site.inputs
        site.common_type([params, *zero], self.accepts - NARROW_FLOATS if zero else self.accepts)
        indices.require_type(INDICES)
        scales.require_type(FLOATS)
        return scales.dtype

    def output_shape(self, site: Site) -> Sizes:
        params, indices, scales, *zero = site.inputs
        picked, cut = site.axis("gather_axis", params), site.axis("quantize_axis", params)
        self._check_fields(site, picked, cut)
        sizes, per_byte = params.sizes, self._per_byte(params.dtype)
        if per_byte > 1:
            sizes[-1] *= per_byte
        blocks = [*sizes]
        blocks[cut] = sizes[cut].ceil_div(self.term("block_size")) if self.block_size else Size(1)
        if params.dtype in NARROW_FLOATS and scales.rank == params.rank:  # Its scales broadcast.
            shared = (
                n for n in range(params.rank) if n != cut and not scales.sizes[n].differs_from(1)
            )
            for axis in shared:
                blocks[axis] = scales.sizes[axis]
        _check_shape(site, scales, blocks)
        _check_shape(site, next(iter(zero), None), [*blocks[:-1], blocks[-1].ceil_div(per_byte)])
        return [*sizes[:picked], *indices.sizes, *sizes[picked + 1 :]]

    def _per_byte(self, dtype: DataType) -> int:
        return 8 // self.bits if dtype in _BYTES else 1

    def _check_fields(self, site: Site, picked: int, cut: int) -> None:
        params, block = site.input(), self.block_size
        if params.dtype not in NARROW_FLOATS:
            _require_choice(site, "bits", (2, 4, 8) if params.dtype in _BYTES else (4,))
        if (block < 16 or block.bit_count() > 1) and (block or params.dtype not in NARROW_FLOATS):
            text = f"block_size must be a power of two from 16, but is {block}"
            nearest = max(2 ** round(math.log2(block or 1)), 16)
            raise Fault(
                Code.FIELD_VALUE, text, field="block_size", suggest=[{"block_size": nearest}]
            )
        if params.dtype in _BYTES and (picked or cut != params.rank - 1 or picked == cut):
            raise Fault(
                Code.AXIS,
                f"packed bytes must be picked along the first axis and cut along the last, but "
                f"the axes are {picked} and {cut}, and {params}",
                field="gather_axis" if picked else "quantize_axis",
                suggest=[{"gather_axis": 0, "quantize_axis": -1}],
            )

    def compute(
        self, site: Site, params: Array, indices: Array, scales: Array, zero: Array | None
    ) -> Array:
        picked, cut = self.gather_axis % params.ndim, self.quantize_axis % params.ndim
        count, block = params.shape[picked], self.block_size or max(params.shape[cut], 1)
        inside = np.flatnonzero((-count <= indices) & (indices < count))
        rows = indices.ravel()[inside].astype(np.intp) % max(count, 1)
        stored = self._taken(params, rows, picked)

        def spread(blocks: Array) -> Array:
            if picked == cut:
                return self._taken(blocks, rows // block, picked)
            return per_entry(self._taken(blocks, rows, picked), block, cut, stored.shape[cut])

        middle = np.array(2 ** (self.bits - 1) if params.dtype == np.uint8 else 0, np.uint8)
        real = dequantized(stored, spread(scales), middle if zero is None else spread(zero))
        sizes = (*stored.shape[:picked], indices.size, *stored.shape[picked + 1 :])
        result = np.zeros(sizes, site.output.dtype.numpy)
        result.swapaxes(0, picked)[inside] = real.swapaxes(0, picked)
        return result.reshape(site.known_output_shape())

    def _taken(self, table: Array, rows: Array, axis: int) -> Array:
        """Slices, unpacked and in a type that NumPy computes in. A size of 1 serves every row."""
        taken = table.take(rows, axis, mode="clip")
        if taken.dtype == np.uint8:
            return unpack_bits(taken, self.bits, taken.dtype)
        return decode(taken, TensorInfo(None, taken.dtype))

    @classmethod
    def example(cls) -> Example:
        table = np.arange(0, 240, 10, dtype=np.uint8).reshape(3, 8)
        scales = np.array([[0.1], [0.5], [1]], np.float32)
        return Example(
            cls(block_size=16),
            {"params": table, "indices": np.array([2, 0], np.int32), "scales": scales},
        )
