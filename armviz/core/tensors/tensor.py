"""What is known of a tensor before it has values, and a tensor that has them."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armviz.core.errors import DataError, UsageError
from armviz.core.tensors.deferred import Deferred, Held
from armviz.core.tensors.dtypes import (
    ALL_FLOATS,
    NARROW_FLOATS,
    QUANTIZED,
    Array,
    DataType,
    data_type,
    largest_float,
    stored_range,
)
from armviz.core.tensors.shapes import (
    Dims,
    Shape,
    ShapeLike,
    as_dims,
    as_literal,
    element_count,
    format_shape,
    numbers_of,
)

Number = TypeVar("Number", int, float)

_WITH_SCALE = {
    DataType.Unsigned8: DataType.QAsymmU8,
    DataType.Signed8: DataType.QAsymmS8,
    DataType.Signed16: DataType.QSymmS16,
}


@dataclass(frozen=True, slots=True, init=False, repr=False)
class TensorInfo:
    """A tensor's shape, data type and quantization: `real = scale * (stored - offset)`.

    `dtype` is an Arm NN name or a NumPy type. An 8- or 16-bit NumPy integer type is quantized
    when a scale or offset comes with it, and plain otherwise. A list of scales runs along the
    axis `quantization_dim`. A size may be a name or a formula: `TensorInfo(("N", "2*seq", 3))`.
    """

    shape: Shape = field(compare=False)
    """Numbers, with None for a size that is unknown or not set."""
    dims: Dims = field(compare=False)
    """With a formula for each size that depends on named sizes, whether those are set or not."""
    sizes: Dims
    """A number where there is one, and else the formula: what cards and messages show."""
    dtype: DataType
    scale: float | tuple[float, ...]
    offset: int | tuple[int, ...]
    quantization_dim: int | None

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = DataType.Float32,
        scale: ArrayLike = 1.0,
        offset: ArrayLike = 0,
        quantization_dim: int | None = None,
    ) -> None:
        try:
            scales, offsets = _one_or_many(scale, float), _one_or_many(offset, operator.index)
            axis = None if quantization_dim is None else operator.index(quantization_dim)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                "scale takes numbers, and offset and quantization_dim take whole numbers, "
                f"not {scale!r}, {offset!r} and {quantization_dim!r}."
            ) from None
        if isinstance(scales, tuple) and isinstance(offsets, tuple):
            offsets = offsets[0] if offsets == offsets[:1] * len(scales) else offsets
        if not (isinstance(scales, tuple) or isinstance(offsets, tuple)):
            axis = None
        elif axis is None:
            raise UsageError("A list of scales needs quantization_dim, the axis it runs along.")
        kind = data_type(dtype)
        if (scales, offsets) != (1, 0) and kind in _WITH_SCALE:
            symmetric = kind is DataType.Signed8 and axis is not None and offsets == 0
            kind = DataType.QSymmS8 if symmetric else _WITH_SCALE[kind]
        dims = as_dims(shape)
        self._fill(numbers_of(dims), dims, dims, kind, scales, offsets, axis)

    def _fill(self, *values: object) -> Self:
        for set_slot, value in zip(_SLOT_SETTERS, values, strict=True):
            set_slot(self, value)
        return self

    def with_shape(self, sizes: Dims, dims: Dims = None) -> "TensorInfo":
        """`dims` are the formulas behind sizes that have been set."""
        dims = dims or sizes
        if sizes == self.sizes and dims == self.dims:
            return self
        encoding = self.dtype, self.scale, self.offset, self.quantization_dim
        return object.__new__(TensorInfo)._fill(numbers_of(sizes), dims, sizes, *encoding)

    @property
    def has_formulas(self) -> bool:
        """Whether some size is a formula that has no number."""
        return self.sizes is not self.shape

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> int | None:
        return element_count(self.shape)

    @property
    def nbytes(self) -> int | None:
        """The bytes that a file takes for it, with 2- and 4-bit values packed."""
        size = self.size
        return None if size is None else -(-size * self.dtype.bits // 8)

    @property
    def is_quantized(self) -> bool:
        """Whether stored values stand for real ones. A bias with a scale counts."""
        if self.dtype in QUANTIZED:
            return True
        scaled = self.scale != 1 or self.offset != 0
        return scaled and self.dtype not in ALL_FLOATS and self.dtype is not DataType.Boolean

    @property
    def is_per_axis(self) -> bool:
        return self.quantization_dim is not None

    def same_encoding(self, other: "TensorInfo") -> bool:
        """Whether a stored value means the same in both. Scales count as float32."""
        if self.dtype is not other.dtype or self.quantization_dim != other.quantization_dim:
            return False
        if not (self.is_quantized or other.is_quantized):
            return True
        if self.offset != other.offset:
            return False
        return self.scale == other.scale or np.array_equal(
            np.asarray(self.scale, np.float32), np.asarray(other.scale, np.float32)
        )

    @property
    def formula(self) -> str:
        """`0.104·(q − 4)`: how a stored value q becomes real. Empty if not quantized."""
        if not self.is_quantized:
            return ""
        if isinstance(self.scale, tuple):
            return f"{len(self.scale)} scales along axis {self.quantization_dim}"
        if isinstance(self.offset, tuple):
            return f"{len(self.offset)} offsets along axis {self.quantization_dim}"
        if self.offset == 0:
            return f"{self.scale:.6g}·q"
        return f"{self.scale:.6g}·(q {'−' if self.offset > 0 else '+'} {abs(self.offset)})"

    def __str__(self) -> str:
        return f"{self.dtype} {format_shape(self.sizes)}, {self.formula}".removesuffix(", ")

    def __repr__(self) -> str:
        extras = f", scale={self.scale}, offset={self.offset}" if self.is_quantized else ""
        if self.is_per_axis:
            extras += f", quantization_dim={self.quantization_dim}"
        return f"TensorInfo({as_literal(self.sizes)}, {self.dtype!r}{extras})"


_SLOT_SETTERS = [getattr(TensorInfo, name).__set__ for name in TensorInfo.__slots__]


def _one_or_many(value: Any, convert: Callable[[Any], Number]) -> Number | tuple[Number, ...]:
    if isinstance(value, int | float):
        return convert(value)
    first, *others = map(convert, np.ravel(value).tolist())
    return (first, *others) if others else first


class Tensor(NamedTuple):
    """Stored values, read-only, with the info that says what they mean."""

    info: TensorInfo
    array: Array

    @property
    def held(self) -> Held:
        """For the array's shape or identity alone: this reads no weights from a file."""
        return self[1]

    @classmethod
    def of(cls, data: ArrayLike, info: TensorInfo | None = None) -> "Tensor":
        """A private copy of a user's data, in its own shape and in the type of `info`."""
        try:
            array = np.asarray(data)
            own = data_type(array.dtype)
        except ValueError:
            raise DataError(f"Expected an array of numbers, not {type(data).__name__}.") from None
        typed = isinstance(data, np.ndarray | np.generic)
        if info is None:
            info = TensorInfo(None, _natural_type(array, own, typed))
        return cls(info.with_shape(array.shape), frozen(_convert(array, own, info.dtype, typed)))


class _DeferredTensor(Tensor):
    __slots__ = ()

    @property
    def array(self) -> Array:
        return np.asarray(self.held)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.info, self.array))


def tensor_holding(info: TensorInfo, held: Held) -> Tensor:
    if isinstance(held, Deferred):
        return _DeferredTensor(info, cast(Array, held))
    return Tensor(info, held)


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def in_numpy_type(array: Array) -> Array:
    """ml_dtypes' types become float32, as not all of them can be cast to one another."""
    return array.astype(np.float32) if array.dtype.isbuiltin == 2 else array


def overflows(real: Array, stored: Array, dtype: DataType) -> Array:
    """Where a finite value is too large for the float type that it was stored in."""
    if dtype in NARROW_FLOATS:  # Most of them have no infinity to show it.
        return np.asarray(np.isfinite(real) & (np.abs(real) > largest_float(dtype)))
    return np.asarray(np.isinf(stored) & ~np.isinf(real))


def _natural_type(array: Array, own: DataType, typed: bool) -> DataType:
    """NumPy's 64-bit defaults are seldom meant: networks compute in 32 bits."""
    if own is DataType.Float64:
        return DataType.Float32
    if own is DataType.Signed64 and not typed and _fits(array, *stored_range(DataType.Signed32)):
        return DataType.Signed32
    return own


def _fits(array: Array, low: float, high: float) -> bool:
    return array.size == 0 or bool(low <= array.min().item() and array.max().item() <= high)


def _convert(array: Array, own: DataType, wanted: DataType, typed: bool) -> Array:
    """Copy into another type, unless that would wrap, truncate or reinterpret a value."""
    if array.dtype == wanted.numpy or array.size == 0:
        return array.astype(wanted.numpy, order="C")
    problem = f"The data is {array.dtype}, but {wanted} ({wanted.numpy}) is needed"
    array = in_numpy_type(array)
    if wanted in ALL_FLOATS:
        if own not in ALL_FLOATS and typed:
            raise DataError(f"{problem}. Scale it as the model expects, and convert it.")
        with np.errstate(over="ignore"):
            converted = array.astype(wanted.numpy, order="C")
        if overflows(array, converted, wanted).any():
            raise DataError(f"{problem}, which cannot hold its largest values.")
        return converted
    if own in ALL_FLOATS:
        hint = " Real values go through av.quantize(data, info)." if wanted in QUANTIZED else ""
        raise DataError(f"{problem}.{hint}")
    low, high = (0, 1) if wanted is DataType.Boolean else stored_range(wanted)
    if not _fits(array, low, high):
        raise DataError(f"{problem}, and {array.min()}..{array.max()} is not in {low}..{high}.")
    return array.astype(wanted.numpy, order="C")
