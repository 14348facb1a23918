"""Tensors of the ported network, with arithmetic that adds Arm NN's layers to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from armviz import layers as L
from armviz.core.budget import require_room
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.armnn.lowering.builder import Builder
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.terms import Term

FLOAT32, SIGNED32 = TensorInfo(None), TensorInfo(None, DataType.Signed32)
BOOLEAN = TensorInfo(None, DataType.Boolean)
MAX_RANK = 5

Sizes: TypeAlias = tuple[int, ...]


def stored_shape(shape: Sizes) -> Sizes:
    """Arm NN holds a scalar, or a tensor of too many axes, as a vector."""
    return shape if 1 <= len(shape) <= MAX_RANK else (math.prod(shape),)


def added(
    to: Builder, layer: Layer, inputs: dict[str, Handle], types: Sequence[TensorInfo]
) -> list["Value"]:
    node = Node(f"{to.owner}_{layer.title.lower()}", layer, inputs)
    return [Value.at(to, handle) for handle in to.add(node, types)]


def constant(to: Builder, tensor: Tensor) -> "Value":
    shape = tensor.array.shape
    info = tensor.info.with_shape(stored_shape(shape))
    data = Tensor(info, tensor.array.reshape(stored_shape(shape)))
    (handle,) = to.add(Node(f"{to.owner}_constant", L.Constant(), data=data), [info])
    return Value(to, handle, shape)


@dataclass(frozen=True, eq=False)
class Value(Term):
    """It may have any rank. A Reshape is added only when a layer reads it."""

    builder: Builder
    source: Handle
    shape: Sizes

    @classmethod
    def at(cls, builder: Builder, source: Handle) -> "Value":
        if not is_known(shape := builder.network.info(source).shape):
            raise Inexpressible("Arm NN needs every size")
        return cls(builder, source, shape)

    @property
    def type(self) -> TensorInfo:
        return self.builder.network.info(self.source).with_shape(None)

    @property
    def is_integer(self) -> bool:
        return self.type.dtype is DataType.Signed32

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def placed(self) -> Handle:
        """The tensor in its own shape, as far as Arm NN has that shape."""
        if self.builder.network.info(self.source).shape == (shape := stored_shape(self.shape)):
            return self.source
        self._require_one_scale()
        reshape = L.Reshape(target_shape=shape)
        return added(self.builder, reshape, {"input": self.source}, [self.type])[0].source

    def through(self, layer: Layer, *others: "Value", to: TensorInfo | None = None) -> "Value":
        """The result of a layer, in this tensor's type unless `to` gives another."""
        inputs = by_slot(layer, [x.placed() for x in (self, *others)], {})
        return added(self.builder, layer, inputs, [to or self.type])[0]

    def like(self, operand: "Value | ArrayLike") -> "Value":
        if isinstance(operand, Value):
            return operand
        stored = encode(np.asarray(operand), self.type)
        return constant(self.builder, Tensor(self.type.with_shape(stored.shape), stored))

    def integers(self, values: ArrayLike) -> "Value":
        return constant(self.builder, Tensor.of(np.asarray(values, np.int32)))

    # Elementwise

    def map(self, layer: Layer, to: TensorInfo | None = None) -> "Value":
        whole = Value.at(self.builder, self.source)
        return whole.through(layer, to=to).reshape(self.shape)

    def cast(self, to: TensorInfo) -> "Value":
        """The same stored numbers, in another type or under another scale."""
        return self if self.type.same_encoding(to) else self.map(L.Cast(), to)

    def converted(self, to: TensorInfo) -> "Value":
        """The same real values, as nearly as another type or scale holds them."""
        if self.type.same_encoding(to):
            return self
        if to.is_quantized:
            return self.map(L.Quantize(), to)
        return (self.map(L.Dequantize(), FLOAT32) if self.type.is_quantized else self).cast(to)

    def binary(self, operation: str, other: "Value | ArrayLike") -> "Value":
        y = self.like(other)
        shape = np.broadcast_shapes(self.shape, y.shape)
        pairs = [*zip(*(x.widened(len(shape)).shape for x in (self, y)), strict=True)]
        if len(shape) > MAX_RANK:  # Neighbouring axes that broadcast alike can be one.
            runs = groupby((p for p in pairs if p != (1, 1)), lambda p: (p[0] == 1, p[1] == 1))
            pairs = [tuple(map(math.prod, zip(*run, strict=True))) for _, run in runs]
        if len(pairs) > MAX_RANK:
            raise Inexpressible(f"Arm NN broadcasts over at most {MAX_RANK} axes")
        left, right = (x.reshape([p[n] for p in pairs]) for n, x in enumerate((self, y)))
        return left.through(L.ElementwiseBinary(operation=operation), right).reshape(shape)

    def clip(self, low: float, high: float) -> "Value":
        if self.is_integer:
            return super().clip(low, high)
        if (low, high) == (0, math.inf):
            return self.activation("ReLu")
        return self.activation("BoundedReLu", high, low)

    def linear(self, factor: float, shift: float) -> "Value":
        if self.is_integer or (factor, shift) == (1, 0):
            return super().linear(factor, shift)
        return self.activation("Linear", factor, shift)

    def __abs__(self) -> "Value":
        return self.binary("Maximum", 0 - self) if self.is_integer else self.unary("Abs")

    # Moving

    def reshape(self, shape: Sequence[int]) -> "Value":
        shape = [self.size // -math.prod(shape) if size == -1 else size for size in shape]
        if math.prod(shape) != self.size:
            raise Inexpressible("Arm NN would give its result another shape")
        return replace(self, shape=tuple(map(int, shape)))

    def flat(self) -> "Value":
        return self.reshape([self.size])

    def widened(self, rank: int) -> "Value":
        return self.reshape((1,) * (rank - self.rank) + self.shape)

    def around(self, axis: int) -> "Value":
        """In three axes: all before this one, this one, and all after it."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        return self.reshape([math.prod(before), self.shape[axis], math.prod(after)])

    def resized(self, axis: int, *sizes: int) -> Sizes:
        """The shape, with these sizes in place of an axis."""
        return (*self.shape[:axis], *sizes, *self.shape[axis + 1 :])

    def sliced(self, axis: int, start: int, length: int) -> "Value":
        if length == self.shape[axis]:
            return self
        x, at = (self, axis) if self.rank <= 4 else (self.around(axis), 1)
        begin = [start * (n == at) for n in range(x.rank)]
        part = x.through(L.Slice(begin=begin, size=x.resized(at, length)))
        return part.reshape(self.resized(axis, length))

    def split(self, axis: int, count: int) -> list["Value"]:
        length = self.shape[axis] // count
        return [self.sliced(axis, n * length, length) for n in range(count)]

    def take(self, indices: "Value | Array", axis: int = 0) -> "Value":
        picks = indices if isinstance(indices, Value) else self.integers(indices)
        x, at = (self, axis) if self.rank <= MAX_RANK else (self.around(axis), 1)
        return x.through(L.Gather(axis=at), picks.flat()).reshape(self.resized(axis, *picks.shape))

    def positions(self) -> Array:
        require_room(self.shape, 4, f"a table of positions for {self.builder.owner}")
        return np.arange(self.size, dtype=np.int32).reshape(self.shape)

    def broadcast(self, shape: Sizes) -> "Value":
        if math.prod(shape) == self.size:
            return self.reshape(shape)
        if len(shape) > MAX_RANK:
            return self.flat().take(np.broadcast_to(self.positions(), shape))
        x = self.widened(len(shape))
        return x.through(L.Tile(multiples=np.floor_divide(shape, x.shape).tolist()))

    def transpose(self, order: Sequence[int]) -> "Value":
        shape = [self.shape[axis] for axis in order]
        kept = [axis for axis, size in enumerate(self.shape) if size != 1]
        moved = [kept.index(axis) for axis in order if axis in kept]
        steps = groupby(enumerate(moved), lambda pair: pair[1] - pair[0])
        runs = [[kept[n] for _, n in run] for _, run in steps]  # Axes that stay together
        if len(runs) <= 1:
            return self.reshape(shape)
        if len(runs) > MAX_RANK or self.is_integer:
            return self.flat().take(self.positions().transpose(order))
        if self.rank <= MAX_RANK:
            return self.through(L.Transpose(dim_mappings=tuple(order)))
        x = self.reshape([math.prod(self.shape[axis] for axis in run) for run in sorted(runs)])
        return x.transpose([sorted(runs).index(run) for run in runs]).reshape(shape)

    # Reducing

    def reduce(self, operation: str, axes: Sequence[int]) -> "Value":
        axes = sorted(axis for axis in axes if self.shape[axis] > 1)
        if not axes:
            return self
        if self.rank <= 4 and not self.is_integer:
            return self.through(L.Reduce(v_axis=axes, keep_dims=True, reduce_operation=operation))
        rows = self.around(axes[0])
        folded = rows._halved(operation) if self.is_integer else rows.reduce(operation, [1])
        return folded.reshape(self.resized(axes[0], 1)).reduce(operation, axes[1:])

    def _halved(self, operation: str) -> "Value":
        """Reduce would take integers through float32, so the halves of axis 1 are combined."""
        combine = {"Sum": "Add", "Prod": "Mul", "Max": "Maximum", "Min": "Minimum"}[operation]
        if (length := self.shape[1]) == 1:
            return self
        half = length // 2
        pairs = self.sliced(1, 0, half).binary(combine, self.sliced(1, half, half))
        result = pairs._halved(operation)
        return result.binary(combine, self.sliced(1, length - 1, 1)) if length % 2 else result

    def _require_one_scale(self) -> None:
        if self.type.is_per_axis:
            raise Inexpressible("Arm NN cannot move a tensor that has a list of scales")


def concat(parts: Sequence[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    shape = parts[0].resized(axis, sum(part.shape[axis] for part in parts))
    if len(shape) > MAX_RANK:
        parts, axis = [part.around(axis) for part in parts], 1
    return parts[0].through(L.Concat(concat_axis=axis), *parts[1:]).reshape(shape)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([x.reshape((*x.shape[:axis], 1, *x.shape[axis:])) for x in parts], axis)
