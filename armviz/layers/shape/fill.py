"""Layers that make a tensor from sizes and a few numbers."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.formulas import filled
from armviz.core.inference.corners import corner_shape
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.known_values import is_formula
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.reading import WHOLE, Element, Formula, Patch, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INDICES, INTEGERS, NUMBERS, Array, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.sizes import EntryTerm, Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo

__all__ = ["EyeLike", "Fill", "OneHot", "RandomNormal", "Range", "ZerosLike"]


class _Generator(Layer):
    family = Family.Shape
    values = Values.STORED

    def reading(self, site: Site, output: int) -> Readings:
        return {}


def _type_of_feed(site: Site, *slots: str) -> TensorInfo | DataType:
    """The type of the tensor that feeds the output's values; without one, the declared type."""
    fed = next((site.feeds[slot] for slot in slots if slot in site.feeds), None)
    return site.declared_type(DataType.Float32) if fed is None else fed.info


@register
class Fill(_Generator):
    """Makes a tensor that holds one value everywhere. Its input is not data but a list of sizes:
    the length of that list is the output's rank, and its values are the output's sizes. The
    output is Float32 unless another type is declared."""

    slots = (Slot("shape", data=False),)
    keeps_axes = False

    value: float = param(0.0, "The real value of every element.", span=(-1, 1), card=OnCard.ALWAYS)

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input().require_type(INDICES)
        return _type_of_feed(site, "value")

    def output_shape(self, site: Site) -> Sizes:
        return site.input().listed_sizes()

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [self.output_shape(site)]

    def compute(self, site: Site, shape: Array) -> Array:
        value: Any = np.float32(self.value) if site.dialect.float32_arithmetic else self.value
        if (fed := site.feeds.get("value")) and fed.value is not None:
            value = decode(fed.value, fed.info).reshape(())
        return np.full(site.known_output_shape(), encode(value, site.output))

    def arithmetic(self, site: Site, at: Element, shape: None) -> Formula:
        return Formula("value")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(value=0.5), {"shape": np.array([3, 4], np.int32)})


@register
class ZerosLike(_Generator):
    """Makes a tensor of zeros with its input's shape and type. It never looks at the values."""

    accepts = NUMBERS | {DataType.Boolean}
    in_armnn = False

    def compute(self, site: Site, x: Array) -> Array:
        return np.full(x.shape, encode(0.0, site.output))


@register
class EyeLike(_Generator):
    """Makes a matrix of its input's shape with ones on a diagonal and zeros elsewhere. The output
    has the input's type unless another is declared."""

    in_armnn = False

    diagonal: int = param(0, "Where the ones go: 0 is the main diagonal, 1 the one above it.")

    def output_type(self, site: Site) -> TensorInfo | DataType:
        declared = site.node.declaration(0)
        return site.input().info if declared is None else declared.dtype

    def output_shape(self, site: Site) -> Sizes:
        return site.input().require_rank(2)

    def compute(self, site: Site, x: Array) -> Array:
        rows, columns = x.shape
        diagonal = min(max(self.diagonal, -rows), columns)
        return encode(np.eye(rows, columns, diagonal, np.float32), site.output)


@register
class RandomNormal(_Generator):
    """Makes Gaussian noise of its input's shape, as speech and image generators need. The seed
    decides the values, so every run gives the same; they are not those of any other runtime. The
    output has the input's type unless another is declared."""

    in_armnn = False

    mean: float = param(0.0, "The centre of the distribution.", span=(-1, 1))
    scale: float = param(1.0, "The standard deviation.", low=0, span=(0, 2))
    seed: int = param(0, "Picks the noise.", low=0, card=OnCard.NEVER)

    def output_type(self, site: Site) -> DataType:
        return site.declared_type(site.input().dtype, FLOATS)

    def compute(self, site: Site, x: Array) -> Array:
        noise = np.random.default_rng(self.seed).standard_normal(x.shape, np.float32)
        return encode(noise * self.scale + self.mean, site.output)

    def arithmetic(self, site: Site, at: Element, x: None) -> Formula:
        return Formula("noise")


@register
class OneHot(_Generator):
    """Turns each index into a row of `depth` values that is on at that position and off at all
    others: 2 becomes `0 0 1 0`. An index outside the row leaves it all off. The output is Float32
    unless another type is declared."""

    slots = (Slot("indices", data=False),)
    keeps_axes = False
    in_armnn = False
    extra_feeds = ("off_and_on",)

    depth: int = param(doc="The length of each row: the number of classes.", low=0, is_size=True)
    axis: int = param(-1, "Where the new axis goes in the output.")
    on_value: float = param(1.0, "The value at the index.", span=(-1, 1))
    off_value: float = param(0.0, "The value everywhere else.", span=(-1, 1))
    counts_from_end: bool = param(False, "A negative index counts from the end of the row.")

    def feed(self, fed: Mapping[str, Any], site: Site) -> Self:
        fields = dict(fed)
        if (pair := fields.pop("off_and_on", None)) is not None:
            if np.shape(pair) != (2,):
                text = f"off_and_on must hold 2 values, but {site.feeds['off_and_on']}"
                raise Fault(Code.SHAPE_MISMATCH, text, slot="off_and_on")
            fields["off_value"], fields["on_value"] = (n + 0 for n in pair)  # True becomes 1.
        return super().feed(fields, site)

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input().require_type(INTEGERS | FLOATS)
        return _type_of_feed(site, "on_value", "off_value", "off_and_on")

    def output_shape(self, site: Site) -> Sizes:
        return self._with_depth(site, self.term("depth"))

    def open_shapes(self, site: Site) -> list[Sizes]:
        is_open = "depth" in site.feeds or self.term("depth").is_below(0)
        return [self._with_depth(site, Size(None) if is_open else self.term("depth"))]

    def _with_depth(self, site: Site, depth: Size) -> Sizes:
        sizes = site.input().sizes
        sizes.insert(site.axis("axis", site.input(), added=1), depth)
        return sizes

    def compute(self, site: Site, indices: Array) -> Array:
        positions = indices.astype(np.int64)
        if self.counts_from_end:
            positions = np.where(positions < 0, positions + self.depth, positions)
        is_on = np.moveaxis(positions[..., None] == np.arange(self.depth), -1, self.axis)
        return np.where(is_on, self._stored(site, "on_value"), self._stored(site, "off_value"))

    def _stored(self, site: Site, field: str) -> Array:
        """A field holds a real value, unless a quantized tensor feeds it its stored one."""
        is_stored = field in site.feeds and site.feeds[field].info.is_quantized
        output = TensorInfo(None, site.output.dtype.numpy) if is_stored else site.output
        return encode(getattr(self, field), output)

    def reading(self, site: Site, output: int) -> Readings:
        indices = site.input()
        new = site.axis("axis", indices, added=1)
        return {"indices": Reading([axis + (axis >= new) for axis in range(indices.rank)])}

    def arithmetic(self, site: Site, at: Element, indices: Patch) -> Formula:
        index = int(indices.value)
        index += self.depth if self.counts_from_end and index < 0 else 0
        test = (index, at.position[self.axis])
        return Formula(filled("({} if {} == {} else {})", self.on_value, *test, self.off_value))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(depth=4), {"indices": np.array([2, 0, 3], np.int32)})


@register
class Range(Layer):
    """Counts from `start` in steps of `delta`, and stops before `limit`: 2, 11 and 3 give
    `2 5 8`. Its three inputs are single numbers, so their values decide the output's size."""

    family = Family.Shape
    slots = (Slot("start"), Slot("limit"), Slot("delta"))
    accepts = FLOATS | INTEGERS
    keeps_axes = False
    in_armnn = False

    def output_shape(self, site: Site) -> Sizes:
        start, limit, delta = map(_single_value, site.inputs)
        if Size(delta).equals(0) if isinstance(delta, Dim) else delta == 0:
            step = site.input("delta")
            raise Fault(Code.FIELD_VALUE, f"delta cannot be 0, but {step.name} is", slot="delta")
        if start is None or limit is None or delta is None or site.errors:
            return [None]
        if site.input().dtype in INTEGERS or any(map(is_formula, (start, limit, delta))):
            first, last, stride = map(_as_term, site.inputs, (start, limit, delta))
            count = (last - first).ceil_div(stride)
            return [count if count.is_surely_at_least(0) else count.at_least(0)]
        with np.errstate(all="ignore"):
            steps = (
                np.float64(limit - start) if site.dialect.float64_ranges else limit - start
            ) / delta
        if not np.isfinite(steps):
            text = f"a range must be finite, but goes from {start} to {limit} in steps of {delta}"
            raise Fault(Code.FIELD_VALUE, text, slot="limit")
        return [max(int(np.ceil(steps)), 0)]

    def infer_corners(self, site: Site, start: Array, limit: Array, delta: Array) -> Array:
        (count,), (kept,) = site.inferred_dims() or (), corner_shape(site.output.sizes) or ()
        steps = range(kept) if count == kept else [0, (count or 0) - 1]
        return np.array([start.item() + step * delta.item() for step in steps], object)

    def compute(self, site: Site, start: Array, limit: Array, delta: Array) -> Array:
        steps = np.arange(site.known_output_shape()[0]).astype(start.dtype)
        return np.asarray(start.reshape(()) + steps * delta.reshape(()))

    def reading(self, site: Site, output: int) -> Readings:
        return {x.slot: Reading([WHOLE] * x.rank) for x in site.inputs}

    def arithmetic(
        self, site: Site, at: Element, start: Patch, limit: Patch, delta: Patch
    ) -> Formula:
        return Formula(filled("{} + {}·{}", start.value, at.position[0], delta.value))

    @classmethod
    def example(cls) -> Example:
        numbers = {"start": 2, "limit": 11, "delta": 3}
        return Example(cls(), {slot: np.array(n, np.int32) for slot, n in numbers.items()})


def _single_value(operand: Operand) -> Any:
    if operand.has_rank and product(operand.sizes).differs_from(1):
        text = f"{operand.slot} must be a single number, but {operand}"
        raise Fault(Code.SHAPE_MISMATCH, text, clashes=[operand.at()])
    if (value := operand.partial_value) is None:
        return None
    return value.item() if value.dtype == object else decode(value, operand.info).flat[0]


def _as_term(operand: Operand, entry: Any) -> Size:
    """Unknown if it is not whole."""
    is_whole = isinstance(entry, Dim) or (not is_formula(entry) and float(entry).is_integer())
    whole = entry if isinstance(entry, Dim) or not is_whole else int(entry)
    return EntryTerm(whole if is_whole else None, operand.slot, 0)
